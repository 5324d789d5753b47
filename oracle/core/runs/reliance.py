"""This module confirms a hidden defect, by asking the model whether its reliance really moved.

The original's decision has the *old* regions, and the mutated image's has the *new* ones. Hiding each in both images
gives four hidden images.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import sqrt
from statistics import fmean, median
from typing import Any, Self

import numpy as np
from scipy import ndimage
from scipy.special import stdtrit

from oracle.core.imaging.images import Mask, Pixels, decode_mask, encode_png

HIDDEN_VIEWS = {
    "original-without-old": "The original without its own regions",
    "original-without-new": "The original without the mutated image's regions",
    "mutated-without-old": "The mutated image without the original's regions",
    "mutated-without-new": "The mutated image without its own regions",
}
FILL_SIGMA = 0.12  # as a share of the image's side
CONTROL_IMAGES = 12
FALSE_ALARMS, LEAST_SHARE = 0.01, 0.25
Affine = tuple[float, ...]  # two rows of three, which take a pixel's (x, y, 1) in the mutated image to the original


@dataclass(frozen=True)
class MovedRegions:
    """These are the old and the new regions in the mutated image's frame, as PNGs in base 64.

    They stand in for a matrix, because a user's own mutation may move pixels in any way.
    """

    old: str
    new: str

    @classmethod
    def of(cls, old: Mask, new: Mask) -> Self:
        return cls(*(b64encode(encode_png(region)).decode() for region in (old, new)))

    def masks(self) -> list[Mask]:
        return [decode_mask(b64decode(region)) for region in (self.old, self.new)]


Moved = Affine | MovedRegions


@dataclass(frozen=True)
class Answer:
    """An answer is what the model says about one hidden image.

    A label's *lead* is its log-odds above those of a guess. The loss is a share of it, because a mutation often scales
    all of a model's confidence down without moving its reliance.
    """

    name: str  # the class that it now predicts
    probability: float  # of the pair's own label
    loss: float  # the share of the label's lead on the whole image that is gone, from 0 to 1


@dataclass(frozen=True)
class Reliance:
    """A reliance holds the model's answers on a pair's four hidden images, in the order of HIDDEN_VIEWS."""

    answers: tuple[Answer, ...]
    movement: Moved | None = None  # for a mutation that moves pixels

    @property
    def shift(self) -> float:
        """Return how much more the old regions matter in the original, plus the new ones in the mutated image.

        It is 0 if the model treats both images alike, and 2 if its reliance moved entirely.
        """
        old_before, new_before, old_after, new_after = (answer.loss for answer in self.answers)
        return round(old_before - old_after + new_after - new_before, 4)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Read what `as_json` wrote. Anything else raises ValueError, KeyError or TypeError."""
        answers = [
            Answer(str(each["name"]), float(each["probability"]), float(each["loss"])) for each in stored["answers"]
        ]
        regions = MovedRegions(**stored["movement"]) if isinstance(stored["movement"], dict) else None
        movement = () if regions else tuple(map(float, stored["movement"] or ()))
        numbers = [*movement, *(answer.probability + answer.loss for answer in answers)]
        if len(answers) != len(HIDDEN_VIEWS) or len(movement) not in (0, 6) or not np.isfinite(numbers).all():
            raise ValueError("a reliance has four answers and at most one matrix, all finite")
        return cls(tuple(answers), regions or movement or None)


@dataclass(frozen=True)
class Cutoff:
    """A cutoff is the shift that confirms a defect. Hiding affects models differently, so each run has its own."""

    value: float
    images: int  # in the control
    noise: float  # the shift that noise alone exceeds once in a hundred times
    weight: float  # the median loss when an image's whole decision is hidden

    @classmethod
    def from_json(cls, stored: Any) -> Self | None:
        """Read what `asdict` made of a cutoff. A run that has none stores a blank."""
        if not stored:
            return None
        return cls(float(stored["value"]), int(stored["images"]), float(stored["noise"]), float(stored["weight"]))

    @classmethod
    def of(cls, controls: Sequence[Reliance]) -> Self:
        """Set the cutoff from one or more control pairs: an image, and the same with noise of one grey level.

        Their old regions are the image's decision, and their new regions are all the rest. A defect's shift has to
        stand out from theirs, and to be large enough to matter.
        """
        noise = float(stdtrit(len(controls), 1 - FALSE_ALARMS)) * sqrt(fmean(each.shift**2 for each in controls))
        weight = median(each.answers[0].loss for each in controls)
        return cls(max(noise, LEAST_SHARE * weight), len(controls), noise, weight)


def own_regions(old: Mask, new: Mask) -> tuple[Mask, Mask]:
    """Split two decisions into regions that do not overlap.

    What they share goes to the smaller, so that a decision that lies inside the other still has regions to hide.
    """
    return (old, new & ~old) if old.sum() < new.sum() else (old & ~new, new)


def hidden_images(images: Sequence[Pixels], masks: Sequence[Mask], movement: Moved | None = None) -> list[Pixels]:
    """Return the four hidden images of an original and its mutation. Both masks are in the original's frame."""
    regions = own_regions(*masks)
    if isinstance(movement, MovedRegions):
        moved = movement.masks()
    else:
        moved = [_moved(region, movement) if movement else region for region in regions]
    return [hidden(image, region) for image, both in zip(images, (regions, moved), strict=True) for region in both]


def hidden(pixels: Pixels, region: Mask) -> Pixels:
    """Fill an (H, W, C) image's region with a wide blur of what surrounds it.

    A blur of the region itself would leave its colour and outline. A fixed colour would not follow a change in
    brightness, and so would tell two images apart for a model that cannot.
    """
    if not region.any():
        return pixels
    shown = np.ones_like(region) if region.all() else ~region
    sigma, planes = FILL_SIGMA * min(region.shape), np.concatenate([pixels * shown[..., None], shown[..., None]], 2)
    down, across = (np.exp(-0.5 * (np.subtract.outer(*[np.arange(side)] * 2) / sigma) ** 2) for side in region.shape)
    spread = (down @ planes.transpose(2, 0, 1) @ across).transpose(1, 2, 0)
    fill = spread[..., :-1] / np.maximum(spread[..., -1:], 1e-300)
    return np.where(region[..., None], np.rint(fill).astype(np.uint8), pixels)


def _moved(region: Mask, movement: Affine) -> Mask:
    (xx, xy, x), (yx, yy, y) = movement[:3], movement[3:]
    moved: Mask = (
        ndimage.affine_transform(region.astype(np.float32), [[yy, yx, y], [xy, xx, x]], order=1, mode="grid-constant")
        > 0.5
    )
    return moved
