"""This module finds what a Hugging Face image processor does, by showing it test images.

Its settings do not say so reliably: each family of models reads the same keys in its own way.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from oracle.core.errors import InputError
from oracle.core.imaging.images import INTERPOLATIONS, Framing, Pixels, encode_png
from oracle.core.model_spec import LARGEST_SIDE, SMALLEST_SIDE
from oracle.core.numeric import Values
from oracle.engine.models.classifier import Preprocessing

RAMP = 256  # pixels, so that each has a grey level of its own
MOST_DIFFERENCE = 3 / 255  # on average; libraries round a resized image's size in different ways


def measure(processor: Any, channels: int, title: str) -> tuple[Preprocessing, bool]:
    """Return the preprocessing that matches a processor, and whether it then reverses the order of the colours."""

    def process(pixels: Any) -> Values:
        image = Image.fromarray(np.uint8(pixels)).convert("L" if channels == 1 else "RGB")
        return np.asarray(processor(images=image, return_tensors="pt")["pixel_values"][0], dtype=float)

    black, white, red = (process(np.full((RAMP, RAMP, 3), colour)) for colour in (0, 255, (255, 0, 0)))
    if black.ndim != 3 or not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in black.shape[1:]):
        raise InputError(f"The image processor of {title} gives {black.shape}, which is no image of a usable size.")
    low, span = (np.median(each, (1, 2), keepdims=True) for each in (black, white - black))
    is_reversed = channels == 3 and bool(((red - low) / span).mean((1, 2)).argmax() == 2)

    def seen(pixels: Any) -> Values:
        return ((process(pixels) - low) / span)[:: -1 if is_reversed else 1]

    def spread(height: int) -> float:
        """Return the width in pixels to which the whole of an image of this height is scaled, before any crop."""
        row = seen(np.tile(np.arange(RAMP), (height, 1))).mean((0, 1))[2:-2]
        return float(RAMP / 255 / np.polyfit(np.arange(len(row)), row, 1)[0])

    height, width = black.shape[1:]
    outer, resample = max(width, round(spread(RAMP))), Image.Resampling(int(getattr(processor, "resample", 2) or 0))
    kind = resample.name.lower() if resample.name.lower() in INTERPOLATIONS else "bilinear"
    crop = 1.0 if outer == width else width / (outer + 1e-6)
    framing = Framing(height, width, channels, crop, kind, squash=spread(RAMP // 2) < 1.2 * outer)
    scenes = [(encode_png(scene), seen(scene)) for scene in _scenes()]
    differences = {
        each: np.mean([np.abs(each.frame(file).transpose(2, 0, 1) / 255 - own).mean() for file, own in scenes])
        for each in (replace(framing, rounds_down=True), framing)
    }
    framing = min(differences, key=differences.__getitem__)
    if differences[framing] > MOST_DIFFERENCE:
        raise InputError(
            f"The image processor of {title} does more than scale, crop and normalise, so its images cannot be made "
            "here. Pass the model itself to the Python library, with tensors and its mean and std."
        )
    mean, std = (tuple(each.ravel()[:: -1 if is_reversed else 1].round(6).tolist()) for each in (-low / span, 1 / span))
    plain = Preprocessing(framing)
    return plain if {*mean} == {0} and {*std} == {1} else replace(plain, mean=mean, std=std), is_reversed


def _scenes() -> list[Pixels]:
    """Return smooth colour images, in enough widths that some leave an odd margin around a crop."""
    patches = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8))
    return [np.asarray(patches.resize((width, 300), Image.Resampling.BICUBIC)) for width in range(400, 406)]
