import csv
import io
import json
import sys
import zipfile

import openpyxl
import pypdf
import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.urls import reverse

from evalsite.cli import main
from oracle.core.errors import InputError
from oracle.core.explanation import Explanation
from oracle.models import SavedCalibration
from oracle.runs.findings import run_report
from studies.design.simulation import NEUTRAL_LIKENESS
from studies.models import Rater, RatingSet, Study, Trial
from studies.rating import joining
from studies.rating.exclusion import overrule
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from studies.setup.simulating import start_simulation
from tests.support.files import zipped
from tests.support.rows import a_design, a_drawn_run, always, an_open_study, answer_all, fill, form_values, work

pytestmark = pytest.mark.django_db
NASTY = '=1+1 <img src="x"> $a_b$ \\input{x} 100%'


def simulate(study):
    copy = start_simulation(study, user=None)
    work()
    copy.refresh_from_db()
    return copy


def fetch(admin, subject, name):
    page = reverse("report", args=[subject.pk]) if isinstance(subject, Study) else subject.get_absolute_url()
    return admin.get(page + name).getvalue()


def unzipped(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


def pdf_text(data):
    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages]


@pytest.mark.slow
def test_a_simulated_study_is_marked_in_every_file_and_its_archive_recomputes(admin, tmp_path):
    design = {"raters_per_pair": 3, "block_size": 20, "identical": 3, "disjoint": 3, "instructed": 1}
    study = an_open_study(60, practice_trials=2, **design)
    untimed = simulate(study)
    timed = simulate(save_draft(Study(), study.design.changed(task={"exposure_ms": 2000}), runs=study.runs))
    assert set(Trial.objects.values_list("rater__study__simulated", "rater__origin")) == {(True, "simulated")}
    for url in ("/", reverse("studies"), untimed.get_absolute_url(), reverse("report", args=[untimed.pk])):
        assert 'class="badge simulated"' in admin.get(url).text

    (tmp_path / "all.zip").write_bytes(archive := fetch(admin, untimed, f"report.zip?beside={timed.pk}"))
    files = unzipped(archive)
    report = json.loads(files["report.json"])
    # With 60 pairs its standard error is about 0.03.
    assert report["thresholds"]["neutral"]["value"] == pytest.approx(NEUTRAL_LIKENESS, abs=0.1)
    assert (report["ratings"], report["comparison"]["conditions"]) == (180, ["Untimed", "2 seconds"])
    assert "SIM008" in [rater["name"] for rater in report["rater_profiles"] if not rater["counted"]]
    for name in ("answers", "checks", "raters", "compared"):
        assert {row["simulated"] for row in rows(files[f"data/{name}.csv"])} == {"yes"}
    assert report["simulated"] is json.loads(files["calibration.json"])["simulated"] is True
    assert all(b"SIMULATED RATERS" in data for name, data in files.items() if name.endswith(".svg"))
    assert all("SIMULATED RATERS" in page for page in pdf_text(files["report.pdf"]))
    assert files["tables.tex"].count(b"Simulated raters: no person") == files["tables.tex"].count(b"\\caption")
    assert all(b"o person gave these answers" in files[name] for name in ("report.html", "methods.txt"))
    codebook = {(row["table"], row["column"]) for row in rows(files["data/codebook.csv"]) if row["meaning"]}
    tables = {
        name[5:-4]: rows(data) for name, data in files.items() if name.startswith("data/") and "codebook" not in name
    }
    assert {(name, column) for name, table in tables.items() for row in table[:1] for column in row} <= codebook

    checked = json.loads(run("recompute", tmp_path / "all.zip", "--json").stdout)
    assert (checked["matches"], checked["numbers"] > 1000) == (True, True)
    (tmp_path / "answers.csv").write_bytes(files["data/answers.csv"])
    agreement, calibration = (
        json.loads(run(name, tmp_path / "answers.csv", "--json").stdout) for name in ("agreement", "calibrate")
    )
    assert (agreement["fleiss_kappa"], calibration["thresholds"]) == (
        report["agreement"]["fleiss_kappa"],
        report["thresholds"],
    )
    assert (calibration["explanation"]["recipe"], calibration["simulated"]) == ("regions", True)
    files["data/answers.csv"] = files["data/answers.csv"].replace(b"SIM001,no,", b"SIM001,yes,", 1)
    (tmp_path / "all.zip").write_bytes(zipped({f"folder/{name}": data for name, data in files.items()}))
    changed = run("recompute", tmp_path / "all.zip")
    assert (changed.exit_code, "numbers differ" in changed.stderr) == (1, True)


@pytest.mark.slow
def test_a_report_says_how_simulated_raters_answer_only_if_they_were_ours(admin):
    rehearsal = simulate(an_open_study())
    answers = unzipped(fetch(admin, rehearsal, "report.zip"))["data/answers.csv"]
    admin.post(reverse("rating-set-new"), {"file": SimpleUploadedFile("answers.csv", answers)})
    work()
    for subject in (rehearsal, RatingSet.objects.get()):
        for name in ("", "report.html"):
            text, is_ours = fetch(admin, subject, name).decode(), subject is rehearsal
            assert "<strong>Simulated raters.</strong>" in text
            assert ("come from a program" in text, "marks them as simulated" in text) == (is_ours, not is_ours)


def test_simulated_raters_and_people_never_share_a_study(client):
    simulated = simulate(an_open_study())
    peoples = Study.objects.get(simulated=False)
    Study.objects.update(state=Study.State.OPEN)
    for study, origin in ((peoples, Rater.Origin.SIMULATED), (simulated, Rater.Origin.PERSON)):
        with pytest.raises(joining.NoRoomError, match="closed"):
            joining.join(study, origin)
    with pytest.raises(InputError, match="simulated"):
        lifecycle.move(simulated, Study.State.OPEN)
    assert client.get(simulated.raters.first().get_absolute_url()).status_code == 404
    assert not peoples.raters.exists()


def test_a_report_on_one_rater_gives_reasons_and_no_numbers(admin):
    study = an_open_study()
    assert "No answers yet" in admin.get(reverse("report", args=[study.pk])).text
    assert "report.pdf" in unzipped(fetch(admin, study, "report.zip"))
    answer_all(joining.join(study))
    page = fetch(admin, study, "report.html").decode()
    assert all(part in page for part in ("no item has two ratings", "at least 10 pairs", "5 of the 20 answers"))
    assert not any(part in page for part in ("imulated raters", 'src="/', 'href="/', "<script"))


def test_the_methods_paragraph_and_the_weights_follow_the_real_study(admin):
    design = a_design(pairs=10, exposure_ms=1500, wording={"question": "*Alike?*"}, drawn_on="original")
    lifecycle.move(study := save_draft(Study(), design, runs=[a_drawn_run(50)]), Study.State.OPEN)
    answer_all(joining.join(study), always("yes"))
    joining.withdraw(joining.join(study))
    fill(study)
    text = fetch(admin, study, "methods.txt").decode()
    for part in ("10 pairs", "“Alike?”", "1,500 ms", "on the original image", "6 people", "1 withdrew", "applied to 1"):
        assert part in text
    weights = {row["item"]: float(row["weight"]) for row in rows(fetch(admin, study, "answers.csv"))}
    assert sum(weights.values()) == pytest.approx(50)


def test_a_study_without_counted_answers_is_not_offered_for_comparison_and_says_why(admin):
    full, empty = an_open_study(), an_open_study()
    fill(full)
    url = reverse("report", args=[full.pk])
    assert admin.get(url).context["others"] == []
    assert "has no counted answers yet" in admin.get(url, {"beside": empty.pk}).text
    assert admin.get(f"/api/v1/studies/{full.pk}/report/?beside={empty.pk}").status_code == 400
    for rater in full.raters.all():
        overrule(rater, "exclude", "A trial", None)
    assert "No answer counts" in admin.get(url).text


def test_a_saved_calibration_judges_a_run_with_the_same_masks_and_no_other(researcher):
    study = an_open_study(40, block_size=10)
    fill(study)
    researcher.post(reverse("report-calibration", args=[study.pk]))
    saved = SavedCalibration.objects.get()
    assert saved.threshold.value == pytest.approx(0.49, abs=0.03)  # where these raters turn
    later, smooth = a_drawn_run(30), a_drawn_run(30, explanation=Explanation(recipe="smooth"))
    form = {"calibration": saved.pk}
    for unclear in ({}, form | {"threshold": 0.4}):
        assert "Give either" in researcher.post(reverse("run-threshold", args=[later.pk]), unclear).text
    assert "does not carry over" in researcher.post(reverse("run-threshold", args=[smooth.pk]), form).text
    assert (
        "Human-calibrated defect rate"
        in researcher.post(reverse("run-threshold", args=[later.pk]), form, follow=True).text
    )
    under = later.pairs.filter(iou__lt=saved.threshold.value).count()
    later = type(later).objects.get(pk=later.pk)
    assert (later.pairs.filter(verdict="hidden_defect").count(), run_report(later).defect_rate.value) == (
        under,
        under / 30,
    )
    file = researcher.get(reverse("calibration-file", args=[saved.pk])).getvalue()
    researcher.post(reverse("calibration-delete", args=[saved.pk]))
    researcher.post(reverse("calibrations"), {"file": SimpleUploadedFile("c.json", file)})
    assert SavedCalibration.objects.get().threshold == later.settings.calibration
    researcher.post(reverse("run-threshold", args=[later.pk]), {"threshold": 0.2})
    assert later.pairs.filter(verdict="hidden_defect").count() == 6


@pytest.mark.slow
def test_uploaded_ratings_ask_what_is_unclear_get_pseudonyms_and_keep_text_as_text(admin, tmp_path):
    table = io.StringIO()
    given = [
        (f"={n}", f"w{r}@example.com", "yes" if n + r > 15 else "no", n / 30, NASTY * (n % 2))
        for n in range(30)
        for r in range(3)
    ]
    csv.writer(table).writerows(
        [("task", "worker", "label", "iou", "model"), *given, ("=0", "w0@example.com", "yes", 0, "")]
    )
    upload = {"file": SimpleUploadedFile("mine.csv", table.getvalue().encode()), "metric": "iou", "name": NASTY}
    url = admin.post(reverse("rating-set-new"), upload).url
    work()
    page = admin.get(url)
    assert "row 92: rater w0@example.com" in page.text
    assert "Repeats: first" in page.text
    admin.post(url, form_values(page.context["form"]) | {"repeats": "first"})
    work()
    assert "Score against IoU" in admin.get(url).text
    rating_set = RatingSet.objects.get()
    (tmp_path / "all.zip").write_bytes(archive := fetch(admin, rating_set, "report.zip"))
    files = unzipped(archive)
    assert run("recompute", tmp_path / "all.zip").exit_code == 0
    assert not any(b"example.com" in data for data in files.values())
    assert rows(fetch(admin, rating_set, "rater-key.csv"))[0] == {"rater": "R001", "name": "w0@example.com"}
    assert b'<img src="x"' not in files["report.html"]
    assert NASTY in pdf_text(files["report.pdf"])[0].replace("\n", " ")
    assert rb"\$a\_b\$ \textbackslash{}input\{x\} 100\%" in files["tables.tex"]
    assert not any(cell.startswith("=") for row in rows(files["data/answers.csv"]) for cell in row.values())
    sheet = openpyxl.load_workbook(io.BytesIO(fetch(admin, rating_set, "data.xlsx")))["answers"]
    assert ((sheet["A2"].value, sheet["A2"].data_type), sheet.max_row) == (("=0", "s"), 91)
    assert json.loads(fetch(admin, rating_set, "data.json"))["answers"][3]["model"] == NASTY


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item,cat,dog,-1\n1,2,1,0\n2,0,3,0\n3,1,1,1\n", ["--layout", "counts"]),
        ("item,a,b\n1,cat,dog\n2,dog,dog\n3,eel,eel\n", []),
        (
            "item,rater,label,When\n1,a,1,x\n1,b,2,x\n2,a,3,x\n2,b,3,x\n1,a,1,y\n1,b,1,y\n2,a,2,y\n2,b,2,y\n",
            ["--compare", "When", "--repeats", "keep"],
        ),
    ],
    ids=["counts", "wide", "conditions"],
)
def test_the_report_command_agrees_with_the_agreement_command_and_recomputes(tmp_path, text, options):
    (file := tmp_path / "r.csv").write_text(text)
    report = json.loads(run("report", file, "--out", tmp_path / "r.zip", "--json", *options).stdout)
    plain = json.loads(run("agreement", file, "--json", *options[-2:]).stdout)
    assert report["agreement"] == {key: plain[key] for key in report["agreement"]}
    assert report["category_kappas"] == plain["category_kappas"]
    assert run("recompute", tmp_path / "r.zip").exit_code == 0
    assert "would overwrite" in run("report", file, "--out", file, *options).stderr


@pytest.mark.slow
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
    response = admin.get(reverse("report-file", args=[study.pk, "answers", "csv"]))
    lines, before, most = 0, sys.getallocatedblocks(), 0
    for part in response.streaming_content:
        lines += part.count(b"\n")
        most = max(most, sys.getallocatedblocks() - before)
    assert (lines, most < 100_000) == (100_001, True)  # not even one object for each answer


def reported(tmp_path, rows, *options):
    (source := tmp_path / "in.csv").write_text("\n".join(rows))
    return CliRunner().invoke(main, ["report", str(source), *options], catch_exceptions=False).stdout


def test_a_rater_whose_answers_count_in_part_is_compared_answer_by_answer(tmp_path):
    whole = [f"{item},{who},yes,yes" for item in range(4) for who in "ab"]
    in_part = ["0,c,no,yes", *(f"{item},c,yes,no" for item in (1, 2, 3))]
    found = json.loads(reported(tmp_path, ["item,rater,label,counted", *whole, *in_part], "--json"))
    assert [rater["agreement"] for rater in found["rater_profiles"]] == pytest.approx([4 / 5, 4 / 5, 6 / 8])


def test_an_export_keeps_the_names_of_conditions_and_drops_numbers_that_identify_raters(tmp_path):
    rows = [f"{item},{who},yes,{1 + item % 2},2023{who}7,0.{item}5" for item in range(4) for who in (1, 2)]
    out = tmp_path / "out.csv"
    reported(tmp_path, ["item,rater,label,round,student,size", *rows], "--compare", "round", "--out", str(out))
    header, first, *_ = out.read_text().splitlines()
    assert (header.split(",")[5:], first.split(",")[5:]) == (["round", "size"], ["1", "0.05"])
