"""This module draws the pictures of a trial."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from oracle.core.imaging.images import Mask, Pixels, decode_mask, decode_pixels
from oracle.core.imaging.overlays import decision_only, enlarged
from studies.design.checks import Kind
from studies.design.spec import Design

LEAST_AREA = 0.04  # the least share of the image that a check must show to be fair
GAP = 0.16  # the distance between two disjoint regions, as a share of the side


@dataclass(frozen=True)
class Material:
    """This class fetches a pair's PNG files by name and decodes them.

    A pair that was made elsewhere may have finished pictures of its decisions in place of masks.
    """

    read: Callable[[str], bytes | None]
    _decoded: dict[bool, Pixels] = field(default_factory=dict)

    def image(self, name: str) -> Pixels | None:
        return decode_pixels(data) if (data := self.read(name)) else None

    def mask(self, *names: str) -> Mask | None:
        return next((decode_mask(data) for name in names if (data := self.read(name))), None)

    def photograph(self, *, mutated: bool) -> Pixels:
        if mutated not in self._decoded:
            self._decoded[mutated] = decode_pixels(self.read("mutated_image" if mutated else "image") or b"")
        return self._decoded[mutated]


def draw(design: Design, kind: Kind, pair: Material, *, mutated: bool, stranger: Material | None, seed: int) -> Pixels:
    """Draw one of the two pictures that a trial compares.

    `stranger` is a pair that shows another object, for a disjoint check. Without one, noise is shown.
    """
    rng = np.random.default_rng(seed)
    if design.question.shows_decisions:
        if kind in (Kind.PAIR, Kind.REPEAT):
            return _decision(pair, mutated=mutated, on_original=design.task.drawn_on == "original")
        return _synthetic_decision(kind, pair, mutated, recoloured=design.task.drawn_on == "mutated", rng=rng)
    if kind in (Kind.PAIR, Kind.REPEAT) or not mutated:
        return enlarged(pair.photograph(mutated=mutated))
    original = pair.photograph(mutated=False)
    if kind == Kind.DISJOINT:
        return enlarged(stranger.photograph(mutated=False) if stranger else _noise(original, rng))
    if kind == Kind.OBVIOUS:
        patch = _blobs(original.shape[:2], 0.2, rng)
        return enlarged(np.where(patch[..., None], _noise(original, rng), original))
    return enlarged(_paler(original) if kind == Kind.ALIKE else original)


def disjoint_regions(mask: Mask, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """Return two regions of like size and texture that lie far apart.

    They are the mask's fullest half and its reflection through the centre. Random blobs replace a mask that is too
    small.
    """
    down, across = (np.indices(mask.shape) + 0.5) / np.array(mask.shape)[:, None, None] - 0.5
    halves = [side * axis > GAP / 2 for axis in (across, down) for side in (1, -1)]
    region: Mask = max((mask & half for half in halves), key=np.count_nonzero)
    if region.mean() < LEAST_AREA:
        blobs = _blobs(mask.shape, 0.3, rng)
        region = max((blobs & half for half in halves), key=np.count_nonzero)
    return region, region[::-1, ::-1]


def _decision(pair: Material, *, mutated: bool, on_original: bool) -> Pixels:
    own_frame = () if on_original else ("drawn_mask",)
    mask = pair.mask(*own_frame, "mutated_mask") if mutated else pair.mask("mask")
    if mask is None:
        return enlarged(decode_pixels(pair.read("mutated_decision" if mutated else "decision") or b""))
    return decision_only(pair.photograph(mutated=mutated and not on_original), mask)


def _synthetic_decision(
    kind: Kind, pair: Material, second: bool, *, recoloured: bool, rng: np.random.Generator
) -> Pixels:
    """Draw a decision for a check or for practice. It uses the original alone, so it reveals nothing of the pair."""
    original, mask = pair.photograph(mutated=False), pair.mask("mask")
    if kind != Kind.DISJOINT and (decision := pair.image("decision")) is not None and mask is None:
        return enlarged(_paler(decision) if kind == Kind.ALIKE and second else decision)
    if mask is None or mask.mean() < LEAST_AREA:
        mask = _blobs(original.shape[:2], 0.2, rng)
    if kind == Kind.DISJOINT:
        mask = disjoint_regions(mask, rng)[second]
    elif kind == Kind.ALIKE and second:
        mask = ndimage.binary_dilation(mask, iterations=max(1, min(mask.shape) // 100))
        original = _paler(original) if recoloured else original
    return decision_only(original, mask)


def _blobs(shape: tuple[int, ...], area: float, rng: np.random.Generator) -> Mask:
    noise = ndimage.gaussian_filter(rng.random(shape), min(shape) / 10, mode="wrap")
    blobs: Mask = noise >= np.quantile(noise, 1 - area)
    return blobs


def _noise(like: Pixels, rng: np.random.Generator) -> Pixels:
    return rng.integers(256, size=like.shape, dtype=np.uint8)


def _paler(pixels: Pixels) -> Pixels:
    return np.asarray(pixels * 0.8 + 51, dtype=np.uint8)
