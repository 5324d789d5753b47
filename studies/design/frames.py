"""This module moves a mask between the frames of models that crop and scale one image differently."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from oracle.core.imaging.images import Box, Mask

WHOLE = (0.0, 0.0, 1.0, 1.0)


def box_within(outer: Box, inner: Box) -> Box:
    """Return where `inner` lies, in shares of the sides of `outer`. It may reach past them."""
    left, top, right, bottom = (
        np.subtract(inner, outer[:2] * 2) / np.tile(np.subtract(outer[2:], outer[:2]), 2)
    ).tolist()
    return left, top, right, bottom


def reframed(mask: Mask, box: Sequence[float], shape: Sequence[int]) -> Mask:
    """Cut a box, given in shares of the sides, out of an (H, W) mask, and scale it to `shape`. The outside is empty."""
    if tuple(box) == WHOLE and tuple(shape) == mask.shape:
        return mask
    extent = np.multiply(box, np.tile(mask.shape[::-1], 2)).tolist()
    return np.asarray(Image.fromarray(mask).transform((shape[1], shape[0]), Image.Transform.EXTENT, extent))
