"""This module defines the question that asks raters to mark the region that identifies an object."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.imaging.images import Mask
from oracle.core.iou import iou
from studies.analysis.marks import GRID, decode_marks, encode_marks
from studies.analysis.regions import Marks, among_people
from studies.design.checks import Kind
from studies.design.questions.base import Answers, Question

if TYPE_CHECKING:
    from studies.design.simulation import SimulatedRater

INSET_CELLS = 30  # the side of a check's shrunken photograph
LEAST_INSIDE = 0.6  # the share of the marks that must lie in the right region; a brush spills over its edge
LEAST_REPEATED = 0.2  # the IoU that passes a repeat
_CELLS = (np.indices((GRID, GRID)) + 0.5) / GRID


@dataclass(frozen=True)
class RegionQuestion(Question):
    """A response is a region, as `encode_marks` writes it. An empty one says that the rater cannot tell."""

    analysis: ClassVar[str] = "regions"
    can_be_timed: ClassVar[bool] = False
    most_answers: ClassVar[int] = 100_000
    rehearsal_cost: ClassVar[int] = 8

    @property
    def categories(self) -> tuple[str, ...]:
        return ()

    def accepts(self, response: str) -> bool:
        try:
            return encode_marks(decode_marks(response)) == response
        except InputError:
            return False

    def choice_of(self, response: str, *, swapped: bool) -> str:
        return response

    def response_for(self, choice: str, *, swapped: bool) -> str:
        return choice

    def gold_choice(self, text: str) -> str:
        if not (region := decode_marks(text)).any():
            raise InputError("Mark the region that raters' marks should lie in.")
        return encode_marks(region)

    def expected_for(self, kind: Kind, *, swapped: bool, rng: np.random.Generator) -> str:
        """Return a square in one corner, into which the photograph is shrunk."""
        top, left = (GRID - INSET_CELLS - 1 if is_far else 1 for is_far in (rng.integers(2), swapped))
        square = np.zeros((GRID, GRID), bool)
        square[top : top + INSET_CELLS, left : left + INSET_CELLS] = True
        return encode_marks(square)

    def passes(self, kind: Kind, expected: str, response: str) -> bool:
        marked = decode_marks(response)
        return bool(marked.any() and decode_marks(expected)[marked].mean() >= LEAST_INSIDE)

    def repeats(self, first: str, again: str) -> bool:
        overlap = iou(decode_marks(first), decode_marks(again))
        return overlap is None or overlap >= LEAST_REPEATED

    def look_of(self, choice: str) -> float:
        return 1.0

    def simulate(
        self,
        rater: "SimulatedRater",
        looks: ArrayLike,
        swapped: ArrayLike,
        rng: np.random.Generator,
        expected: Sequence[str] = (),
    ) -> list[str]:
        """Mark a disc near a place that the item's look fixes or, where the answer is known, inside that region."""
        found = []
        for at, look in enumerate(np.asarray(looks, dtype=float)):
            centre, radius = 0.5 + 0.15 * np.sin(look * np.array([701, 997])), 0.2
            if expected:
                region = decode_marks(expected[at])
                inside = _CELLS[:, region]
                centre = inside[:, np.hypot(*(inside - inside.mean(1, keepdims=True))).argmin()]
                radius = 0.3 * float(region.mean()) ** 0.5
            size = max(radius * np.exp(4 * rater.lean + rng.normal(0, 2 * rater.noise)), 1 / GRID)
            disc = _disc(centre + rng.normal(0, 5 * radius * rater.noise, 2), size)
            found.append(self.slip(rater, rng) if rng.random() < rater.slips else encode_marks(disc))
        return found

    def slip(self, rater: "SimulatedRater", rng: np.random.Generator) -> str:
        """Mark anywhere or, by a fixed habit, always the centre, everything or nothing."""
        if max(rater.habit) < 1:
            return encode_marks(_disc(rng.random(2), 0.2))
        return encode_marks(_disc((0.5, 0.5), (0.2, 1, 0)[rater.habit.index(1)]))

    @property
    def measure(self) -> str:
        return "the IoU between people"

    def estimate(self, answers: Answers, level: str, groups: int) -> Estimate:
        return among_people(Marks.of(answers.items, answers.raters, answers.choices)).estimate(0, 1)

    def in_words(self, texts: dict[str, str]) -> str:
        return f"They marked it with a brush, on a grid of {GRID} × {GRID} cells, or answered “{texts['cannot_tell']}”."


def _disc(centre: ArrayLike, radius: float) -> Mask:
    down, across = np.asarray(centre)
    inside: Mask = (_CELLS[0] - down) ** 2 + (_CELLS[1] - across) ** 2 < radius**2
    return inside
