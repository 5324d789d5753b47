"""This module scales pixel values of any depth to 8 bits. A file's type says little: 12-bit data comes in 16 bits."""

import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number

PixelRange = tuple[float, float]  # the values of black and of white

WHITES = (1, 255, 1023, 4095, 16383, 65535)
NO_DATA = np.float32(-9999)  # maps mark a missing pixel with this or less
OVERSHOOT = 0.2  # resampling takes fractional values a little past black and white
NEARLY_BLACK = 1 / 15  # of white: 12 bits in 16 stay under this, and so do digits from 0 to 16 in 8 bits


@dataclass(frozen=True)
class Span:
    """A span is the lowest and the highest of some pixel values."""

    low: float
    high: float
    is_fractional: bool = False

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Span":
        """Return the span of the values that are finite and no code for missing data, or 0 to 0 if there are none."""
        if values.dtype.kind in "fi" and not (real := np.isfinite(values) & (values > NO_DATA)).all():
            values = values[real]
        if not values.size:
            return cls(0, 0)
        return cls(float(values.min()), float(values.max()), values.dtype.kind == "f" and bool((values % 1).any()))

    def __or__(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high), self.is_fractional or other.is_fractional)

    def usual_range(self) -> PixelRange:
        """Return the smallest usual range that holds the values, or their own span if none does."""
        slack = OVERSHOOT if self.is_fractional else 0
        white = next((white for white in WHITES if self.high <= white * (1 + slack) + (white > 1)), self.high)
        return (
            (0, white)
            if self.low >= -slack / 2 * min(white, self.high)
            else (self.low, max(self.high, self.low + 1e-9))
        )

    def is_faint(self, pixel_range: PixelRange) -> bool:
        """Tell whether the values differ, but use too little of the range to be seen."""
        return 0 < self.high - self.low < NEARLY_BLACK * (pixel_range[1] - pixel_range[0])

    def is_nearly_black(self, pixel_range: PixelRange) -> bool:
        black, white = pixel_range
        return 0 < self.high - black < NEARLY_BLACK * (white - black)


def parse_range(text: str) -> PixelRange | None:
    """Parse `4095`, `0-4095`, `0,4095` or `-1 to 1`. Blank text gives None."""
    parts = re.split(r"\s*(?:[,;:]|\.\.|to|(?<=\d)\s*[-\u2013]|\s)\s*", text.strip(), maxsplit=1)
    if parts == [""]:
        return None
    black, white = (parse_number(part) for part in ["0", *parts][-2:])
    if black is None or white is None or black >= white:
        raise InputError(f"--pixel-range takes the values of black and white, such as 0,4095. {text!r} is not that.")
    return black, white


def in_words(pixel_range: PixelRange) -> str:
    return f"{pixel_range[0]:g} as black and {pixel_range[1]:g} as white"


def eight_bit(values: NDArray[Any], pixel_range: PixelRange) -> NDArray[np.uint8]:
    """Scale values to 0 to 255. Those outside the range are clipped, and NaN becomes black."""
    black, white = pixel_range
    with np.errstate(all="ignore"):
        scaled = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / (white - black))
    return np.asarray(np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255)), dtype=np.uint8)


def low_bytes(image: ImageFile.ImageFile, data: bytes) -> Image.Image | None:
    """Return the low bytes of a 16-bit colour image that is not loaded yet, or None for any other image.

    Pillow keeps only the high bytes of such a file. Reading it with the other byte order gives the rest.
    """
    modes = [tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args for tile in image.tile]
    if not modes or not all(isinstance(mode, str) and re.fullmatch("RGB[AX]?;16[BLN]", mode) for mode in modes):
        return None
    other = Image.open(io.BytesIO(data), formats=[image.format or ""])
    swapped = f"{str(modes[0])[:-1]}{'L' if str(modes[0]).endswith('B') else 'B'}"
    other.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in other.tile
    ]
    other.load()
    return other
