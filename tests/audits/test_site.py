import json
import zipfile
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

import sightjury
from oracle.core.explanation import Explanation
from oracle.core.imaging.images import encode_png
from oracle.core.readers.image_set import open_images
from oracle.models import Job, Run, StoredModel
from oracle.platform import storage
from tests.support.api import call, get, made
from tests.support.commands import run as command
from tests.support.drawn_runs import CENTRE, as_zip, blur_fails, drawn_run
from tests.support.files import csv_file, folder_of, pictures, zipped
from tests.support.forms import MARKUP
from tests.support.rows import a_model, form_values, work

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


@pytest.fixture
def imported(researcher, tmp_path):
    def make(name, *arguments, **options):
        archive = SimpleUploadedFile(f"{name}.zip", as_zip(drawn_run(tmp_path / name, *arguments, **options)))
        return made(researcher, "runs/import/", {"archive": archive}, files=True)["id"]

    return make


def test_the_page_the_api_and_the_command_compare_alike(researcher, imported, tmp_path):
    good, bad = imported("good", blur_fails(2)), imported("bad", blur_fails(14))
    found, expected = (
        get(researcher, f"runs/compare/?run={good}&run={bad}"),
        sightjury.compare(tmp_path / "good", tmp_path / "bad"),
    )
    assert (found["changes"], found["is_worse"]) == (expected.as_json()["changes"], True)
    assert researcher.get(found["changed_pairs"][0]["after_mask"])["Content-Type"] == "image/jpeg"
    assert not get(researcher, f"runs/compare/?run={good}&run={bad}&margin=0.3")["is_worse"]
    page = researcher.get(reverse("run-compare"), {"run": [bad, good]})
    assert page.context["document"]["finding"] == expected.finding
    assert [(old.is_confirmed_defect, new.is_confirmed_defect) for old, new in page.context["rows"]] == [
        (None, True)
    ] * 12
    assert (
        "“good” is better than “bad”"
        in researcher.get(reverse("run-compare"), {"run": [bad, good], "before": bad}).text
    )
    changed = researcher.get(reverse("run-compare-file", args=["changed-pairs", "csv"]), {"run": [good, bad]})
    assert changed.getvalue().count(b"newly failing") == 12
    archive = get(researcher, f"runs/compare/files/report.zip?run={good}&run={bad}").getvalue()
    (tmp_path / "c.zip").write_bytes(archive)
    assert command("recompute", tmp_path / "c.zip").exit_code == 0


def test_the_cards_use_the_tables_threshold(researcher, imported):
    runs = [imported(str(at), blur_fails(9, "weak"), threshold=at) for at in (0.6, 0.4)]
    page = researcher.get(reverse("run-compare"), {"run": runs})
    assert {pair.verdict for row in page.context["rows"] for pair in row} == {"consistent"}
    assert "Every verdict here is at 0.4" in page.text
    strict = researcher.get(reverse("run-compare"), {"run": runs, "threshold": 0.6}).context["rows"][0]
    assert [pair.verdict for pair in strict] == ["hidden_defect"] * 2


def test_masks_that_were_made_in_different_ways_are_refused(researcher, imported):
    runs = imported("a"), imported("b", explanation=Explanation())
    page = researcher.get(reverse("run-compare"), {"run": runs})
    assert ("made in different ways" in page.text, "document" in page.context) == (True, False)
    assert (
        "made in different ways" in get(researcher, "runs/compare/?run={}&run={}".format(*runs), status=400)["detail"]
    )


def test_objects_and_columns_are_added_to_a_run_and_a_refused_upload_changes_nothing(researcher, imported, tmp_path):
    pk = imported("run", lambda source, _: ("stuck", "defect", "fine", "fine")[source % 4])
    url, masks = reverse("run-report", args=[pk]), {f"{at}.png": encode_png(CENTRE) for at in range(19)}
    table = csv_file([(f"{at}.png", MARKUP if at % 4 == 1 else "b") for at in range(20)], ["file", "site"])
    assert "Decisions and objects" not in researcher.get(url).text
    assert "Choose the objects" in researcher.post(url).text
    researcher.post(
        url, {"objects": SimpleUploadedFile("m.zip", zipped(masks)), "table": SimpleUploadedFile("t.csv", table)}
    )
    work()
    page = researcher.get(url).text
    assert all(part in page for part in ("In 10 consistent pairs", "for 1 image, such as 19.png", "site: &lt;img"))
    assert MARKUP not in page
    found = get(researcher, f"runs/{pk}/diagnosis/")
    with pytest.warns(sightjury.SightjuryWarning):
        expected = sightjury.diagnose(tmp_path / "run", objects=folder_of(tmp_path / "masks", masks)).as_json()
    assert (found["objects"], found["moves"]) == (expected["objects"], expected["moves"])

    wrong = {
        "objects": SimpleUploadedFile("z.png", masks["0.png"]),
        "table": SimpleUploadedFile("t.csv", b"file,age\n0.png,3"),
    }
    call(researcher, "post", f"runs/{pk}/annotate/", wrong, files=True)
    work()
    assert "No object belongs" in get(researcher, f"runs/{pk}/")["annotation_job"]["error"]
    assert get(researcher, f"runs/{pk}/diagnosis/") == found
    call(researcher, "delete", f"runs/{pk}/")
    assert (Job.objects.count(), list(storage.walk())) == (0, [])


def test_an_imported_run_has_no_model_to_repair(researcher, imported):
    assert "An imported run has no model" in researcher.get(reverse("run-repair", args=[imported("run")])).text


def test_a_model_is_repaired_from_its_run_and_keeps_its_report(researcher, tmp_path):
    files = pictures(44) | {"more.csv": csv_file([(f"{at}.png", "ab"[at % 2]) for at in range(44)], ["file", "site"])}
    images = made(researcher, "image-sets/", {"uploads": SimpleUploadedFile("i.zip", zipped(files))}, files=True)
    settings = {
        "dataset": images["id"],
        "model": f"stored:{a_model().pk}",
        "mutations": ["rotation"],
        "pairs": 12,
        "controls": 0,
    }
    run = Run.objects.get(pk=made(researcher, "runs/", settings)["id"])
    assert "site" in get(researcher, f"runs/{run.pk}/diagnosis/")["slices"]
    with open_images(folder_of(tmp_path / "images", files)) as same:
        assert get(researcher, f"runs/{run.pk}/report/")["provenance"]["data"] == same.digest

    url = reverse("run-repair", args=[run.pk])
    form = form_values(researcher.get(url).context["form"]) | {"epochs": 1, "audited": 3, "mutations": ["rotation"]}
    assert "both trained on and unseen" in researcher.post(url, form | {"unseen": ["rotation"]}).text
    address = researcher.post(url, form | {"unseen": ["jpeg"]}).url
    work()
    model = StoredModel.objects.get(repaired_after=run)
    assert (model.job.error, model.repair["training"]["mutations"]) == ("", ["rotation"])
    assert "With plain augmentation" in researcher.get(address).text
    with zipfile.ZipFile(BytesIO(get(researcher, f"models/{model.pk}/files/report.zip").getvalue())) as archive:
        assert json.loads(archive.read("report.json"))["repaired"] == model.repair["repaired"]
    again = made(researcher, "runs/", settings | {"model": f"stored:{model.pk}"})["id"]
    compared = get(researcher, f"runs/compare/?run={run.pk}&run={again}")
    assert compared["shared_pairs"] == 12
    assert [each["provenance"]["weights"] for each in compared["runs"]] == [
        model.repair["provenance"][name]["weights"] for name in ("before", "repaired")
    ]
