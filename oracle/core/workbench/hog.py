"""This module computes histograms of oriented gradients for a whole batch. scikit-image takes one image at a time."""

import numpy as np
from numpy.typing import NDArray

from oracle.core.numeric import Values

CELLS, ORIENTATIONS = 4, 9  # cells along each side; blocks are of 2 x 2 cells
COUNT = (CELLS - 1) ** 2 * 4 * ORIENTATIONS
EPSILON, CLIP = 1e-5, 0.2

_steps = np.arange(-255, 256, dtype=float)
# 8-bit pixels allow only 511 x 511 gradients, so their lengths and bins are looked up in tables.
_LENGTHS = np.hypot(_steps[:, None], _steps).ravel()
_BINS = (np.rad2deg(np.arctan2(_steps[:, None], _steps)) % 180 // (180 / ORIENTATIONS)).astype(np.int8).ravel()


def hog(images: NDArray[np.uint8]) -> Values:
    """uint8 (N, H, W, C) -> (N, 324) features, normalised by L2-Hys. Each pixel uses its strongest channel."""
    count, height, width, channels = images.shape
    pixels = images.astype(np.int32)
    gradients = np.full(images.shape, 255 * 511 + 255, dtype=np.int32)
    gradients[:, 1:-1] += 511 * (pixels[:, 2:] - pixels[:, :-2])
    gradients[:, :, 1:-1] += pixels[:, :, 2:] - pixels[:, :, :-2]
    tall, wide = height // CELLS, width // CELLS
    gradients = gradients[:, : tall * CELLS, : wide * CELLS]
    strongest = gradients[..., 0]
    for channel in range(1, channels):
        other = gradients[..., channel]
        strongest = np.where(_LENGTHS[other] > _LENGTHS[strongest], other, strongest)

    cell = np.arange(tall * CELLS)[:, None] // tall * CELLS + np.arange(wide * CELLS) // wide
    slots = (np.arange(count)[:, None, None] * CELLS**2 + cell) * ORIENTATIONS + _BINS[strongest]
    sums = np.bincount(slots.ravel(), _LENGTHS[strongest].ravel(), count * CELLS**2 * ORIENTATIONS)
    cells = sums.reshape(count, CELLS, CELLS, ORIENTATIONS) / (tall * wide)
    corners = [cells[:, down : down + CELLS - 1, across : across + CELLS - 1] for down in (0, 1) for across in (0, 1)]
    return _unit(np.minimum(_unit(np.concatenate(corners, axis=3)), CLIP)).reshape(count, COUNT)


def title_of(feature: int) -> str:
    """Name a feature by its block, its cell in the block and the middle angle of its bin, as in "H1a 10°"."""
    block, rest = divmod(feature, 4 * ORIENTATIONS)
    cell, orientation = divmod(rest, ORIENTATIONS)
    return f"H{block + 1}{'abcd'[cell]} {(2 * orientation + 1) * 90 // ORIENTATIONS}°"


def _unit(blocks: Values) -> Values:
    return np.asarray(blocks / np.sqrt(np.square(blocks).sum(-1, keepdims=True) + EPSILON**2))
