import csv
import io
import json
import sys
import zipfile

import pytest
from click.testing import CliRunner
from django.db import connection
from django.urls import reverse

from evalsite.cli import main
from oracle.core.errors import InputError
from studies import joining, lifecycle
from studies.design.simulation import NEUTRAL_LIKENESS
from studies.models import Rater, Study, Trial
from studies.simulating import start_simulation
from tests.rows import an_open_study, answer_all, work

pytestmark = pytest.mark.django_db


@pytest.fixture
def simulated():
    study = start_simulation(
        an_open_study(60, raters_per_pair=3, block_size=20, identical=3, disjoint=3, instructed=1, practice_trials=2),
        user=None,
    )
    work()
    study.refresh_from_db()
    return study


def archive_of(admin, study):
    archive = zipfile.ZipFile(io.BytesIO(admin.get(reverse("report-archive", args=[study.pk])).getvalue()))
    return {name: archive.read(name) for name in archive.namelist()}


def test_the_report_finds_the_simulated_raters_boundary_and_the_careless_one(admin, simulated):
    report = admin.get(reverse("report", args=[simulated.pk])).context["report"]
    # With 60 pairs its standard error is about 0.03.
    assert report.calibration.thresholds["neutral"].value == pytest.approx(NEUTRAL_LIKENESS, abs=0.1)
    assert (report.tally.counted, simulated.state) == (180, "closed")
    assert "SIM008" in [rater.pseudonym for rater in report.raters if rater.excluded]


def test_simulated_answers_are_marked_everywhere(admin, simulated):
    assert set(Trial.objects.values_list("rater__study__simulated", "rater__origin")) == {(True, "simulated")}
    for url in ("/", reverse("studies"), simulated.get_absolute_url(), reverse("report", args=[simulated.pk])):
        assert 'class="badge simulated"' in admin.get(url).text
    files = archive_of(admin, simulated)
    for name in ("answers.csv", "checks.csv", "raters.csv"):
        assert {row["simulated"] for row in csv.DictReader(io.StringIO(files[name].decode()))} == {"yes"}
    assert json.loads(files["report.json"])["simulated"] is True
    assert b"SIMULATED RATERS" in files["score-curve.svg"]
    assert b"No person gave these answers" in files["report.html"]


def test_simulated_raters_and_people_never_share_a_study(client, simulated):
    peoples = Study.objects.get(simulated=False)
    Study.objects.update(state=Study.State.OPEN)
    for study, origin in ((peoples, Rater.Origin.SIMULATED), (simulated, Rater.Origin.PERSON)):
        with pytest.raises(joining.NoRoomError, match="closed"):
            joining.join(study, origin)
    with pytest.raises(InputError, match="simulated"):
        lifecycle.move(simulated, Study.State.OPEN)
    assert client.get(simulated.raters.first().get_absolute_url()).status_code == 404
    assert not peoples.raters.exists()


def test_the_commands_recompute_the_report_from_its_answers(admin, simulated, tmp_path):
    files = archive_of(admin, simulated)
    report = json.loads(files["report.json"])
    (tmp_path / "answers.csv").write_bytes(files["answers.csv"])
    agreement, calibration = (
        json.loads(CliRunner().invoke(main, [name, str(tmp_path / "answers.csv"), "--json"]).stdout)
        for name in ("agreement", "calibrate")
    )
    assert report["format_version"] == calibration["format_version"] == 1
    assert agreement["fleiss_kappa"]["ci"] == pytest.approx(report["agreement"]["fleiss_kappa"]["ci"])
    for name, threshold in report["thresholds"].items():
        assert calibration["thresholds"][name]["ci"] == pytest.approx(threshold["ci"])
    assert agreement["simulated"] is calibration["simulated"] is True


def test_a_report_on_one_rater_gives_reasons_and_no_numbers(admin):
    study = an_open_study()
    study.name = '"><script>x</script>'
    study.save()
    assert "No answers yet" in admin.get(reverse("report", args=[study.pk])).text
    answer_all(joining.join(study))
    page = archive_of(admin, study)["report.html"].decode()
    assert "no item has two ratings" in page
    assert "at least 10 pairs" in page
    assert "<script" not in page
    assert "imulated raters" not in page


def test_100_000_answers_are_exported_as_a_stream_in_flat_memory(admin):
    study = an_open_study(1000, block_size=1000, raters_per_pair=100, identical=0, disjoint=0, repeat=0)
    answer_all(joining.join(study), most=1)
    Rater.objects.bulk_create(Rater(study=study, origin="person", number=n, identity=n) for n in range(2, 101))
    with connection.cursor() as cursor:
        cursor.execute("delete from studies_place")
        cursor.execute("delete from studies_trial")
        cursor.execute(
            "insert into studies_trial (rater_id, number, practice, block, kind, item_id, swapped, expected, state, "
            "response, choice, reported, answered_at) select r.id, i.number, false, 1, 'pair', i.id, false, '', "
            "'answered', 'yes', 'yes', '{}', r.joined_at from studies_rater r, studies_item i"
        )
    response = admin.get(reverse("report-answers", args=[study.pk]))
    lines, before, most = 0, sys.getallocatedblocks(), 0
    for turn, part in enumerate(response.streaming_content):
        lines += part.count(b"\n")
        if turn % 100 == 0:
            most = max(most, sys.getallocatedblocks() - before)
    assert (lines, most < 100_000) == (100_001, True)  # not even one object for each answer
