import json

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from torch import nn

from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.tables import csv_lines
from oracle.core.robustness.features import read_features
from oracle.core.robustness.settings import ATTACK_DEFINITIONS, ATTACKS, AttackDefinition, AttackSettings
from oracle.engine.definitions import DefinitionError
from oracle.engine.models import tables, training
from oracle.engine.robustness import attacking
from oracle.engine.robustness.evaluation import evaluate
from oracle.engine.robustness.hardening import harden
from oracle.engine.robustness.targets import image_target, table_target
from tests.support.files import png
from tests.support.networks import classifier

CPU = torch.device("cpu")
WEIGHTS = torch.tensor([1.0, -2.0, 0.5, 3.0])


class Linear(nn.Module):
    """This model's distance to its boundary is known in closed form. The class also serves as a factory."""

    def forward(self, rows):
        score = rows @ WEIGHTS - 1.25
        return torch.stack([-score, score], 1)


class Saturated(Linear):
    def forward(self, rows):
        return 1e6 * super().forward(rows)


class Jagged(Linear):
    """This model's gradient points the wrong way."""

    def forward(self, rows):
        return super().forward(2 * rows.detach() - rows)


def table_of(values, labels, **options):
    header = [*(f"f{at}" for at in range(values.shape[1])), "label"]
    rows = ([*row, label] for row, label in zip(values.tolist(), labels.tolist(), strict=True))
    return read_features(("t.csv", "".join(csv_lines([header, *rows])).encode()), **options)


def linear_target(factory="Linear", count=200, **options):
    values = np.random.default_rng(0).uniform(0.2, 0.8, (count, 4))
    margins = values @ WEIGHTS.numpy() - 1.25
    ranges = "r.csv", b"feature,low,high\nf0,0,1\nf1,0,1\nf2,0,1\nf3,0,1"
    table = table_of(values, (margins > 0).astype(int), ranges=ranges, **options)
    model = tables.load_table_model(ModelSpec(f"{__name__}:{factory}"), table, allow_code=True)
    return table_target(model, CPU, table), np.abs(margins)


def wine_target(tmp_path, architecture="mlp", unit=1.0):
    wine = load_wine()
    table = table_of(wine.data * np.r_[unit, np.ones(12)], wine.target)
    trained = tables.train_on_table(architecture, table, epochs=20, seed=0, device=CPU, on_progress=lambda *_: None)
    (path := tmp_path / "m.safetensors").write_bytes(trained.weights)
    return table_target(tables.load_table_model(ModelSpec(weights=path), table), CPU, table)


@pytest.mark.slow
@pytest.mark.parametrize("attack", ATTACKS)
def test_each_attack_breaks_exactly_the_inputs_that_can_be_broken_and_leaves_fixed_features(attack):
    target, margins = linear_target(fixed=["f3"])
    found = evaluate(target, AttackSettings(attack, epsilon=0.1, steps=40))
    attempts, free = found.trial.attempts, WEIGHTS[:3]
    breakable = margins[attempts.input] < 0.1 * float(free.norm() * 3**0.5 if attack == "cw" else free.abs().sum())
    assert (attempts.success != breakable).mean() <= (0.02 if attack == "cw" else 0)
    assert (attempts.l0.max(), found.result["warnings"], 0.2 < breakable.mean() < 0.8) == (0.75, [], True)
    rates = [each["success"][attack] for each in found.result["budgets"]]
    assert rates == sorted(rates)


def test_a_new_attack_runs_as_itself(monkeypatch):
    monkeypatch.setitem(ATTACK_DEFINITIONS, "raise", AttackDefinition("raise", "Raise", "attacking.raise_all"))
    monkeypatch.setattr(
        attacking, "raise_all", lambda _, values, labels, epsilon, **__: values + epsilon, raising=False
    )
    target, margins = linear_target()
    found = evaluate(target, AttackSettings("raise", epsilon=0.1))
    attempts = found.trial.attempts
    breakable = (target.labels == 0) & (margins < 0.1 * float(WEIGHTS.sum()))
    assert np.array_equal(attempts.success, breakable[attempts.input])
    assert "FGSM beats Raise" in found.result["warnings"][0]


def test_an_attack_without_a_function_is_an_error(monkeypatch):
    monkeypatch.setitem(ATTACK_DEFINITIONS, "new", AttackDefinition("new", "New", ""))
    with pytest.raises(DefinitionError, match="names no function"):
        evaluate(linear_target()[0], AttackSettings("new"))


def test_a_result_that_breaks_its_budget_is_no_success(monkeypatch):
    monkeypatch.setattr(attacking, "signed_gradient_attack", lambda model, values, *_, **__: 1 - values)
    result = evaluate(linear_target()[0], AttackSettings(epsilon=0.001)).result
    assert (result["successes"], result["sars"], "broke their bounds or their budget" in result["warnings"][0]) == (
        0,
        None,
        True,
    )


@pytest.mark.parametrize(
    ("factory", "sign"), [("Saturated", "gradient vanishes"), ("Jagged", "Random noise beats PGD")]
)
def test_a_model_that_hides_its_gradients_is_not_taken_for_robust(factory, sign):
    assert sign in " ".join(evaluate(linear_target(factory)[0], AttackSettings(epsilon=0.05)).result["warnings"])


def test_an_empty_group_a_group_of_one_and_a_wrong_one_each_say_so():
    model, names = classifier(), ["0.png", "1.png"]
    guesses = image_target(model, CPU, names, ["", ""], png).labels
    labels = ["abcd"[guesses[0]], next(name for at, name in enumerate("abcd") if at not in guesses)]
    result = evaluate(image_target(model, CPU, names, labels, png), AttackSettings(epsilon=0.5)).result
    reasons = [group["reasons"]["sars"] for group in result["groups"].values()]
    assert sorted(reasons) == [
        "it rests on one input, which gives no interval",
        *["the group has no input"] * 2,
        "the model gets no input right, so none was attacked",
    ]
    assert (result["weakest"]["is_clear"], result["recall_before"]) == (None, 0.5)
    with pytest.raises(InputError, match="None of the labels"):
        evaluate(image_target(model, CPU, names, ["x", "y"], png), AttackSettings())


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["mlp", "square-cnn"])
def test_a_features_unit_changes_nothing_from_training_to_the_score(tmp_path, architecture):
    first, second = (
        evaluate(wine_target(tmp_path, architecture, unit), AttackSettings(epsilon=0.1)).result for unit in (1, 1e6)
    )
    assert (first["recall_before"] > 0.9, second["sars"]) == (True, pytest.approx(first["sars"], rel=1e-3))


def test_hardening_adds_the_successes_with_true_labels_and_never_a_held_out_input(tmp_path, monkeypatch):
    target, seen, fit = wine_target(tmp_path), {}, training.fit
    monkeypatch.setattr(
        training, "fit", lambda model, x, y, *a, **k: seen.update(x=x, y=y) or fit(model, x, y, *a, **k)
    )
    before = {key: value.clone() for key, value in target.model.state_dict().items()}
    result = harden(target, ["1"], AttackSettings(epsilon=0.1)).result
    held, rest = target.split(0)
    added, nearest = (
        seen["x"][len(rest) :],
        torch.cdist(seen["x"].flatten(1), target.load(range(178)).flatten(1), p=torch.inf),
    )
    assert (len(added), set(seen["y"][len(rest) :].tolist())) == (result["added"], {1})
    assert (target.model(added).argmax(1) != 1).all()
    assert (nearest[:, rest].amin(1) <= 0.1001).all()
    assert nearest[:, held].min() > 0.05
    assert all(value.equal(before[key]) for key, value in target.model.state_dict().items())
    assert (result["from_scratch"], result["held_out"]["all"]["after"]["inputs"]) == (True, len(held))
    json.dumps(result, allow_nan=False)


@pytest.mark.slow
def test_attacking_anew_in_training_makes_the_group_harder_to_attack(tmp_path):
    result = harden(wine_target(tmp_path), ["1"], AttackSettings(epsilon=0.1), fresh=True).result
    assert result["training"]["hardened"]["change"]["success_rate"]["ci"][1] < -0.1
    with pytest.raises(InputError, match=r"no group called 'one'"):
        harden(wine_target(tmp_path), ["one"], AttackSettings())
