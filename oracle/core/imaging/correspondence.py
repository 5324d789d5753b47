"""This module finds where a user's function moves each pixel, so that masks can be compared in one frame.

It works like a structured-light scanner: the function is shown stripes that spell out each pixel's row and column.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from oracle.core.imaging.images import Mask, Pixels
from oracle.core.numeric import Codes

Transform = Callable[[Mask], NDArray[np.floating]]  # from a black and white (H, W) pattern to (H, W, C) values
LEAST_CONTRAST = 0.3  # of the usual one between white and black; a pixel with less shows the function's fill
WIDEST_GAP = 4  # in pixels; a function that shrinks the image leaves such gaps between the pixels that it keeps
BLOCKS, LEAST_KEPT = 8, 0.995


@dataclass(frozen=True)
class Correspondence:
    """A correspondence gives each (H, W) pixel its flat position in the other image, or -1 where that lacks it."""

    in_original: Codes  # for each pixel of the mutated image
    in_mutated: Codes  # for each pixel of the original

    @classmethod
    def of(cls, transform: Transform, shape: tuple[int, int], *, goes_back: bool = False) -> Self | None:
        """Scan a mutation, or a function that `goes_back` from its frame. Return None if it moves no pixel."""
        found = _scan(transform, shape)
        if found is None:
            return None
        return cls(_inverted(found), found) if goes_back else cls(found, _inverted(found))

    def forward(self, mask: Mask) -> Mask:
        return mask.ravel()[self.in_original] & (self.in_original >= 0)

    def shared_masks(self, mask: Mask, mutated_mask: Mask) -> tuple[Mask, Mask, Mask]:
        """Cut both masks to what both images show. The mutated one comes in the original's frame and in its own."""
        visible = self.in_mutated >= 0
        return mask & visible, mutated_mask.ravel()[self.in_mutated] & visible, mutated_mask & (self.in_original >= 0)

    def alignments(self, original: Pixels, mutated: Pixels) -> tuple[float, float]:
        """Return how well the images line up where they overlap: as they stand, and with the original moved."""
        shown = ndimage.binary_erosion(self.in_original >= 0, iterations=2)
        moved = original.reshape(-1, original.shape[2])[self.in_original]
        return alignment(original, mutated, shown), alignment(moved, mutated, shown)


def alignment(one: Pixels, other: Pixels, where: Mask | None = None) -> float:
    """Return the cosine between two (H, W, C) images' gradients: 1 where their edges lie alike, and 0 by chance.

    Its sign is dropped, so a negative lines up with its image. A flat image gives 0.
    """

    def edges(pixels: Pixels) -> NDArray[np.floating]:
        slopes = np.array(np.gradient(ndimage.gaussian_filter(pixels.mean(2), max(1, min(pixels.shape[:2]) / 150))))
        return slopes.ravel() if where is None else slopes[:, where].ravel()

    first, second = edges(one), edges(other)
    return abs(float((first * second).sum())) / max(float(np.sqrt((first**2).sum() * (second**2).sum())), 1e-9)


def _scan(transform: Transform, shape: tuple[int, int]) -> Codes | None:
    """Return the flat position in the transform's input that each pixel of its output shows, or -1."""
    black, white = (transform(np.full(shape, is_white)) for is_white in (False, True))
    contrast = ((white - black) ** 2).sum(2)
    visible = contrast > LEAST_CONTRAST**2 * np.percentile(contrast, 98)

    def seen(pattern: Mask) -> Mask:
        is_white: Mask = ((transform(pattern) - black) * (white - black)).sum(2) > contrast / 2
        return is_white

    rows, columns = np.indices(shape)
    blocks = np.random.default_rng(0).random((BLOCKS, BLOCKS))[rows * BLOCKS // shape[0], columns * BLOCKS // shape[1]]
    if not visible.any() or (seen(blocks > 0.5) == (blocks > 0.5))[visible].mean() > LEAST_KEPT:
        return None

    def coordinates(axis: Codes, size: int) -> Codes:
        # In a Gray code, a stripe that is misread at its edge moves the result by one pixel and no more.
        code, found = axis ^ (axis >> 1), np.zeros(shape, np.intp)
        for bit in reversed(range((size - 1).bit_length())):
            found = found << 1 | (seen(code >> bit & 1 == 1) ^ (found & 1))
        return found.clip(0, size - 1)

    return np.where(visible, coordinates(rows, shape[0]) * shape[1] + coordinates(columns, shape[1]), -1)


def _inverted(sources: Codes) -> Codes:
    targets = np.full(sources.size, -1, np.intp)
    targets[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
    targets = targets.reshape(sources.shape)  # type: ignore[assignment]
    distance, nearest = ndimage.distance_transform_edt(targets < 0, return_indices=True)
    near = distance <= WIDEST_GAP
    inside = near if near.all() else (targets >= 0) | (ndimage.distance_transform_edt(near) > WIDEST_GAP)
    return np.where(inside, targets[tuple(nearest)], -1)
