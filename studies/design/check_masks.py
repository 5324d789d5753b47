"""This module derives the masks of hidden checks and practice from a real mask, in that mask's own style.

A straight edge, or a smooth shape among speckle, would tell a rater that the trial is a check.
"""

import numpy as np
from scipy import ndimage

from oracle.core.imaging.images import Mask
from oracle.core.numeric import Values

LEAST_AREA = 0.04  # the least share of the image that a check must show to be fair
GAP = 0.1  # the distance between two disjoint regions, as a share of the side
MOST_REGIONS = 8  # a mask with more is speckle
NESTED_SHARE = 0.15  # of the outer decision
TELLING_AREA = 0.5
WORKING_SIDE = 64  # smooth fields are made at about this size, since checks are drawn on request


def blobs(shape: tuple[int, ...], area: float, rng: np.random.Generator) -> Mask:
    """Return a few random, rounded regions that cover this share of an (H, W) image."""
    return _highest(_waves(shape, rng), area)


def visible(mask: Mask, rng: np.random.Generator) -> Mask:
    """Return the mask or, if it is too small to be seen, a larger one in its style."""
    if mask.mean() < LEAST_AREA and _is_speckle(mask):
        mask = _thickened(mask, 2 * LEAST_AREA, rng)
    return mask if mask.mean() >= LEAST_AREA else blobs(mask.shape, 0.2, rng)


def disjoint_regions(mask: Mask, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """Return two regions in the mask's style, each of LEAST_AREA or more, with a gap between them.

    Where it leaves room, the first is the mask itself.
    """
    mask = visible(mask, rng)
    if _is_speckle(mask):
        slope = _slope(mask, rng)
        first, second = (_highest(side * slope, 0.4) for side in (1, -1))
        second &= _room_around(first) > 0
        dense = _thickened(mask, 0.15, rng)
        pair = first & dense, second & dense[::-1, ::-1]
    else:
        pair = mask, _beside(mask, rng)
    if min(region.mean() for region in pair) >= LEAST_AREA:
        return pair
    first = _highest(_slope(mask, rng), 0.2)
    return first, _beside(first, rng)


def nested_regions(mask: Mask, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """Return the mask, and one compact part of it that leaves most of it out."""
    depth = ndimage.gaussian_filter(mask.astype(float), min(mask.shape) / 16) + 0.05 * _waves(mask.shape, rng)
    centre = np.array(np.unravel_index(np.where(mask, depth, -np.inf).argmax(), mask.shape))
    distance = np.hypot(*(np.indices(mask.shape) - centre[:, None, None])) / min(mask.shape)
    nearness = 0.02 * _waves(mask.shape, rng) - distance
    return mask, _highest(np.where(mask, nearness, -9), NESTED_SHARE * float(mask.mean())) & mask


def redrawn(mask: Mask, rng: np.random.Generator) -> Mask:
    """Return the mask with an outline that wanders a little, as it does between two consistent decisions."""
    reach = 0.004 if _is_speckle(mask) else 0.012
    moved = [at + reach * min(mask.shape) * _waves(mask.shape, rng) for at in np.indices(mask.shape)]
    warped: Mask = ndimage.map_coordinates(mask, moved, order=0, mode="nearest")
    return warped


def telling(mask: Mask, rng: np.random.Generator) -> Mask:
    """Return the mask joined to a large rounded region in the middle, which leaves little of any object out."""
    middle = _highest(0.03 * _waves(mask.shape, rng) - _distance_from((0.5, 0.5), mask.shape), TELLING_AREA)
    return mask | middle


def scrap(mask: Mask, rng: np.random.Generator) -> Mask:
    """Return a small rounded region in the corner that lies furthest from the mask's centre."""
    centre = np.argwhere(mask).mean(0) / mask.shape if mask.any() else rng.random(2)
    nearness = -_distance_from(tuple(np.where(centre < 0.5, 0.95, 0.05)), mask.shape)
    return _highest(0.015 * _waves(mask.shape, rng) + nearness, LEAST_AREA)


def _distance_from(point: tuple[float, ...], shape: tuple[int, ...]) -> Values:
    """Return each pixel's distance from a point. Both are in shares of the sides."""
    down, across = (np.indices(shape) + 0.5) / np.array(shape)[:, None, None]
    return np.asarray(np.hypot(down - point[0], across - point[1]))


def _is_speckle(mask: Mask) -> bool:
    return bool(ndimage.label(mask, np.ones((3, 3)))[1] > MOST_REGIONS)


def _thickened(speckle: Mask, area: float, rng: np.random.Generator) -> Mask:
    """Add shifted copies of the speckle to itself, until it covers the area or has been doubled a few times."""
    for _ in range(6):
        if speckle.mean() < area:
            speckle = speckle | np.roll(speckle, rng.integers(speckle.shape).tolist(), (0, 1))
    return speckle


def _beside(mask: Mask, rng: np.random.Generator) -> Mask:
    """Return a rounded region, of like size where there is room, that keeps its distance from the mask."""
    room = _room_around(mask)
    area = min(max(float(mask.mean()), 2 * LEAST_AREA), 0.65 * float((room > 0).mean()))
    return _highest(np.tanh(room / 0.2) * (3 + _waves(mask.shape, rng)).clip(min=0.1), area) & (room > 0)


def _room_around(mask: Mask) -> Values:
    """Return how far each pixel lies beyond the gap around the mask, as a share of the side."""
    side = min(mask.shape)
    room: Values = (ndimage.distance_transform_edt(~mask) - max(GAP * side, 1.5)) / side
    return room


def _slope(mask: Mask, rng: np.random.Generator) -> Values:
    """Return a wavy field that rises toward the side of the image where the mask mostly lies."""
    down, across = np.indices(mask.shape) / np.array(mask.shape)[:, None, None] - 0.5
    angle = np.arctan2(down[mask].mean(), across[mask].mean())
    slope: Values = down * np.sin(angle) + across * np.cos(angle) + 0.05 * _waves(mask.shape, rng)
    return slope


def _waves(shape: tuple[int, ...], rng: np.random.Generator) -> Values:
    """Return smooth (H, W) noise with a mean of 0 and a deviation of 1."""
    small = [max(2, round(side * min(1, WORKING_SIDE / min(shape)))) for side in shape]
    noise = ndimage.gaussian_filter(rng.random(small), min(small) / 14, mode="wrap")
    waves: Values = ndimage.zoom((noise - noise.mean()) / noise.std(), np.divide(shape, small), order=1)
    return waves


def _highest(field: Values, area: float) -> Mask:
    highest: Mask = field >= np.quantile(field, 1 - area)
    return highest
