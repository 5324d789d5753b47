"""This module draws the pictures of a trial."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageFilter

from oracle.core.imaging.images import Mask, Pixels, decode_mask, decode_pixels
from oracle.core.imaging.overlays import decision_only, enlarged
from studies.analysis.marks import GRID, decode_marks
from studies.design.check_masks import blobs, disjoint_regions, nested_regions, redrawn, scrap, telling, visible
from studies.design.checks import ANSWERED_NO, REAL, Kind

if TYPE_CHECKING:
    from studies.design.settings import Task
    from studies.design.spec import Design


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


@dataclass(frozen=True)
class Stimulus:
    """A stimulus is all that one trial's pictures are drawn from."""

    kind: Kind
    pair: Material
    seed: int
    stranger: Callable[[], Material | None] = lambda: None  # finds a pair that shows another object
    expected: str = ""


# A drawing gives one of a trial's pictures: the second, such as the mutated one, or else the first.
Drawing = Callable[["Task", Stimulus, bool], Pixels]


def draw(
    design: "Design", kind: Kind, pair: Material, *, mutated: bool, stranger: Material | None, seed: int
) -> Pixels:
    """Draw one of the two pictures that a trial compares.

    `stranger` is a pair that shows another object, for a disjoint check. Without one, noise is shown.
    """
    return design.question.draw(design.task, Stimulus(kind, pair, seed, lambda: stranger), mutated)


def draw_image(task: "Task", stimulus: Stimulus, second: bool) -> Pixels:
    kind, pair, rng = stimulus.kind, stimulus.pair, np.random.default_rng(stimulus.seed)
    if kind in REAL or not second:
        return enlarged(pair.photograph(mutated=second))
    original = pair.photograph(mutated=False)
    if kind == Kind.DISJOINT:
        stranger = stimulus.stranger()
        return enlarged(stranger.photograph(mutated=False) if stranger else _noise(original, rng))
    if kind == Kind.OBVIOUS:
        patch = blobs(original.shape[:2], 0.2, rng)
        return enlarged(np.where(patch[..., None], _noise(original, rng), original))
    return enlarged(_paler(original) if kind == Kind.ALIKE else original)


def draw_decision(task: "Task", stimulus: Stimulus, second: bool) -> Pixels:
    if stimulus.kind in REAL:
        return _decision(stimulus.pair, task, mutated=second)
    rng = np.random.default_rng(stimulus.seed)
    return _synthetic_decision(stimulus.kind, stimulus.pair, task, second=second, rng=rng)


def draw_judged_decision(task: "Task", stimulus: Stimulus, second: bool) -> Pixels:
    """Draw a decision whose quality is asked about. In a lopsided check, the second is the good one."""
    if stimulus.kind in REAL:
        return _decision(stimulus.pair, task, mutated=second)
    image, mask = stimulus.pair.photograph(mutated=False), stimulus.pair.mask("mask")
    construct = telling if stimulus.kind == Kind.GOOD or second else scrap
    shown = construct(np.zeros(image.shape[:2], bool) if mask is None else mask, np.random.default_rng(stimulus.seed))
    return decision_only(image, shown, chequered=task.is_chequered)


def draw_photograph(task: "Task", stimulus: Stimulus, second: bool) -> Pixels:
    """Draw the image alone. A check shrinks it into the expected square, on a blur of itself."""
    pixels = enlarged(stimulus.pair.photograph(mutated=False))
    if stimulus.kind in REAL:
        return pixels
    image, cells = Image.fromarray(pixels), np.argwhere(decode_marks(stimulus.expected))[:, ::-1]
    (left, top), (right, bottom) = (np.array([cells.min(0), cells.max(0) + 1]) * image.size // GRID).tolist()
    picture = image.filter(ImageFilter.GaussianBlur(max(image.size) / 3))
    picture.paste(image.resize((right - left, bottom - top), Image.Resampling.LANCZOS), (left, top))
    return np.asarray(picture)


def _decision(pair: Material, task: "Task", *, mutated: bool) -> Pixels:
    on_original = task.drawn_on == "original"
    own_frame = () if on_original else ("drawn_mask",)
    mask = pair.mask(*own_frame, "mutated_mask") if mutated else pair.mask("mask")
    if mask is None:
        return enlarged(decode_pixels(pair.read("mutated_decision" if mutated else "decision") or b""))
    return decision_only(pair.photograph(mutated=mutated and not on_original), mask, chequered=task.is_chequered)


def _synthetic_decision(kind: Kind, pair: Material, task: "Task", *, second: bool, rng: np.random.Generator) -> Pixels:
    """Draw a decision for a check or for practice. It never uses the mutated mask, so it gives no answer away."""
    image, mask = pair.photograph(mutated=False), pair.mask("mask")
    if kind not in ANSWERED_NO and (decision := pair.image("decision")) is not None and mask is None:
        return enlarged(_paler(decision) if kind == Kind.ALIKE and second else decision)
    has_masks, is_recoloured = mask is not None, second and task.drawn_on == "mutated"
    mask = visible(np.zeros(image.shape[:2], bool) if mask is None else mask, rng)
    if kind == Kind.DISJOINT:
        mask = disjoint_regions(mask, rng)[second]
        # A real pair's second decision is on the mutated image. One that moved could bring the two regions together.
        if (
            is_recoloured
            and has_masks
            and not pair.read("drawn_mask")
            and pair.photograph(mutated=True).shape == image.shape
        ):
            image = pair.photograph(mutated=True)
    elif kind == Kind.NESTED:
        mask = nested_regions(mask, rng)[second]
    elif kind == Kind.ALIKE and second:
        mask, image = redrawn(mask, rng), _paler(image) if is_recoloured else image
    return decision_only(image, mask, chequered=task.is_chequered)


def _noise(like: Pixels, rng: np.random.Generator) -> Pixels:
    return rng.integers(256, size=like.shape, dtype=np.uint8)


def _paler(pixels: Pixels) -> Pixels:
    return np.asarray(pixels * 0.8 + 51, dtype=np.uint8)
