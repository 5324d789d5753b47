import csv
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse
from sklearn.datasets import load_wine

from evalsite.cli import main
from oracle.core.model_spec import PRETRAINED
from oracle.core.runs.settings import RunSettings
from oracle.inputs.image_sets import create_dataset
from oracle.inputs.stored_models import start_training
from oracle.models import Bench, Evaluation, FeatureTable, StoredModel
from oracle.runs.start import start_run
from oracle.workbench.benches import create_bench, rows_of
from studies.models import PairSet, Study
from tests.robustness.test_scoring import attacks, by_definition
from tests.support.api import call
from tests.support.files import digits, folder_of, pictures
from tests.support.rows import a_dataset, a_model, form_values, work

pytestmark = pytest.mark.django_db


def submit(browser, url, **changes):
    response = browser.post(url, form_values(browser.get(url).context["form"]) | changes)
    assert response.status_code == 302, response.context["form"].errors
    work()
    return browser.get(response.url)


def wine_csv():
    wine, text = load_wine(), io.StringIO()
    rows = ([*row, f"<b>{label}</b>"] for row, label in zip(wine.data.tolist(), wine.target, strict=True))
    csv.writer(text).writerows([[*wine.feature_names, "class"], *rows])
    return text.getvalue().encode()


def sars(*arguments):
    return CliRunner().invoke(main, ["sars", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.slow
def test_from_images_to_a_hardened_model_an_oracle_run_and_a_study(researcher):
    dataset = create_dataset(name="Digits", files=[Upload("digits.npz", digits(300))], user=None)
    work()
    dataset.refresh_from_db()
    old = start_training(name="Old", architecture="lenet1", dataset=dataset, epochs=8, seed=0, user=None)
    work()
    page = submit(researcher, f"{reverse('evaluation-new')}?model={old.pk}", epsilon="40/255", inputs=60, steps=5)
    evaluation = Evaluation.objects.get()
    assert f"The weakest group is “{evaluation.findings['weakest']['group']}”" in page.text
    url = evaluation.get_absolute_url()
    rows = list(csv.DictReader(io.StringIO(researcher.get(f"{url}attacks.csv").getvalue().decode())))
    terms = [float(row["sars_term"]) for row in rows if row["sars_term"]]
    assert np.mean(terms) / np.mean([row["success"] == "yes" for row in rows]) == pytest.approx(
        evaluation.findings["sars"]
    )

    assert "successful attacks on" in submit(researcher, url).text
    new = StoredModel.objects.get(hardened_after=evaluation)
    weights = [researcher.get(reverse("model-weights", args=[model.pk])).getvalue() for model in (old, new)]
    assert (len(weights[1]) > 1000, weights[0] != weights[1]) == (True, True)
    assert researcher.get(f"{new.get_absolute_url()}improvement.pdf").getvalue().startswith(b"%PDF")
    benches = [create_bench(dataset=dataset, model=model) for model in (old, new)]
    work()
    unseen, also_unseen = (rows_of(Bench.objects.get(pk=bench.pk))["image"] for bench in benches)
    assert (len(unseen), also_unseen) == (30, unseen)
    run = start_run(name="Run", dataset=dataset, model=new, settings=RunSettings(("blur",), pairs=4, controls=0))
    work()
    assert run.pairs.count() == 4
    assert "used by the model" in researcher.post(reverse("evaluation-delete", args=[evaluation.pk])).text

    researcher.post(reverse("pair-set-from-attacks", args=[evaluation.pk]))
    work()
    pair_set = PairSet.objects.get()
    start = researcher.get(pair_set.get_absolute_url()).context["start"]
    submit(researcher, f"{reverse('study-new')}?pair_set={pair_set.pk}&{start}")
    study = Study.objects.get()
    assert (study.design.task.question, study.design.metric, study.pairs) == (
        "which_altered",
        "sars_term",
        pair_set.size,
    )


@pytest.mark.slow
def test_a_feature_table_through_the_pages_and_the_api(researcher):
    page = submit(researcher, reverse("table-new"), file=Upload("wine.csv", wine_csv()), fixed="Proline")
    assert "178, with 13 features" in page.text
    submit(researcher, FeatureTable.objects.get().get_absolute_url(), architecture="square-cnn")
    chosen = {"source": f"table:{FeatureTable.objects.get().pk}", "model": f"stored:{StoredModel.objects.get().pk}"}

    def post(url, body):
        response = researcher.post(url, body, "application/json")
        work()
        return response.status_code, response.json()

    url = reverse("api-evaluations-list")
    assert list(post(url, chosen | {"epsilon": 8})[1]["fields"]) == ["epsilon"]
    assert "trained on a table" in post(url, chosen | {"model": "resnet18.a1_in1k"})[1]["detail"]
    status, made = post(url, chosen | {"epsilon": 0.1})
    found = researcher.get(f"{url}{made['id']}/").json()
    assert (status, found["job"]["state"], found["result"]["l0"] <= 12 / 13 + 1e-9) == (201, "done", True)
    assert post(f"{url}{made['id']}/harden/", {"groups": ["<b>1</b>"], "fresh": True})[0] == 201
    [hardened] = researcher.get(f"/api/v1/models/?hardened_after={made['id']}").json()["results"]
    assert hardened["hardening"]["hardened_groups"] == ["<b>1</b>"]
    for path in (f"/robustness/{made['id']}/", f"/models/{hardened['id']}/", "/robustness/"):
        assert "<b>" not in researcher.get(path).text
    assert researcher.get(url).json()["count"] == 1


def test_the_command_and_the_site_score_another_tools_attacks_alike(researcher, tmp_path):
    np.savez(file := tmp_path / "a.npz", **attacks())
    found = json.loads(sars("--attacks", file, "--json").stdout)
    assert (found["sars"], found["ars"]) == pytest.approx(by_definition(attacks(), range(60)))
    assert (
        "made by another tool"
        in submit(researcher, reverse("attacks-new"), file=Upload("a.npz", file.read_bytes())).text
    )
    assert Evaluation.objects.get().findings == found
    assert sars(tmp_path, "--attacks", file).exit_code == sars().exit_code == 2


@pytest.mark.slow
def test_the_command_trains_hardens_and_reopens_a_table_model_with_its_columns_moved(tmp_path):
    (table := tmp_path / "wine.csv").write_bytes(wine_csv())
    out = tmp_path / "out"
    first = json.loads(
        sars(table, "--model", "mlp", "--epsilon", "10%", "--harden", "weakest", "--out", out, "--json").stdout
    )
    assert first["hardening"]["hardened_groups"] == [first["weakest"]["group"]]
    assert all((out / name).stat().st_size for name in ("report.html", "hardening.html", "hardened.safetensors"))
    table.write_text("\n".join(",".join(line.split(",")[::-1]) for line in wine_csv().decode().splitlines()))
    again = json.loads(sars(table, "--model", out / "model.safetensors", "--epsilon", "0.1", "--json").stdout)
    assert (again["recall_before"], again["sars"]) == (first["recall_before"], pytest.approx(first["sars"], rel=0.05))


def test_the_command_groups_images_by_any_column(tmp_path):
    images = folder_of(tmp_path / "in", pictures(6))
    (groups := tmp_path / "g.csv").write_text(
        "file,light\n" + "".join(f"{n}.png,{'day' if n < 4 else 'night'}\n" for n in range(6))
    )
    found = json.loads(
        sars(images, "--model", "tests.support.networks:tiny", "--groups", groups, "--group", "light", "--json").stdout
    )
    assert {name: group["inputs"] for name, group in found["groups"].items()} == {"day": 4, "night": 2}
    assert (found["recall_before"], "no labels" in found["warnings"][0]) == (None, True)


def test_the_command_names_files_that_an_earlier_run_left_in_its_folder(tmp_path):
    np.savez(file := tmp_path / "a.npz", **attacks())
    (tmp_path / "hardening.html").write_text("old")
    assert "earlier run: hardening.html." in sars("--attacks", file, "--out", tmp_path).stderr


@pytest.mark.slow
def test_the_evaluation_form_opens_with_data_that_its_model_takes(researcher):
    def pair(query=""):
        form = researcher.get(reverse("evaluation-new") + query).context["form"]
        return form["source"].value(), form["model"].value()

    submit(researcher, reverse("table-new"), file=Upload("wine.csv", wine_csv()))
    assert "Train a model on wine" in researcher.get(reverse("evaluation-new")).text
    table, images = FeatureTable.objects.get(), f"images:{a_dataset().pk}"
    assert pair() == (images, next(iter(PRETRAINED)))
    uploaded = a_model()
    submit(researcher, table.get_absolute_url(), architecture="mlp", epochs=1)
    assert pair() == (f"table:{table.pk}", f"stored:{table.trained_models.get().pk}")
    assert pair(f"?model={uploaded.pk}") == (images, f"stored:{uploaded.pk}")
    body = dict(zip(("source", "model"), pair(), strict=True), group="ash")
    assert "chosen when it is read" in call(researcher, "post", "evaluations/", body, status=400)["fields"]["group"][0]


def test_a_group_column_that_no_table_has_is_refused(researcher):
    dataset = a_dataset()
    body = {"source": f"images:{dataset.pk}", "model": next(iter(PRETRAINED)), "group": "colour"}
    assert list(call(researcher, "post", "evaluations/", body, status=400)["fields"]) == ["group"]
    body["groups"] = Upload("groups.csv", b"file,light\n0.png,day\n")
    refusal = call(researcher, "post", "evaluations/", body, status=400, files=True)
    assert "no column called 'colour'" in refusal["detail"]
