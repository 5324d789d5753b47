import csv
import io
import json
import zipfile

import pytest
from click.testing import CliRunner
from django.urls import reverse

from evalsite.cli import main
from oracle.core.errors import InputError
from studies import lifecycle, rating
from studies.design.simulation import NEUTRAL_IOU
from studies.models import Answer, Rater, Study
from studies.simulating import start_simulation
from tests.rows import a_drawn_run, an_open_study, answer_all, work

pytestmark = pytest.mark.django_db


@pytest.fixture
def simulated():
    study = start_simulation(an_open_study(60, raters_per_pair=3, set_size=20, identical_checks=3), user=None)
    work()
    study.refresh_from_db()
    return study


def archive_of(admin, study):
    archive = zipfile.ZipFile(io.BytesIO(admin.get(reverse("report-archive", args=[study.pk])).getvalue()))
    return {name: archive.read(name) for name in archive.namelist()}


def test_the_report_finds_the_simulated_raters_boundary_and_the_careless_one(admin, simulated):
    report = admin.get(reverse("report", args=[simulated.pk])).context["report"]
    # With 60 pairs its standard error is about 0.03.
    assert report.calibration.thresholds["neutral"].value == pytest.approx(NEUTRAL_IOU, abs=0.1)
    assert (report.tally.counted, simulated.state) == (180, "closed")
    assert "SIM008" in [rater.pseudonym for rater in report.raters if rater.excluded]


def test_simulated_answers_are_marked_everywhere(admin, simulated):
    assert set(Answer.objects.values_list("simulated", "trial__rater__origin")) == {(True, "simulated")}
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
        with pytest.raises(rating.NoRoomError, match="closed"):
            rating.join(study, origin)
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
    answer_all(rating.join(study))
    page = archive_of(admin, study)["report.html"].decode()
    assert "no item has two ratings" in page
    assert "at least 10 pairs" in page
    assert "<script" not in page
    assert "imulated raters" not in page


def test_a_short_run_gives_all_its_pairs_and_says_so(researcher):
    form = {
        field.name: field.value()
        for field in researcher.get(reverse("study-new")).context["form"]
        if field.value() is not None
    }
    page = researcher.post(reverse("study-new"), form | {"run": a_drawn_run(8).pk}, follow=True)
    assert "only 8 pairs" in page.text
    study = Study.objects.get()
    researcher.post(
        reverse("study-edit", args=[study.pk]), form | {"run": study.run_id, "pairs": 4, "raters_per_pair": 5}
    )
    assert (study.items.count(), study.places.count()) == (4, 20)
