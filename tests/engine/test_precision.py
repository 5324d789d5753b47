"""Computing in bfloat16, and redoing an image whose evidence fails to add up through rounding."""

from dataclasses import replace
from pathlib import Path

import pytest
import timm
import torch
from torch import nn

from oracle.core.explanation import DEFAULT_EXPLANATION, METHODS, Explanation
from oracle.engine import IncompleteAttributionError, deeplift
from oracle.engine.attribution.diagnosis import operations_without_rule
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.precision import is_native, slowness_of
from oracle.engine.tensors import to_tensor
from tests.support.files import picture
from tests.support.networks import SMALL, classifier, settled

pytestmark = pytest.mark.usefixtures("one_thread")
IMAGES = to_tensor([picture(seed, 32) for seed in range(4)], torch.device("cpu"))


def resnet():
    return settled(timm.create_model(SMALL, num_classes=4, output_stride=8))


def transformer():
    return timm.models.VisionTransformer(32, 4, num_classes=4, embed_dim=32, depth=3, num_heads=2)


@pytest.mark.slow
@pytest.mark.parametrize(("build", "method"), [*((resnet, name) for name in METHODS), (transformer, "layers")])
def test_bfloat16_gives_nearly_the_maps_of_32_bits(build, method):
    torch.manual_seed(0)
    model, explanation = classifier(build()), replace(DEFAULT_EXPLANATION, method=method)
    images = IMAGES if method == "deeplift" else IMAGES[:1]  # it redoes those whose logit hardly leaves the reference's
    exact = Explainer(model, explanation).attribute(images)
    model.precision = "bfloat16"
    explainer = Explainer(model, explanation)
    found = explainer.attribute(images)
    assert (explainer.method, explainer.note, found.logits.dtype) == (method, "", torch.float32)
    assert 0 < (found.logits - exact.logits).abs().max() < 0.05 * exact.logits.abs().max()
    assert torch.cosine_similarity(found.maps.float().flatten(), exact.maps.flatten(), 0) > 0.9


def test_rounding_to_bfloat16_does_not_pass_for_an_operation_without_a_rule():
    norm = nn.BatchNorm2d(3)
    nn.init.constant_(norm.bias, 50)
    layers = nn.Conv2d(3, 3, 3), norm, nn.GroupNorm(1, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    model = classifier(nn.Sequential(*layers))
    model.precision = "bfloat16"
    assert operations_without_rule(model, IMAGES[:1]) == ["group_norm"]


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="Only Linux lists the processor's instructions.")
def test_bfloat16_is_native_where_the_system_lists_its_instructions():
    listed = {"avx512_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split())
    assert is_native(torch.bfloat16, torch.device("cpu")) == bool(listed)


@pytest.mark.parametrize("has_instructions", [False, True])
def test_a_processor_on_which_onednn_imitates_bfloat16_gets_a_warning(monkeypatch, has_instructions):
    monkeypatch.setattr("platform.machine", lambda: "AMD64")
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_instructions)
    assert ("float32 is faster" in slowness_of("bfloat16", torch.device("cpu"))) != has_instructions


def test_close_logits_do_not_tie_in_bfloat16():
    head = nn.Linear(3, 2)
    nn.init.zeros_(head.weight)
    head.bias.data = torch.tensor([10.0, 10.01])
    model = classifier(nn.Sequential(nn.Conv2d(3, 3, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head))
    model.precision = "bfloat16"
    assert Explainer(model, Explanation()).predict(IMAGES[:1]).argmax() == 1


class Cancelling(nn.Module):
    """For a white image this adds and removes a number so large that 32 bits lose the logits' third digit."""

    def __init__(self, curve=lambda values: values):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = nn.Conv2d(3, 4, 3, 2, 1), nn.Conv2d(4, 4, 3, 2, 1)
        self.curve = curve

    def forward(self, inputs):
        is_white = (inputs.detach().amin((1, 2, 3)) > 1.9)[:, None]
        scores = self.second(self.first(inputs).relu()).relu().mean((2, 3))
        large = 3e5 * is_white
        return torch.where(is_white, self.curve(scores), scores) + large - large


WITH_WHITE = torch.cat([IMAGES[:1], 1 - 0.01 * IMAGES[1:2], IMAGES[2:]])


@pytest.mark.parametrize("explanation", [DEFAULT_EXPLANATION, Explanation()], ids=["layers", "deeplift"])
def test_one_image_that_misses_by_rounding_is_redone_in_64_bits(explanation):
    model, passes = classifier(Cancelling()), []
    model.register_forward_pre_hook(lambda layer, inputs: passes.append((len(inputs[0]), inputs[0].dtype)))
    explainer = Explainer(model, explanation)
    found = explainer.attribute(WITH_WHITE)
    exact = Explainer(classifier(Cancelling()).double(), explanation).attribute(WITH_WHITE.double())
    torch.testing.assert_close(found.maps, exact.maps.float(), rtol=1e-3, atol=1e-4)
    passes.clear()
    explainer.attribute(WITH_WHITE)
    assert (passes.count((4, torch.float32)), passes.count((1, torch.float64))) == (1, 1)


def test_the_deeplift_function_redoes_such_an_image_too():
    model, inputs, targets = Cancelling().eval(), 4 * WITH_WHITE - 2, torch.zeros(4, dtype=torch.long)
    maps = deeplift(model, inputs, reference := torch.zeros(1, 3, 32, 32), targets)
    change = model.double()(inputs.double())[:, 0] - model(reference.double())[0, 0]
    torch.testing.assert_close(maps.sum((1, 2, 3)), change.float(), rtol=1e-3, atol=1e-5)


def test_a_miss_that_is_no_rounding_still_stops():
    explainer = Explainer(classifier(Cancelling(lambda values: 2 * values + 1)), DEFAULT_EXPLANATION)
    with pytest.raises(IncompleteAttributionError, match="the change in the logit by"):
        explainer.attribute(WITH_WHITE)
