"""Whatever a model returns is read as the right scores, or refused with the cause."""

import json

import numpy as np
import pytest
import timm
import torch
import torchvision

from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.core.runs.accuracy import LabelCheck
from oracle.engine.models.loading import load_classifier
from tests.support import bands
from tests.support.commands import run
from tests.support.files import folder_of

PIXELS = torch.tensor(bands.images() / 255, dtype=torch.float32)[:, None]


def load(name, module="tests.support.bands", **options):
    return load_classifier(ModelSpec(f"{module}:{name}", **options), allow_code=True, size_hint=12)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("softmax", "before its final softmax"),
        ("softmax_module", "before its final softmax"),
        ("by_hand", "logarithms"),
        ("log_softmax", ""),
        ("sigmoids", "before its final sigmoid"),
        ("twice", "before its final softmax"),
        ("softmax_then_log_softmax", "log-softmax of probabilities"),
        ("log_of_softmax", ""),
        ("percent", "logarithms"),
        ("averaged_sigmoids", "log-odds"),
        ("with_sigmoids", "taken from 1"),
        ("parallel", ""),
        ("features_first", "taken from 1"),
        ("keyed", "taken from out"),
        ("named", "taken from answer"),
        ("with_probabilities", "taken from 2"),
        ("squeezed", ""),
        ("unflattened", ""),
        ("dropping", "dropout stays on"),
    ],
)
def test_each_form_of_scores_gives_the_plain_models_probabilities(name, said):
    model = load(name)
    for pixels in (PIXELS, PIXELS[:1]):
        torch.testing.assert_close(model(pixels).softmax(1), bands.plain(pixels).softmax(1))
    assert said in " ".join(model.as_read.notes)
    assert ["--explain" in each for each in model.as_read.warnings] == [True] * (
        name in ("sigmoids", "averaged_sigmoids")
    )


@pytest.mark.parametrize("name", ["one_logit", "one_probability"])
def test_one_score_is_two_classes(name):
    torch.testing.assert_close(load(name)(PIXELS).softmax(1), bands.two_classes(PIXELS).softmax(1))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two_heads", r"several outputs .* 0 \(3 values\), 1 \(3 values\). Name one with --output"),
        ("top", "scores sorted"),
        ("embedding", "no class head"),
        ("noisy", "other scores each time"),
        ("over_the_batch", "softmax over the batch"),
        ("maps", r"no class head: .* \(3, 1, 12, 12\)"),
        ("wide_features", "no class head: its 192 outputs"),
        ("broken", "12 × 12 image in grey .*no_such_method"),
    ],
)
def test_a_model_that_cannot_be_read_is_refused_with_the_true_cause(name, message):
    with pytest.raises(InputError, match=message):
        load(name)


def test_the_user_can_settle_a_doubt():
    assert load("two_heads", output="1")(PIXELS).argmax(1).tolist() == bands.LABELS.tolist()
    assert "no class head" in load("few_features").as_read.warnings[0]
    assert load("few_features", classes=tuple("abcdefghijkl")).as_read.warnings == []


def timm_backbone():
    return timm.create_model("test_vit", num_classes=0)


def cut_head():
    network = torchvision.models.shufflenet_v2_x0_5()
    network.fc = torch.nn.Identity()
    return network


def without_last_layer():
    return torch.nn.Sequential(*list(torchvision.models.resnet18().children())[:-1])


def squeezenet():
    return torchvision.models.squeezenet1_1(num_classes=200)


def own_head():
    network = timm.create_model("test_resnet", num_classes=0)
    network.fc = torch.nn.Linear(network.num_features, 200)
    return network


def grey_vit():
    return timm.create_model("test_vit", num_classes=2, in_chans=1, img_size=32)


@pytest.mark.parametrize("name", ["timm_backbone", "cut_head", "without_last_layer"])
def test_a_backbone_is_no_classifier(name):
    with pytest.raises(InputError, match="no class head"):
        load(name, __name__)


def test_unusual_classifiers_load():
    assert load("squeezenet", __name__, size=32, mean=(0.5,)).as_read.warnings == []
    assert load("own_head", __name__).as_read.warnings == []
    framing = load("grey_vit", __name__).framing
    assert (framing.width, framing.channels) == (32, 1)


def test_probing_leaves_the_random_state_alone():
    before = torch.get_rng_state()
    load("dropping")
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("truth", "predicted", "classes", "chance", "warns"),
    [
        ([0, 1, 2] * 4, [0, 1, 2] * 4, 3, 1 / 3, False),
        ([0, 1, 2] * 4, [0, 2, 1] * 4, 3, 1 / 3, True),
        ([0, 1] * 6, [0] * 12, 1000, 0.5, True),
        ([7] * 12, [7] * 12, 1000, 0.001, False),
    ],
)
def test_chance_allows_for_the_classes_that_occur(truth, predicted, classes, chance, warns):
    check = LabelCheck.of(np.array(truth), np.array(predicted), classes)
    assert (check.chance, bool(check.warnings)) == (pytest.approx(chance), warns)


def command(tmp_path, name, model, *more, labels=bands.LABELS):
    data = folder_of(tmp_path, {"bands.npz": bands.data(labels)}) / "bands.npz"
    result = run(name, data, "--model", f"tests.support.bands:{model}", "--json", *more)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("model", ["softmax", "features_first", "dropping"])
def test_the_commands_give_the_plain_models_numbers(tmp_path, model):
    def numbers(name):
        scored = command(tmp_path, "sars", name, "--attack", "fgsm")[0]
        command(tmp_path, "oracle", name, "--mutations", "blur,fgsm", "--pairs", 6, "--out", tmp_path / name)
        pairs = (tmp_path / name / "pairs.csv").read_text().replace(f"bands:{name}", "")
        return scored["sars"], scored["dp"], scored["accuracy"]["value"], pairs

    expected = numbers("plain")
    assert numbers(model) == expected
    assert (expected[0] > 0, expected[2]) == (True, 1)


@pytest.mark.slow
def test_a_wrong_class_order_is_the_first_warning(tmp_path):
    wrong = {"labels": (bands.LABELS + 1) % 3}
    found, said = command(tmp_path, "oracle", "plain", "--mutations", "blur", "--out", tmp_path / "run", **wrong)
    assert (found["accuracy"]["value"], said.count("near chance")) == (0, 1)
    assert "right on 0 of 24" in found["cautions"][0]
    assert "near chance" in (tmp_path / "run/report.html").read_text()
    assert (found["reading"]["labels_from"], found["model_reading"]["warnings"]) == (["bands.npz (array y)"], [])
    assert "near chance" in command(tmp_path, "sars", "plain", **wrong)[0]["warnings"][0]
    assert command(tmp_path, "faithfulness", "plain")[0]["accuracy"]["value"] == 1
