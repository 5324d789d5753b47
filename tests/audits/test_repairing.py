import json

import pytest
import torch
from torch import nn

import sightjury
from oracle.core.audits.repair_settings import RepairSettings
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.samples import built_in_styles
from oracle.core.runs.settings import RunSettings
from oracle.engine.attribution.layer_search import choose_layers, readable_layers
from oracle.engine.models.loading import wrap_model
from oracle.engine.mutations import Mutator
from oracle.engine.mutations.style import Styles
from oracle.engine.repair import objectives
from oracle.engine.repair.fine_tuning import FineTuner
from oracle.engine.repair.objectives import Augmentation, SteadyEvidence
from tests.support.commands import run
from tests.support.spots import NAMES, SIDE, SpotNet, move_the_spot, saved_transformer, scores, spot_images

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sightjury.SightjuryWarning")]
QUICK = {"epochs": 1, "audited": 3, "unseen": "jpeg", "progress": False}


def labelled(count=44):
    return list(zip(*spot_images(count)[:2], strict=True))


def swap_colours(images):
    return images.roll(1, 1)


def test_evidence_that_moves_with_the_image_costs_little_and_evidence_that_jumps_costs_much(monkeypatch):
    monkeypatch.setattr(objectives, "EVIDENCE_WEIGHT", 1.0)
    monkeypatch.setattr(objectives, "SCORE_WEIGHT", 0.0)
    model, (images, labels, _) = wrap_model(SpotNet(), ModelSpec("Spots", size=SIDE)), spot_images()
    fill = model.mean_image()
    layers, mutator = (
        choose_layers(readable_layers(model, fill, model.network), fill),
        Mutator(model, fill, Styles(built_in_styles(), model.framing, fill.device)),
    )
    model.requires_grad_(True)

    def penalty(name):
        own = {"jump": sightjury.Mutation(move_the_spot, geometric=False)}
        plain, twin = (Augmentation(model, mutator, own, [name], (1, 1), 0) for _ in range(2))
        return (SteadyEvidence(model, model, twin, layers)(images, labels) - plain(images, labels)).item()

    assert penalty("translation") < 0.15
    assert penalty("jump") > 0.95


def test_a_repair_leaves_the_model_alone_trains_on_what_fails_and_repeats(tmp_path):
    model = SpotNet()
    first, second = (
        sightjury.repair(model, labelled(), mutations=["brightness", move_the_spot], **QUICK) for _ in range(2)
    )
    assert all(torch.equal(one, other) for one, other in zip(model.parameters(), SpotNet().parameters(), strict=True))
    assert (first.mutations, first.as_json()["training"]["images"]) == (["move_the_spot"], 33)
    assert first.as_json() == second.as_json()
    assert len({each["weights"] for each in first.as_json()["provenance"].values()}) == 3
    weights = first.save(tmp_path / "new.safetensors")
    again = sightjury.audit(
        "tests.support.spots:SpotNet", spot_images()[0], weights=weights, mutations=["blur"], controls=0
    )
    assert again.as_json()["provenance"]["weights"] == first.as_json()["provenance"]["repaired"]["weights"]
    assert json.loads(run("recompute", first.export(tmp_path / "repair.zip"), "--json").stdout)["matches"]


def test_copies_of_held_out_images_are_not_trained_on():
    found = sightjury.repair(SpotNet(), labelled(22) * 2, mutations=[swap_colours], **QUICK)
    held_out = {row[1] for row in found.exporter.report_data.tables["predictions"].rows()}
    copies = {int(name[1:]) % 22 for name in held_out}
    assert found.as_json()["training"]["images"] == 44 - 2 * len(copies) < 33
    assert "mutations that changed labels were trained on" in " ".join(found.cautions)


@pytest.mark.parametrize("kind", ["transformer", "no grid"])
def test_other_kinds_of_model_are_repaired_without_labels(tmp_path, kind):
    torch.manual_seed(0)
    flat = nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE * SIDE, 8), nn.ReLU(), nn.Linear(8, 3, bias=False))
    model, options = (
        (saved_transformer(tmp_path), {}) if kind == "transformer" else (flat, {"mean": [0.45] * 3, "std": [0.1] * 3})
    )
    found = sightjury.repair(model, spot_images(44)[0], mutations=["contrast", "noise", "rotation"], **QUICK, **options)
    assert (bool(found.as_json()["training"]["layers"]), found.accuracy) == (kind == "transformer", {})
    hashes = found.as_json()["provenance"]
    assert hashes["repaired"]["weights"] != hashes["augmented"]["weights"]


@pytest.mark.parametrize(
    ("model", "count", "options", "message"),
    [
        (scores, 44, {}, "no weights that can be trained"),
        (SpotNet(), 20, {}, "at least 40 images"),
        (SpotNet(), 44, {"mutations": ["brightness"]}, "nothing to repair"),
        (SpotNet(), 44, {"mutations": ["jpeg"]}, "both trained on and unseen"),
        (SpotNet(), 44, {"mutations": ["steer"]}, "Steering gives no defect rate"),
        (SpotNet(), 44, {"clean": spot_images()[0]}, "clean images have no labels"),
        (SpotNet(), 44, {"learning_rate": 0}, "learning rate"),
    ],
    ids=["black box", "few", "sound", "unseen", "steer", "clean", "rate"],
)
def test_what_cannot_be_repaired_names_its_cause(model, count, options, message):
    with pytest.raises(sightjury.InputError, match=message):
        sightjury.repair(model, labelled(count), classes=NAMES, **QUICK | options)


@pytest.mark.parametrize(("width", "images", "rate"), [(8, 40, 2e-3), (1_000, 150, 5e-4), (1_000, 149, 1e-5)])
def test_a_large_model_with_few_images_in_a_class_is_moved_little(width, images, rate):
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE * SIDE, width), nn.ReLU(), nn.Linear(width, 3))
    model, settings = wrap_model(network, ModelSpec("Flat", size=SIDE)), RepairSettings(RunSettings(("blur",)))
    tuner = FineTuner(model, torch.zeros(images), torch.zeros(images), ("blur",), {}, settings)
    assert (tuner.learning_rate, bool(tuner.caution)) == (rate, rate == 1e-5)


def test_the_command_never_overwrites_the_old_weights(tmp_path):
    (weights := tmp_path / "old.safetensors").write_bytes(b"precious")
    result = run("repair", tmp_path, "--model", weights, "--out", weights)
    assert (result.exit_code, "must be different files" in result.stderr, weights.read_bytes()) == (
        2,
        True,
        b"precious",
    )
