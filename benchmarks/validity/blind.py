"""This module tests models that cannot see a mutation, so that any defect is a false alarm."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image
from torch import Tensor, nn

from benchmarks.validity.running import EXPLANATIONS, as_files, rates, run
from oracle.core.imaging.images import Framing, Pixels
from oracle.core.mutations import MUTATIONS, Parameters, ParameterSampler
from oracle.core.runs.settings import RunSettings
from oracle.engine.models.classifier import Classifier, Preprocessing

SIDE, STRIDE, INSET = 224, 32, 144  # a ResNet's cells lie 32 pixels apart
GREY, SLOW_IMAGES = 128, 10


class Standardised(nn.Module):
    """This network takes away each image's mean, and perhaps its deviation, before a classifier sees it."""

    def __init__(self, classifier: Classifier, *, contrast: bool) -> None:
        super().__init__()
        self.classifier, self.contrast = classifier, contrast

    def forward(self, pixels: Tensor) -> Tensor:
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        if self.contrast:
            centred = 0.25 * centred / centred.std((1, 2, 3), keepdim=True).clamp(min=1e-3)
        logits: Tensor = self.classifier(centred + 0.45)
        return logits


def wrapping_around(classifier: Classifier) -> nn.Module:
    """Return a copy whose convolutions wrap around, so that a ResNet cannot see a shift by its stride."""
    network = copy.deepcopy(classifier)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.padding_mode = "circular"
    return network


def measure_blind(classifier: Classifier, photographs: Sequence[bytes]) -> dict[str, Any]:
    """Run each blind model on images that leave its mutation room, so that nothing is clipped or cut off."""
    images = [classifier.framing.frame(data) for data in photographs]
    brightness, contrast = Standardised(classifier, contrast=False), Standardised(classifier, contrast=True)
    cases: dict[str, tuple[nn.Module, list[Pixels], str, tuple[float, float]]] = {
        "brightness": (brightness, [_scaled(each, 185) for each in images], "brightness", (0, 1)),
        # At full strength the factor is 2 or 0.8, which multiples of five take without rounding.
        "contrast": (contrast, [5 * _scaled(each, 25) for each in images], "contrast", (1, 1)),
        "contrast_with_rounding": (contrast, [_scaled(each, 127) for each in images], "contrast", (0, 1)),
        "shift": (wrapping_around(classifier), [_inset(each) for each in images], "translation", (0, 1)),
    }
    results: dict[str, Any] = {}
    with patch.dict(MUTATIONS, translation=replace(MUTATIONS["translation"], draw=_by_one_stride)):
        for name, (network, shown, mutation, strength) in cases.items():
            # This preprocessing changes nothing, but makes the fill the canvas's grey.
            model = Classifier(_Restored(network), Preprocessing(Framing(SIDE, SIDE), (GREY / 255,), (1.0,)))
            for kind, explanation in EXPLANATIONS.items():
                settings = RunSettings((mutation,), explanation=explanation, strength=strength)
                # DeepLIFT has no rule for dividing by the deviation, so the paper's masks take the slow method there.
                is_slow = kind == "paper" and network is contrast
                if is_slow and name != "contrast":
                    continue
                files = as_files(shown[:SLOW_IMAGES] if is_slow else shown)
                pairs = run(
                    model.eval().requires_grad_(False), files, settings, "integrated-gradients" if is_slow else ""
                )
                moved = max(abs(pair.sars.dp) for pair in pairs)
                results.setdefault(name, {})[kind] = rates(pairs, settings.threshold) | {"probability_moved": moved}
    return results


class _Restored(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, centred: Tensor) -> Tensor:
        logits: Tensor = self.network(centred + GREY / 255)
        return logits


def _by_one_stride(sampler: ParameterSampler) -> Parameters:
    return {"right": sampler.pick((-1, 1)) * STRIDE / SIDE, "down": sampler.pick((-1, 0, 1)) * STRIDE / SIDE}


def _scaled(pixels: Pixels, white: int) -> Pixels:
    return np.asarray(np.rint(pixels * (white / 255)), np.uint8)


def _inset(pixels: Pixels) -> Pixels:
    canvas = Image.new("RGB", (SIDE, SIDE), (GREY,) * 3)
    canvas.paste(Image.fromarray(pixels).resize((INSET, INSET)), ((SIDE - INSET) // 2,) * 2)
    return np.asarray(canvas)
