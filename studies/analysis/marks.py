"""This module holds a region that a rater marked: its grid, and the text that it is stored and exported as."""

import re

import numpy as np
from PIL import Image

from oracle.core.errors import InputError
from oracle.core.imaging.images import Mask

GRID = 64  # cells along each side of the picture, whatever its shape
_RUNS = re.compile(r"[0-9]{1,4}( [0-9]{1,4})*")


def encode_marks(region: Mask) -> str:
    """Write a (GRID, GRID) region row by row, as the lengths of its runs. The first is unmarked, and may be 0."""
    changes = np.flatnonzero(np.diff(region.ravel(), prepend=False))
    return " ".join(map(str, np.diff(changes, prepend=0, append=region.size).tolist()))


def decode_marks(text: str) -> Mask:
    runs = list(map(int, text.split())) if _RUNS.fullmatch(text) else []
    if sum(runs) != GRID**2:
        raise InputError(f"A region is written as the lengths of its runs, which add up to {GRID**2}.")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(GRID, GRID)


def on_the_grid(mask: Mask) -> Mask:
    """Bring an (H, W) mask to the grid. The fullest cells are taken until the area matches, so speckle is not lost."""
    fullness = np.asarray(Image.fromarray(mask.astype(np.float32)).resize((GRID, GRID), Image.Resampling.BOX))
    region = np.zeros(GRID**2, bool)
    region[np.argsort(-fullness, axis=None, kind="stable")[: round(float(mask.mean()) * GRID**2)]] = True
    return region.reshape(GRID, GRID)


def consensus_of(regions: list[Mask]) -> Mask:
    """Return the cells that at least half of one or more regions hold."""
    return np.asarray(2 * np.sum(regions, 0) >= len(regions))
