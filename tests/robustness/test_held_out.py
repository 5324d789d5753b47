"""Held-out splits, and what a hardening's summary says of them."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.model_spec import ModelSpec
from oracle.core.readers.classes import split, split_by_class
from oracle.core.robustness.attempts import AttackResults, Attempts
from oracle.core.robustness.features import read_features
from oracle.core.robustness.report import evaluation_document, hardening_document
from oracle.core.robustness.results import before_and_after, evaluation_of
from oracle.core.robustness.settings import AttackSettings
from oracle.engine.models.tables import load_table_model, train_on_table
from oracle.engine.robustness.hardening import harden
from oracle.engine.robustness.targets import table_target
from tests.robustness.test_pages import sars, wine_csv

CPU = torch.device("cpu")


@given(st.lists(st.integers(1, 80), min_size=1, max_size=6), st.sampled_from([0.1, 0.2, 0.25]), st.integers(0, 99))
def test_a_split_takes_about_the_same_share_of_each_class(sizes, share, seed):
    labels = ["", *(str(label) for label, size in enumerate(sizes) for _ in range(size))]
    held, rest = split_by_class(labels, seed, share)
    assert (sorted(held + rest), len(held)) == ([*range(1, len(labels))], len(split(labels, seed, share)[0]))
    taken = Counter(labels[at] for at in held)
    assert all(abs(taken[str(label)] - share * size) < 2 for label, size in enumerate(sizes))
    assert max(sizes) == 1 or len({labels[at] for at in rest}) == len(sizes)


@pytest.mark.slow
@pytest.mark.parametrize(("is_released", "sizes"), [(False, [6, 7, 5]), (True, [2, 12, 4])])
def test_a_model_and_its_hardened_copy_keep_the_split_that_it_was_trained_on(tmp_path, is_released, sizes):
    table = read_features(("wine.csv", wine_csv()))

    def target_of(trained):
        (file := tmp_path / "model.safetensors").write_bytes(trained.weights)
        return table_target(load_table_model(ModelSpec(weights=file), table), CPU, table)

    old = target_of(train_on_table("mlp", table, epochs=5, seed=0, device=CPU, on_progress=lambda *_: None))
    if is_released:
        del old.model.about["training"]["split_by_class"]
    new = target_of(harden(old, ["<b>1</b>"], AttackSettings(epsilon=0.2, steps=3, repeats=1)).trained)
    held = old.split(7)[0]
    assert [sum(table.labels[at] == f"<b>{label}</b>" for at in held) for label in range(3)] == sizes
    assert new.split(8)[0] == held


def results(size, successes):
    """Each of the groups has `size` inputs, of which the given number fall to their one attack."""
    success = np.concatenate([np.arange(size) < count for count in successes.values()])
    ones, inputs = np.ones(len(success)), np.arange(len(success))
    groups = [name for name in successes for _ in range(size)]
    attempts = Attempts(inputs, success, ones, ones, ones, ones / 2, ones)
    return AttackResults(list(map(str, inputs)), groups, ones > 0, attempts, has_labels=True)


def summary(training, held_out):
    parts = {
        part: before_and_after(results(size, before), results(size, after), ["a"], 0)
        for part, (size, before, after) in {"training": training, "held_out": held_out}.items()
    }
    about = {"hardened_groups": ["a"], "added": 9, "fresh": False, "from_scratch": True, "epochs": 1, "warnings": []}
    return hardening_document("Title", about | parts)


def test_a_summary_names_the_harm_that_pooled_rates_hide_and_says_that_few_inputs_tell_nothing():
    none = dict.fromkeys("abc", 0)
    document = summary((50, {"a": 20, "b": 5, "c": 15}, {"a": 5, "b": 15, "c": 5}), (6, none, none))
    assert "harmed “b”: on its 50 training inputs, attack success went from 10.0% to 30.0%." in document.finding
    assert "The 18 held-out inputs, 6 of them in the hardened groups, are too few to tell" in document.finding
    assert (document.finding.count("harmed"), document.cautions) == (1, [])


def test_a_summary_names_the_worst_harms_on_held_out_inputs_and_counts_the_rest():
    change = 60, dict.fromkeys("abcdef", 10), {"a": 10, "b": 20, "c": 50, "d": 30, "e": 40, "f": 10}
    document = summary(change, change)
    assert [part[1] for part in document.finding.split("harmed ")[1:]] == ["c", "e", "d"]
    assert "on its 60 held-out inputs" in document.finding
    assert "harm to 1 more group." in document.finding
    assert ("too few to tell" in document.finding, len(document.cautions)) == (False, 1)


def test_a_clear_change_counts_although_its_inputs_are_few():
    change = 10, {"a": 10, "b": 0}, {"a": 0, "b": 0}
    assert "too few to tell" not in summary(change, change).finding


@pytest.mark.slow
def test_hardening_wine_says_that_its_held_out_rows_tell_nothing(tmp_path):
    (table := tmp_path / "wine.csv").write_bytes(wine_csv())
    result = json.loads(sars(table, "--model", "mlp", "--epsilon", "0.05", "--harden", "<b>1</b>", "--json").stdout)
    assert "The 18 held-out inputs, 7 of them" in hardening_document("Wine", result["hardening"]).finding


def test_the_tiles_beside_the_weakest_group_say_that_they_are_of_all_groups():
    document = evaluation_document("Title", evaluation_of(results(10, {"a": 3, "b": 7}), 0))
    assert [each.title for each in document.headlines] == [
        "Weakest group",
        "All groups: SARS",
        "All groups: Attack success",
        "All groups: Recall under attack",
    ]
