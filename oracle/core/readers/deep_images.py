"""This module gives all the deep images of one set, those of more than 8 bits, the same black and white.

Scaling each by its own values would brighten a dark frame until it looked like the others.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from oracle.core.imaging.depth import PixelRange, Span, in_words
from oracle.core.imaging.images import StoredImage, open_image
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.reporting.words import counted


class DeepImages:
    """This class keeps deep images in a temporary file until the range of the whole set is known."""

    def __init__(self, file: IO[bytes], stated: PixelRange | None) -> None:
        self._file, self._stated = file, stated
        self._waiting: list[tuple[str, int, str, Span]] = []
        self._bulk: dict[str, Span] = {}  # without the brightest values, which one hot pixel may set

    def __len__(self) -> int:
        return len(self._waiting)

    def take(self, name: str, data: bytes, image: StoredImage) -> bool:
        """Keep an image if it needs scaling, and return whether it does."""
        if image.deep is None and (not self._stated or self._stated[1] >= 255):
            return False
        self._file.write(data)
        self._waiting.append((name, len(data), image.depth, image.span()))
        if image.deep is not None:
            sample = np.sort(image.deep.ravel()[:: 1 + image.deep.size // 10_000])
            self._bulk[name] = Span.of(sample[: len(sample) - len(sample) // 200])
        return True

    def scaled(self, as_read: AsRead) -> Iterator[tuple[str, StoredImage, PixelRange]]:
        """Yield each image that was kept, with its name and the range to show it at."""
        spans: dict[str, Span] = {}
        for _, _, depth, span in self._waiting:
            spans[depth] = spans.get(depth, span) | span
        ranges = {depth: self._stated or span.usual_range() for depth, span in spans.items()}
        for depth, span in spans.items():
            images = counted(sum(own == depth for _, _, own, _ in self._waiting), f"{depth} image{{s}}")
            as_read.notes.append(
                f"Values from {span.low:g} to {span.high:g}, in {images}, were read with {in_words(ranges[depth])}."
                + ("" if self._stated else " Set another range with --pixel-range.")
            )
        if dark := [
            name for name, _, depth, span in self._waiting if self._bulk.get(name, span).is_faint(ranges[depth])
        ]:
            as_read.warnings.append(nearly_black(listed(dark, 3)))
        self._file.seek(0)
        for name, size, depth, _ in self._waiting:
            yield name, open_image(self._file.read(size)), ranges[depth]


@contextmanager
def deep_images(stated: PixelRange | None) -> Iterator[DeepImages]:
    with tempfile.TemporaryFile() as file:
        yield DeepImages(file, stated)


def nearly_black(which: str) -> str:
    return (
        f"Nearly black or flat as read: {which}. If they are not meant to be, give black and white with --pixel-range."
    )
