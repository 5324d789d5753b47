"""Repeats get names that differ, and things can be renamed."""

import pytest
from django.core.files.base import ContentFile
from django.urls import reverse

from evalsite.http.api_urls import RESOURCES
from oracle.core.runs.settings import RunSettings
from oracle.inputs.image_sets import create_dataset
from oracle.models import AuditEntry, Dataset, Evaluation, Job
from oracle.platform.naming import unused_name
from oracle.robustness import evaluations
from oracle.runs.start import start_run
from tests.support.api import call, get, made
from tests.support.everything import everything
from tests.support.files import png
from tests.support.rows import a_bench, a_dataset, a_draft, a_model, an_open_study, work

pytestmark = pytest.mark.django_db

QUICK = {"population": 8, "iterations": 1}


def changes():
    return list(AuditEntry.objects.filter(action="change").order_by("pk").values_list("actor", "text"))


@pytest.mark.parametrize("name", ["Cats", "É" * 120])
def test_a_default_name_is_numbered_and_never_too_long(project, name):
    for _ in range(11):
        Dataset.objects.create(name=unused_name(Dataset.objects, name), job=Job.objects.create(kind="dataset"))
    names = list(Dataset.objects.order_by("pk").values_list("name", flat=True))
    assert (names[0], names[1], names[10]) == (name, f"{name[:116]} (2)", f"{name[:115]} (11)")
    assert len(set(names)) == 11


@pytest.mark.slow
def test_repeats_differ_in_name_unless_a_script_gives_one(researcher):
    bench, model = a_bench(150), a_model()
    batch = made(researcher, f"workbenches/{bench.pk}/attack/", QUICK | {"count": 4, "among": "right"})
    assert made(researcher, f"workbenches/{bench.pk}/attack/", QUICK | {"count": 4})["name"] == batch["name"].replace(
        ":", " (2):"
    )
    scores = [call(researcher, "post", f"attacks/{batch['id']}/score/", {})["name"] for _ in range(2)]
    runs = [start_run(dataset=bench.dataset, model=model, settings=RunSettings(("blur",))).name for _ in range(2)]
    assert (scores[1], runs) == (f"{scores[0]} (2)", ["Small on Digits", "Small on Digits (2)"])
    for path, body in [
        ("runs/", {"dataset": bench.dataset_id, "model": f"stored:{model.pk}", "mutations": ["blur"]}),
        ("models/train/", {"dataset": bench.dataset_id}),
        ("workbenches/", {"dataset": bench.dataset_id, "depth": 3}),
        (f"workbenches/{bench.pk}/experiment/", {"images": 2}),
        ("evaluations/", {"source": f"images:{bench.dataset_id}", "model": f"stored:{model.pk}"}),
    ]:
        first, second = (call(researcher, "post", path, body)["name"] for _ in range(2))
        assert second != first == call(researcher, "post", path, body | {"name": first})["name"]


@pytest.mark.slow
def test_every_kind_is_renamed_on_its_page_and_through_the_api(admin):
    things = everything(admin, "Old")
    kinds = {
        "dataset",
        "model",
        "table",
        "evaluation",
        "bench",
        "launch",
        "experiment",
        "run",
        "pair set",
        "rating set",
    }
    for kind in sorted(kinds):
        thing, route = things[kind], {"launch": "attack"}.get(kind, kind).replace(" ", "-")
        [resource] = (name for name, each in RESOURCES.items() if getattr(each.queryset, "model", 0) is type(thing))
        url = reverse(f"{route}-rename", args=[thing.pk])
        assert kind == "launch" or url in admin.get(thing.get_absolute_url()).text
        page = admin.post(url, {"name": " Newer "})
        assert page.url == thing.get_absolute_url()
        reply = call(admin, "patch", f"{resource}/{thing.pk}/", {"name": "Newest"})
        assert (reply["name"], reply["job"]["state"]) == ("Newest", "done"), kind
        assert changes()[-2:] == [
            ("admin", f"Renamed the {thing._meta.verbose_name} “Old” to “Newer”."),
            ("admin", f"Renamed the {thing._meta.verbose_name} “Newer” to “Newest”."),
        ]
        for name in ("", " ", None, "x" * 121):
            assert "name" in call(admin, "patch", f"{resource}/{thing.pk}/", {"name": name}, status=400)["fields"]
    refusal = call(admin, "patch", f"calibrations/{things['calibration'].pk}/", {"name": "New"}, status=400)
    assert "keeps its name" in refusal["detail"]


def test_one_call_renames_an_upload_and_reads_it_again_or_does_neither(researcher):
    path = f"image-sets/{a_dataset().pk}/"
    call(researcher, "patch", path, {"name": "Lost", "class_level": "no number"}, status=400)
    call(researcher, "patch", path, {"name": "Lost", "label_column": "x" * 500}, status=400)
    assert (get(researcher, path)["name"], changes()) == ("Photos", [])
    reply = call(researcher, "patch", path, {"name": "Unlabelled", "labels_from": "none"})
    assert (reply["name"], reply["job"]["state"], reply["options"]["labels_from"]) == ("Unlabelled", "queued", "none")


def test_an_upload_is_not_renamed_while_its_job_could_undo_that(researcher):
    dataset = create_dataset(name="Photos", files=[ContentFile(png(0), "a.png")], user=None)
    assert "still being worked on" in researcher.post(f"/images/{dataset.pk}/rename/", {"name": "New"}).text


@pytest.mark.slow
def test_an_evaluation_keeps_a_name_that_it_got_while_it_ran(researcher, monkeypatch):
    batch = made(researcher, f"workbenches/{a_bench(150).pk}/attack/", QUICK | {"count": 4, "among": "right"})
    pk, save = call(researcher, "post", f"attacks/{batch['id']}/score/", {})["id"], evaluations.storage.save

    def rename_and_save(*arguments):
        call(researcher, "patch", f"evaluations/{pk}/", {"name": "New"})
        return save(*arguments)

    monkeypatch.setattr(evaluations.storage, "save", rename_and_save)
    work()
    assert (Evaluation.objects.get().name, bool(Evaluation.objects.get().result)) == ("New", True)


def test_a_draft_is_renamed_and_an_opened_study_is_not(researcher):
    draft, opened = a_draft(), an_open_study()
    assert researcher.post(reverse("study-rename", args=[draft.pk]), {"name": "New"}).status_code == 302
    assert "has been opened" in researcher.post(reverse("study-rename", args=[opened.pk]), {"name": "New"}).text
    call(researcher, "patch", f"studies/{opened.pk}/", {"name": "New"}, status=400)
    assert [get(researcher, f"studies/{each.pk}/")["name"] for each in (draft, opened)] == ["New", "Study"]
