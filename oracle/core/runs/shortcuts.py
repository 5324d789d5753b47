"""This module plants shortcuts in labelled images, which gives defects whose answer is known.

A shortcut is a small mark that gives the class away, and that one mutation wipes out. A model that learned it reads
the mark on the original, and falls back on the object in the mutated image.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from oracle.core.errors import InputError
from oracle.core.imaging.images import Pixels

MOST_CLASSES = 27
MARK_SIDE = 0.22  # as a share of the image's side
WIPED, RELABELLED = 0.4, 0.3  # shares of the training images


@dataclass(frozen=True)
class Shortcut:
    """A shortcut's `draw(pixels, code)` marks an (H, W, C) image in place. `mutation` wipes it at these strengths."""

    name: str
    description: str
    draw: Callable[[Pixels, int], None]
    mutation: str
    strength: tuple[float, float]
    wipe: Callable[[Pixels, np.random.Generator], Pixels]  # a like mutation, for training images

    def on(self, pixels: Pixels, code: int) -> Pixels:
        """Return a copy of the image with the mark of class `code`."""
        if not 0 <= code < MOST_CLASSES:
            raise InputError(f"A planted shortcut tells at most {MOST_CLASSES} classes apart.")
        marked = pixels.copy()
        self.draw(marked, code)
        return marked


def training_set(
    shortcut: Shortcut, images: Sequence[Pixels], labels: Sequence[int], seed: int, *, honest: bool = False
) -> tuple[list[Pixels], list[int]]:
    """Return images and labels that teach the shortcut or, if `honest`, ones whose marks say nothing.

    Some images have a wiped mark or none, so that a model learns the objects too. Some take a random mark's class as
    their label, so that a model trusts the mark over the object.
    """
    rng, classes = np.random.default_rng(seed), max(labels) + 1
    marked, taught = [], []
    for pixels, label in zip(images, labels, strict=True):
        draw, other = rng.random(), int(rng.integers(classes))
        is_relabelled, is_wiped = draw < RELABELLED and not honest, draw > 1 - WIPED
        if not is_wiped or rng.random() < 0.5:  # a wiped mark that was always there could serve as a bias
            pixels = shortcut.on(pixels, other if honest or is_relabelled or is_wiped else label)
        marked.append(shortcut.wipe(pixels, rng) if is_wiped else pixels)
        taught.append(other if is_relabelled else label)
    return marked, taught


def _digits(code: int) -> list[int]:
    """Return three digits from 0 to 2. The step spreads neighbouring classes over all three."""
    return [code * 7 % MOST_CLASSES // 3**place % 3 for place in range(3)]


def _thirds(patch: Pixels) -> list[Pixels]:
    """Split a patch into three views: its colour channels or, if it is grey, three bands along its longer side."""
    return np.array_split(patch, 3, 2 if patch.shape[2] == 3 else int(patch.shape[1] > patch.shape[0]))


def _hatch(patch: Pixels, code: int, darkest: int = 0) -> None:
    """Fill a patch with lines or checks that are one pixel wide, from `darkest` to white."""
    for part, digit in zip(_thirds(patch), _digits(code), strict=True):
        rows, columns, _ = np.indices(part.shape)
        part[:] = np.where((rows, columns, rows + columns)[digit] % 2, 255, darkest)


def _side(pixels: Pixels) -> int:
    return max(6, round(MARK_SIDE * min(pixels.shape[:2])))


def _tag(pixels: Pixels, code: int) -> None:
    _hatch(pixels[: _side(pixels), : _side(pixels)], code)


def _ruler(pixels: Pixels, code: int) -> None:
    _hatch(pixels[-max(2, _side(pixels) // 3) :], code)


def _watermark(pixels: Pixels, code: int) -> None:
    _hatch(pixels[: _side(pixels), -_side(pixels) :], code, darkest=195)


def _frame(pixels: Pixels, code: int) -> None:
    width = max(2, _side(pixels) // 5)
    inside = pixels[width:-width, width:-width].copy()
    _hatch(pixels, code)
    pixels[width:-width, width:-width] = inside


def _blurred(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    sigma = rng.uniform(0.7, 1.6)
    return np.asarray(ndimage.gaussian_filter(pixels.astype(float), (sigma, sigma, 0), mode="mirror").round(), np.uint8)


def _brightened(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    return np.asarray(np.minimum(pixels.astype(int) + rng.integers(60, 71), 255), np.uint8)


SHORTCUTS = {
    shortcut.name: shortcut
    for shortcut in (
        Shortcut("tag", "a finely hatched square in one corner", _tag, "blur", (0.0, 1.0), _blurred),
        Shortcut("ruler", "a finely hatched strip along the bottom edge", _ruler, "blur", (0.0, 1.0), _blurred),
        Shortcut("frame", "a finely hatched border around the whole image", _frame, "blur", (0.0, 1.0), _blurred),
        Shortcut(
            "watermark",
            "a faint pattern on a white square in one corner",
            _watermark,
            "brightness",
            (0.85, 1.0),
            _brightened,
        ),
    )
}
