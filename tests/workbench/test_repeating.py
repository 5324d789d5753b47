"""Forms that are filled in from an earlier workbench or experiment, and sweeps on a workbench of release 1."""

import pytest
from django.urls import reverse

from oracle.core.workbench.settings import TreeSettings
from oracle.engine.trees import training
from oracle.models import Bench
from oracle.platform.deletion import delete
from oracle.workbench.benches import create_bench, rows_of
from tests.support.api import made
from tests.support.rows import a_bench, finished, form_values

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

QUICK = {"population": 8, "iterations": 1, "images": 2}


def test_repeating_an_experiment_warns_that_a_workbench_of_it_is_gone(researcher):
    bench = a_bench(150)
    other = finished(create_bench(dataset=bench.dataset, model=TreeSettings(depth=2)))
    experiment = made(researcher, f"workbenches/{bench.pk}/experiment/", QUICK | {"others": [other.pk]})
    url = f"{reverse('experiment-new', args=[bench.pk])}?like={experiment['id']}"
    assert "notice warning" not in researcher.get(url).text
    delete(other)
    page = researcher.get(url)
    assert "compared 2 workbenches, and 1 of them has been deleted" in page.text
    values = form_values(page.context["form"]) | {"others": []}
    assert "has been deleted" not in researcher.post(url, values, follow=True).text


def test_the_form_says_how_to_reach_the_workbenches_that_a_sweep_hides(researcher):
    url = reverse("experiment-new", args=[(bench := a_bench(150)).pk])
    assert "Choose None" not in researcher.get(url).text
    finished(create_bench(dataset=bench.dataset, model=TreeSettings(depth=2)))
    assert "Choose None to compare with other workbenches" in researcher.get(url).text


def test_a_link_to_a_form_warns_if_what_it_names_is_gone(researcher):
    for url, kind in {
        f"/workbench/{a_bench(150).pk}/experiment/?like=99999": "experiment",
        "/workbench/new/?like=99999": "workbench",
        "/workbench/new/?model=99999": "model",
        "/workbench/new/?dataset=99999": "image set",
        "/robustness/new/?model=99999": "model",
    }.items():
        assert f"The {kind} that this link names is gone" in researcher.get(url).text
        assert "is gone" not in researcher.get(url.partition("?")[0]).text


@pytest.mark.parametrize("is_released", [False, True])
def test_a_sweep_trains_on_the_split_of_its_workbench(researcher, monkeypatch, is_released):
    split, held = training.tree_split, []
    with monkeypatch.context() as patch:
        if is_released:
            patch.setattr(training, "tree_split", lambda labels, **_: split(labels, by_class=False))
        bench = a_bench(150)
    if is_released:
        del bench.facts["split_by_class"]
        Bench.objects.update(facts=bench.facts)
    else:
        assert sorted(rows_of(bench)["truth"]) == sorted(3 * [*range(10)])

    def watched(labels, **options):
        held.append(sorted(split(labels, **options)[0]))
        return split(labels, **options)

    monkeypatch.setattr(training, "tree_split", watched)
    made(researcher, f"workbenches/{bench.pk}/experiment/", QUICK | {"sweep": "depth", "values": [2]})
    assert held == [rows_of(bench)["image"]]
