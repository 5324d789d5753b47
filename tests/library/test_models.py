"""Live models, black boxes, and heads for one label or many."""

import copy
import json
import sys
import threading
import time
import warnings

import pytest
import timm
import torch
import torchvision
from torch import nn
from torchvision.transforms import v2

import sightjury
from sightjury import InputError, SightjuryWarning
from tests.support.commands import run as command
from tests.support.networks import tiny
from tests.support.spots import NAMES, SpotNet, move_the_spot, onnx_file, overlap, scores, spot_images

IMAGES, LABELS, SPOTS = spot_images()


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.lock = tiny().double(), threading.Lock()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, images):
        self.calls += 1
        return self.inner(images)


def test_an_audit_leaves_the_model_as_it_found_it(audit):
    model = Awkward().train()
    model.inner[1].eval()
    model.inner[0].weight.requires_grad_(False)

    def state():
        flags = [(each.training, len(each._forward_hooks), len(each._forward_pre_hooks)) for each in model.modules()]
        weights = [(id(each), each.requires_grad, each.grad, each.dtype) for each in model.parameters()]
        return flags, weights, torch.get_num_threads(), [each.tolist() for each in model.state_dict().values()]

    before = state()
    run = audit("blur", "fgsm", model=nn.DataParallel(model), images=IMAGES[..., :32, :32], controls=2)
    assert state() == before
    assert list(run.pairs.label[::2]) == tiny()(IMAGES[..., :32, :32]).argmax(1).tolist()


class KeepsItsFeatures(SpotNet):
    def forward(self, images):
        self.features = {"last": self.spread(self.colours(images))}
        time.sleep(0.01)  # another thread's pass gets in here
        return self.head(self.features["last"].mean((2, 3)))


def test_a_model_that_keeps_its_features_in_an_attribute_gets_the_same_results():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        found, expected = (sightjury.decide(model, IMAGES) for model in (KeepsItsFeatures(), SpotNet()))
    finally:
        torch.set_num_threads(threads)
    assert (found.labels.tolist(), found.masks.tolist()) == (LABELS.tolist(), expected.masks.tolist())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_masks_are_the_same_where_the_caller_has_switched_gradients_off(mode):
    with mode():
        found = sightjury.decide(SpotNet(), IMAGES.clone())
    assert (found.method, found.masks.tolist()) == ("layers", sightjury.decide(SpotNet(), IMAGES).masks.tolist())


def test_mean_and_std_are_applied_in_any_form():
    mean, std = torch.tensor([0.5, 0.4, 0.3]), (0.2, 0.3, 0.4)
    expected = SpotNet()(v2.Normalize(mean.tolist(), std)(IMAGES)).softmax(1).amax(1)
    torch.testing.assert_close(
        sightjury.decide(SpotNet(), IMAGES, mean=mean.view(3, 1, 1), std=std).confidences, expected
    )


def test_a_librarys_model_without_its_normalising_gives_a_warning():
    with pytest.warns(SightjuryWarning, match=r"Give `mean` and `std`. Its own are \(0.5, 0.5, 0.5\)") as caught:
        sightjury.decide(timm.create_model("test_resnet"), IMAGES[:1])
    assert caught[0].filename == __file__


def test_masks_lie_on_the_image_although_the_model_resizes_and_crops_it():
    images, _, spots = spot_images(3, 64, 64)
    images, spots = images.roll(6, -1), spots.roll(6, -1)
    model = nn.Sequential(v2.Resize(96), v2.CenterCrop(60), SpotNet())
    assert overlap(sightjury.decide(model, images).masks, spots).min() > 0.5


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (SpotNet, {}, "not the class SpotNet"),
        (SpotNet().state_dict(), {}, "not a OrderedDict"),
        (lambda images: SpotNet()(images).argmax(1), {}, "is not a classifier"),
        (lambda images: images.astype(float), {}, "does not run on a 48 × 48 image.*no attribute 'astype'"),
        (SpotNet(), {"size": "big"}, "is no input size"),
        (SpotNet(), {"explain": "yellow", "classes": NAMES}, "Its labels are red, green, blue"),
        (nn.Sequential(SpotNet(), nn.Softmax(1)), {"explain": 1}, "exclude each other"),
        (scores, {"method": "saliency"}, "no gradient for its input, which Saliency needs"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_with_the_cause(model, options, cause):
    with pytest.raises(InputError, match=cause):
        sightjury.decide(model, IMAGES, **options)


def test_a_misspelt_argument_is_refused():
    with pytest.raises(TypeError, match="Did you mean 'classes'"):
        sightjury.decide(SpotNet(), IMAGES, clases=NAMES)


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Sigmoid()], ids=["logits", "probabilities"])
def test_a_multi_label_head_is_explained_for_the_chosen_label(ending):
    model, red, green = nn.Sequential(SpotNet(bias=2), ending), SPOTS[0], SPOTS[1].flip(-1)
    images = torch.stack([torch.where(green, IMAGES[1].flip(-1), IMAGES[0]), IMAGES[2]])
    for label, spot in (("red", red), ("green", green)):
        found = sightjury.decide(model, images, classes=NAMES, explain=label)
        assert found.label_names == [label, f"not {label}"]
        assert overlap(found.masks[:1], spot[None]) > 0.55
        torch.testing.assert_close(found.confidences[0], SpotNet(bias=2)(images)[0, NAMES.index(label)].sigmoid())


def test_the_accuracy_of_a_chosen_label_counts_the_other_classes_as_absent(audit, folder):
    with pytest.warns(SightjuryWarning, match="A mask is empty in 4"):  # nothing speaks against blue but its absence
        run = audit("blur", model=SpotNet(bias=2), images=folder, classes=NAMES, explain="blue")
    assert (run.accuracy.value, run.report.label_check.inputs) == (1, 6)


def test_a_one_logit_head_takes_one_name():
    model = SpotNet(bias=2)
    model.head.weight.data, model.head.bias.data = model.head.weight.data[:1], model.head.bias.data[:1]
    found = sightjury.decide(model, IMAGES[:2], classes=["red"], explain="red")
    assert found.label_names == ["red", "not red"]
    assert overlap(found.masks[:1], SPOTS[:1]) > 0.55


@pytest.mark.parametrize("size", [(48, 48), (32, 64)])
def test_a_timm_transformer_runs_at_another_size_as_timm_builds_it(size, tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("test_vit", num_classes=4).eval()
    torch.save(network.state_dict(), tmp_path / "usual.pt")
    overlay = {"file": tmp_path / "usual.pt", "num_classes": 4}
    built = timm.create_model("test_vit", True, pretrained_cfg_overlay=overlay, num_classes=4, img_size=size).eval()
    torch.save(built.state_dict(), tmp_path / "resized.pt")
    images = torch.nn.functional.interpolate(IMAGES[:2], size)
    expected = built(images * 2 - 1).softmax(1).amax(1)
    for model in (network, f"test_vit:{tmp_path}/usual.pt", f"test_vit:{tmp_path}/resized.pt"):
        found = sightjury.decide(model, images, size=size, mean=0.5, std=0.5)
        assert (found.masks.shape[1:], found.method) == (size, "layers")
        torch.testing.assert_close(found.confidences, expected)
    assert network.patch_embed.img_size == (160, 160)


def test_a_torchvision_transformer_runs_at_another_size():
    network = torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 32, num_classes=4)
    nn.init.normal_(network.heads.head.weight)
    before = copy.deepcopy(network.state_dict())
    assert sightjury.decide(network, IMAGES[:1], mean=0.5).masks.shape == (1, 48, 48)
    torch.testing.assert_close(network.state_dict(), before)


class TestBlackBoxes:
    def test_a_function_is_explained_by_occlusion_and_its_defects_are_confirmed(self, audit):
        with pytest.warns(SightjuryWarning, match="Occlusion was used instead"):
            found = sightjury.decide(scores, IMAGES)
        assert (found.method, found.labels.tolist()) == ("occlusion", LABELS.tolist())
        assert (found.masks | ~SPOTS).all()
        assert found.masks.float().mean() < 0.4
        rates = audit("brightness", move_the_spot, model=scores, images=IMAGES[:3]).by_mutation.confirmed_defect_rate
        assert rates.to_dict() == {"brightness": 0, "move_the_spot": 1}

    def test_attacks_are_refused_with_the_reason_and_left_out_by_default(self, audit):
        with pytest.raises(InputError, match=r"no gradient.*do not apply: fgsm, steer"):
            audit("blur", "fgsm", "steer", model=scores)
        with pytest.raises(InputError, match="black box, which gives no gradient"):
            sightjury.sars(scores, IMAGES, LABELS)
        with pytest.warns(SightjuryWarning) as caught:
            run = audit(model=lambda images: images.mean((1, 2, 3)) * 9 - 5, images=IMAGES[:1, :1])
        assert any("left out: fgsm, bim, pgd, cw" in str(each.message) for each in caught)
        assert set(run.pairs.family) == {"pixel", "affine"}

    @pytest.mark.parametrize(
        "options", [{}, {"batch": 4}, {"batch": 1, "channels_last": True}, {"channels_last": True, "in_bytes": True}]
    )
    def test_an_onnx_file_gives_the_modules_answers(self, tmp_path, options):
        found = sightjury.decide(onnx_file(tmp_path / "spots.onnx", **options), IMAGES[:3])
        expected = sightjury.decide(SpotNet(), IMAGES[:3], method="occlusion")
        torch.testing.assert_close(found.confidences, expected.confidences)
        assert overlap(found.masks, expected.masks).min() > 0.9

    def test_the_command_takes_a_function_of_images(self, folder):
        result = command("faithfulness", folder, "--model", "tests.support.spots:scores", "--size", "48x64", "--json")
        found = json.loads(result.stdout)
        assert (found["method"], found["recipe"], found["keep"]) == ("occlusion", "regions", 1)
        assert "64 × 48" in found["model_reading"]["layout"]

    def test_a_file_that_is_no_onnx_model_is_refused(self, tmp_path):
        (tmp_path / "broken.onnx").write_bytes(b"text")
        with pytest.raises(InputError, match=r"broken\.onnx cannot be loaded as an ONNX model"):
            sightjury.decide(tmp_path / "broken.onnx", IMAGES)


@pytest.mark.parametrize(
    ("model", "module", "extra"), [("a.onnx", "onnxruntime", "onnx"), ("some/model", "transformers", "huggingface")]
)
def test_a_missing_extra_names_its_install_command(monkeypatch, model, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "sightjury\[{extra}\]"'):
        sightjury.decide(model, IMAGES)


def test_a_module_in_training_mode_behind_a_function_is_evaluated_and_left_as_it_was():
    model, images = nn.Sequential(tiny(), nn.Dropout()).train(), IMAGES[:2, :, :32, :32]
    before = copy.deepcopy(model)
    found = sightjury.decide(lambda images: model(images), images)
    sightjury.decide(model, images, method=lambda images: images * model(images).sum())
    assert all(layer.training for layer in model.modules())
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(found.confidences, before.eval()(images).softmax(1).amax(1).detach())


def test_a_torchscript_module_is_explained_from_outside():
    with warnings.catch_warnings(action="ignore"):
        found = sightjury.decide(torch.jit.script(SpotNet()), IMAGES[:3])
    assert (found.method, found.labels.tolist()) == ("integrated-gradients", LABELS[:3].tolist())


def test_a_wrapped_librarys_model_gives_the_warning_unless_the_wrapper_normalises():
    inner = timm.create_model("test_resnet")
    with pytest.warns(SightjuryWarning, match="timm's models are trained on normalised ones"):
        sightjury.decide(nn.Sequential(inner, nn.Softmax(1)), IMAGES[:1])
    assert sightjury.decide(nn.Sequential(v2.Normalize([0.5] * 3, [0.5] * 3), inner), IMAGES[:1]).method == "layers"


def test_a_function_that_returns_labels_gives_a_warning():
    with pytest.warns(SightjuryWarning, match="If that is a label"):
        sightjury.decide(lambda images: scores(images).argmax(1).astype(float), IMAGES[:1])


@pytest.mark.parametrize("column", range(3))
def test_multi_hot_labels_give_the_accuracy_of_the_explained_label(audit, column):
    images, labels = IMAGES.clone(), nn.functional.one_hot(LABELS)
    images[:3] = torch.where(SPOTS[1:4, None].flip(-1), IMAGES[1:4].flip(-1), IMAGES[:3])
    labels[:3] += labels[1:4].clone()
    with warnings.catch_warnings(action="ignore"):
        run = audit("blur", model=SpotNet(bias=2.0), images=(images, labels), explain=column)
    assert (list(map(int, run.pairs.true_label)), run.accuracy.value) == (labels[:, column].tolist(), 1)


def test_a_blank_explain_names_no_label_so_one_hot_labels_stay_classes(audit):
    assert audit("blur", images=(IMAGES, nn.functional.one_hot(LABELS)), explain="").accuracy.value == 1


def test_every_function_takes_a_precision_and_leaves_the_model_as_it_is():
    warnings.simplefilter("ignore", sightjury.SightjuryWarning)  # which ones come depends on the processor
    model, images = tiny(), torch.rand(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    full, halved = (sightjury.decide(model, images, precision=each) for each in ("float32", torch.bfloat16))
    assert 0 < (full.confidences - halved.confidences).abs().max() < 0.05
    attacked = [sightjury.sars(model, images, epsilon=0.5, steps=2, precision=each) for each in ("float32", "bfloat16")]
    assert attacked[1].as_json()["settings"]["precision"] == "bfloat16"
    assert not attacked[0].attacks.equals(attacked[1].attacks)
    assert {each.dtype for each in model.parameters()} == {torch.float32}
    with pytest.raises(InputError, match="no precision called 'float16'"):
        sightjury.audit(model, images, precision="float16")
    with pytest.raises(InputError, match="black box, whose precision cannot be set"):
        sightjury.decide(lambda batch: model(batch).detach().numpy(), images, precision="bfloat16")
