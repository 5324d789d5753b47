import csv
import io
import json

import pytest
import skops.io
from django.core.files.uploadedfile import SimpleUploadedFile as Upload

from oracle.core.imaging.images import decode_pixels
from oracle.core.workbench.rates_file import read_outcomes
from oracle.core.workbench.settings import SearchSettings
from oracle.models import Job, Launch
from oracle.platform.jobs import leases, queue
from oracle.workbench.attack_batches import start_batch
from oracle.workbench.benches import rows_of
from oracle.workbench.jobs import attack_batches
from studies.models import PairSet
from tests.support.api import call, get, made
from tests.support.rows import a_bench, a_dataset, a_model, work
from tests.support.trees import both, rows

pytestmark = pytest.mark.django_db
QUICK = {"population": 40, "iterations": 5}


@pytest.mark.slow
def test_attacks_are_measured_alike_by_the_site_and_from_their_file_and_go_on_to_sars_and_a_study(researcher):
    bench = a_bench()
    batch = made(researcher, f"workbenches/{bench.pk}/attack/", QUICK | {"count": 30, "attacks": 2})
    url = f"attacks/{batch['id']}/"
    results, measures = (
        get(researcher, f"{url}results/?limit=100")["results"],
        get(researcher, f"{url}measures/?positive=3"),
    )
    from_file = read_outcomes("a.csv", get(researcher, f"{url}attacks.csv").getvalue()).measures("3")
    assert all(measures[key] == from_file[key] for key in ("general", "positive", "negative", "cases", "after"))
    assert (measures["images"], measures["attacks"], bench.facts["images"]) == (30, 60, 359)
    assert measures["exact"]["weak"] - measures["exact"]["missed"] == len(
        {each["image"] for each in results if each["success"]}
    )
    assert any(each["before"] != each["truth"] for each in results)
    assert get(researcher, f"{url}measures/?images=5")["attacks"] == 4
    get(researcher, f"{url}measures/?positive=10", status=400)

    counted = [each for each in results if each["before"] == each["truth"]]
    terms = [each["l0"] * each["l2"] / each["dp"] for each in counted if each["success"] and each["dp"] > 0]
    success = sum(each["success"] for each in counted) / len(counted)
    scored = get(researcher, f"evaluations/{made(researcher, f'{url}score/')['id']}/")
    assert scored["result"]["sars"] == pytest.approx(sum(terms) / len(terms) / success)
    assert f"left out: {60 - len(counted)} of them" in scored["result"]["warnings"][0]
    assert "on the workbench" in researcher.get(scored["page"]).text

    pairs = made(researcher, "pair-sets/from-attacks/", {"attack": batch["id"]})
    assert "metric=strength" in researcher.get(pairs["page"]).text  # which every pair has
    study = made(researcher, "studies/", {"preset": "which-altered", "pair_sets": [pairs["id"]]})
    assert study["pairs"] == sum(each["l0"] > 0 for each in results)


@pytest.mark.slow
def test_an_imported_tree_gives_its_own_labels_and_the_exact_search_names_an_attack_that_works(researcher):
    pipeline, dataset = both("raw")[1], a_bench().dataset_id
    body = {"dataset": dataset, "file": Upload("mine.skops", skops.io.dumps(pipeline))}
    url = f"workbenches/{made(researcher, 'workbenches/', body, files=True)['id']}/"
    image, found = (
        decode_pixels(get(researcher, f"{url}images/7.png").content),
        get(researcher, f"{url}images/7/exact/"),
    )
    assert len(get(researcher, f"{url}rows/")["image"]) == 1797
    assert pipeline.predict(rows(image[None])) == [found["before"]]
    x, y, image[y, x] = found["smallest"]
    assert pipeline.predict(rows(image[None])) == [found["after"]] != [found["before"]]
    assert get(researcher, f"{url}images/7/exact/?x=0&x=0&y=0&y=0")["safe"]
    get(researcher, f"{url}images/7/exact/?target=10", status=400)
    assert get(researcher, url)["facts"]["warnings"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slip", "warning"),
    [({"white": "255"}, "with pixels from 0 to 1,"), ({"classes": "\n".join("1234567890")}, "no better than")],
)
def test_a_tree_that_is_imported_with_the_wrong_scale_or_classes_gets_a_warning(researcher, slip, warning):
    body = {"dataset": a_bench(images=300).dataset_id, "file": Upload("mine.skops", skops.io.dumps(both()[1]))}
    bench = made(researcher, "workbenches/", body | slip, files=True)
    assert warning in researcher.get(bench["page"]).text


def test_a_network_gets_masks_and_only_pairs_that_kept_their_label_take_them_to_a_study(researcher):
    body = {"dataset": a_dataset().pk, "network": f"stored:{a_model().pk}"}
    url = f"workbenches/{made(researcher, 'workbenches/', body)['id']}/"
    assert "predictions stand in" in get(researcher, url)["facts"]["warnings"][0]
    batch = made(researcher, f"{url}attack/", {"images": [0, 1, 2], "population": 8, "iterations": 2})
    results = get(researcher, f"attacks/{batch['id']}/results/")["results"]
    assert get(researcher, f"attacks/{batch['id']}/results/1/overlap.png").content.startswith(b"\x89PNG")
    assert "exact search" in get(researcher, f"{url}images/0/exact/", status=400)["detail"]
    made(researcher, "pair-sets/from-attacks/", {"attack": batch["id"]})
    kept = [each["iou"] is not None and not each["success"] for each in results]
    assert ["mask" in pair.files for pair in PairSet.objects.get().pairs.all()] == kept
    assert any(kept)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "Choose at least one image"),
        ({"images": [99_999]}, "not one of this workbench's"),
        ({"count": 1, "target": 10}, "from 0 to 9"),
        ({"count": 1, "x": [3, 9]}, "between 0 and 7"),
        ({"count": 1, "x": [3]}, "two numbers"),
        ({"count": 300, "attacks": 100}, "the limit at one time is 10,000"),
    ],
)
def test_an_impossible_attack_is_refused_before_it_starts(researcher, body, cause):
    assert cause in call(researcher, "post", f"workbenches/{a_bench().pk}/attack/", body, status=400)["detail"]
    assert not Launch.objects.exists()


@pytest.mark.slow
def test_stopped_attacks_resume_to_the_same_results_and_a_single_one_is_served_in_the_middle_of_many(monkeypatch):
    bench, settings = a_bench(), SearchSettings(**QUICK, attacks=3)
    images = rows_of(bench)["image"][:12]
    whole, add, seen = start_batch(bench, images, settings), attack_batches._Store.add, {}
    work()
    stopped = start_batch(bench, images, settings)

    def interfere(store, *outcome):
        add(store, *outcome)
        if store.batch == stopped and store.done == 4 and not seen:
            seen["single"] = start_batch(bench, images[:1], settings)
        if store.batch == stopped and store.done == 8 and "state" not in seen:
            seen["state"] = Job.objects.get(pk=seen["single"].job_id).state
            queue.cancel(stopped.job)

    monkeypatch.setattr(attack_batches._Store, "add", interfere)
    monkeypatch.setattr(attack_batches, "STORE_EVERY_SECONDS", 0)
    monkeypatch.setattr(leases, "URGENT_POLL_SECONDS", 0)
    work()
    assert (seen["state"], stopped.attacks.count()) == ("done", 7)
    queue.resume(stopped.job)
    work()
    assert list(stopped.attacks.values_list("number", "image", "path")) == list(
        whole.attacks.values_list("number", "image", "path")
    )


@pytest.mark.slow
def test_an_experiment_repeats_by_seed_and_its_files_agree(researcher):
    bench, body = a_bench(), QUICK | {"sweep": "depth", "values": [2, 8], "images": 40, "attacks": 2}

    def run(**changes):
        experiment = made(researcher, f"workbenches/{bench.pk}/experiment/", body | changes)
        return experiment, lambda name: get(researcher, f"experiments/{experiment['id']}/files/{name}").getvalue()

    (experiment, first), (_, again), (_, other) = run(), run(), run(seed=1)
    assert first("attacks.csv") == again("attacks.csv") != other("attacks.csv")
    shallow, deep = json.loads(first("result.json"))["models"]
    assert shallow["accuracy"]["value"] < deep["accuracy"]["value"]
    assert {each["images"] for each in deep["classes"].values()} == {4}
    assert read_outcomes("a.csv", first("attacks.csv"), "Depth 8").measures(None)["general"] == deep["general"]
    last = list(csv.DictReader(io.StringIO(first("rates.csv").decode())))[-1]
    assert (last["iteration"], float(last["breach"])) == ("5", deep["breach"]["value"])
    assert first("classes.pdf").startswith(b"%PDF")
    page = researcher.get(experiment["page"]).text
    assert ("Most breached" in page, "p-value of the differences" in page, "are alike" in page) == (True, True, False)
    assert "used by the experiment" in call(researcher, "delete", f"workbenches/{bench.pk}/", status=400)["detail"]


@pytest.mark.slow
def test_models_are_compared_on_images_that_none_has_seen_and_deleting_takes_the_attacks_too(researcher):
    bench = a_bench()
    other = made(researcher, "workbenches/", {"dataset": bench.dataset_id, "features": "hog", "seed": 4, "name": "HOG"})
    experiment = made(
        researcher, f"workbenches/{bench.pk}/experiment/", QUICK | {"others": [other["id"]], "images": 10}
    )
    result = json.loads(get(researcher, f"experiments/{experiment['id']}/files/result.json").getvalue())
    assert [(each["title"], each["exact"] is None) for each in result["models"]] == [
        ("15 PCA components, depth 8", False),
        ("HOG", True),
    ]
    assert set(result["drawn_images"]) <= set(get(researcher, f"workbenches/{other['id']}/rows/")["image"])
    made(researcher, f"workbenches/{other['id']}/attack/", QUICK | {"count": 1})
    call(researcher, "delete", f"workbenches/{other['id']}/")
    assert not Job.objects.filter(kind="launch").exists()
