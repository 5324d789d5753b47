"""The site imports what the library makes, and takes the new kinds of model."""

import json
import shutil
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse

import sightjury
from oracle.models import Pair, Run
from sightjury import Mutation
from tests.support.api import call, get, made
from tests.support.files import zipped
from tests.support.rows import a_queued_run, work
from tests.support.spots import NAMES, colourfulness, move_the_spot, onnx_file, saved_transformer, spot_images


def imported(client, folder):
    with Path(shutil.make_archive(folder, "zip", folder)).open("rb") as archive:
        return Run.objects.get(pk=made(client, "runs/import/", {"archive": archive}, files=True)["id"])


@pytest.fixture
def images(researcher, folder):
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.png")}
    return made(researcher, "image-sets/", {"uploads": Upload("spots.zip", zipped(files))}, files=True)["id"]


@pytest.mark.slow
def test_a_run_with_own_mutations_and_masks_is_imported_whole(audit, researcher, tmp_path):
    name = "Upside down and moved a long way"
    mutation = Mutation(lambda images: move_the_spot(images).flip(-2), name, lambda masks: masks.flip(-2))
    local = audit("noise", mutation, method=colourfulness, out=tmp_path / "run")
    run = imported(researcher, local.folder)
    assert get(researcher, f"runs/{run.pk}/report/") == json.loads(json.dumps(local.report.as_json()))
    page = researcher.get(run.get_absolute_url(), {"mutation": "all-own"})
    assert [pair.mutation for pair in page.context["page"]] == [name] * 6
    assert "A custom attribution (colourfulness)" in page.text
    pair = Pair.objects.get(number=2)
    assert (
        pair.pictures().draw(view := "mutated-without-new") == local.pictures_of(local.records[1].pair).draw(view)
    ).all()
    assert researcher.get(pair.get_absolute_url()).status_code == 200


def test_a_stopped_run_is_imported_as_unfinished(audit, researcher, tmp_path):
    def failing(images, index):
        assert index != 40
        return images * 0.9

    with pytest.raises(sightjury.InputError, match="AssertionError"):
        audit(failing, images=spot_images(50)[0], out=tmp_path / "run")
    with (tmp_path / "run/pairs.csv").open("a") as table:
        table.write("41,#40,Spo")
    run = imported(researcher, tmp_path / "run")
    assert "it has 40 of 50 pairs" in researcher.get(run.get_absolute_url()).text
    assert "Unfinished" in researcher.get(reverse("runs")).text
    assert get(researcher, f"runs/{run.pk}/report/")["complete"] is False


def test_the_sites_own_run_is_complete_only_when_it_is_done(researcher):
    run = a_queued_run()
    assert get(researcher, f"runs/{run.pk}/report/")["unfinished"] == {"planned_pairs": 8}
    work()
    assert get(researcher, f"runs/{run.pk}/report/")["complete"] is True


@pytest.mark.slow
def test_an_uploaded_onnx_model_is_run_by_occlusion_and_takes_no_attack(researcher, images, tmp_path):
    with onnx_file(tmp_path / "spots.onnx").open("rb") as file:
        model = made(researcher, "models/", {"weights": file, "classes": "\n".join(NAMES)}, files=True)["id"]
    given = {"dataset": images, "model": f"stored:{model}", "controls": 0}
    refusal = call(researcher, "post", "runs/", given | {"mutations": ["jpeg", "pgd"]}, status=400)
    assert "no gradient for its input, which an attack needs. Untick: PGD" in refusal["detail"]
    report = get(researcher, f"runs/{made(researcher, 'runs/', given | {'mutations': ['jpeg']})['id']}/report/")
    assert (report["method"], report["accuracy"]["value"], report["pairs"]) == ("occlusion", 1, 6)
    assert "fgsm" not in researcher.get(reverse("run-new"), {"model": model}).context["form"].initial["mutations"]


@pytest.mark.slow
def test_a_zipped_transformer_is_run_at_another_size_for_one_label(researcher, images, tmp_path):
    with Path(shutil.make_archive(tmp_path / "vit", "zip", saved_transformer(tmp_path / "vit"))).open("rb") as file:
        model = made(researcher, "models/", {"weights": file, "size": 32, "width": 48, "explain": "blue"}, files=True)
    run = made(researcher, "runs/", {"dataset": images, "model": f"stored:{model['id']}", "mutations": ["pixelate"]})
    report = get(researcher, f"runs/{run['id']}/report/")
    assert report["preprocessing"].startswith("48 × 32")
    assert set(report["by_class"]) <= {"blue", "not blue"}


@pytest.mark.slow
def test_a_hub_id_runs_on_the_site_and_a_path_or_code_does_not(researcher, images, pretrained):
    pretrained("microsoft/resnet-50")
    given = {"dataset": images, "model": "other", "mutations": ["jpeg"], "pairs": 1, "controls": 0}
    run = made(researcher, "runs/", given | {"other_model": "microsoft/resnet-50"})
    assert "resnet.encoder" in get(researcher, f"runs/{run['id']}/report/")["layers"]
    for name in ("../model", "/models/vit", "a/b/c", "os:getcwd", "local-dir:a/b"):
        assert "other_model" in call(researcher, "post", "runs/", given | {"other_model": name}, status=400)["fields"]
