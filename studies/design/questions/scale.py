"""This module defines the questions that are answered on a rating scale or a slider."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.numeric import Values
from oracle.core.readers.numbers import parse_number
from studies.analysis.crossed import mean_of
from studies.design.checks import ANSWERED_NO, Kind
from studies.design.questions.base import Answers, Question

if TYPE_CHECKING:
    from studies.design.settings import RatingScale
    from studies.design.simulation import SimulatedRater

SLIDER_END = 100
SLIDER_SLACK = 5  # how far a slider may be from the value that an instructed check names


@dataclass(frozen=True, kw_only=True)
class ScaleQuestion(Question):
    """The responses are whole numbers. The *positive* end stands for alike or good, and is usually the high one."""

    is_reversed: bool = False

    analysis: ClassVar[str] = "scale"

    def configured(self, scale: "RatingScale") -> Self:
        # A scale of eleven points runs from 0 to 10, as raters know it.
        low, high = (0, SLIDER_END) if scale.slider else (0, 10) if scale.points == 11 else (1, scale.points)
        return replace(
            self,
            responses=tuple(map(str, range(low, high + 1))),
            ends=(str(low), str(high)),
            label_note=f"The rating, from {low} to {high}",
            input="slider" if scale.slider else "scale",
            is_reversed=scale.reversed,
        )

    @property
    def anchors(self) -> tuple[str, str]:
        """Return the names of the texts at the low and the high end."""
        return ("positive_end", "negative_end") if self.is_reversed else ("negative_end", "positive_end")

    @property
    def instructable(self) -> tuple[str, ...]:
        return self.responses[:: SLIDER_END // 4] if self.input == "slider" else self.responses

    @property
    def categories(self) -> tuple[str, ...]:
        return self.responses

    def choice_of(self, response: str, *, swapped: bool) -> str:
        return response

    def response_for(self, choice: str, *, swapped: bool) -> str:
        return choice

    def gold_choice(self, text: str) -> str:
        if (number := parse_number(text)) is None or f"{number:g}" not in self.responses:
            raise InputError(f"Give a whole number from {self.ends[0]} to {self.ends[1]}, not {text!r:.40}.")
        return f"{number:g}"

    def expected_for(self, kind: Kind, *, swapped: bool, rng: np.random.Generator) -> str:
        return self.responses[0 if (kind in ANSWERED_NO) != self.is_reversed else -1]

    def passes(self, kind: Kind, expected: str, response: str) -> bool:
        """Pass a constructed trial in the right half of the scale, and a gold item as a repeat would pass."""
        distance = abs(int(response) - int(expected))
        if kind == Kind.INSTRUCTED:
            return distance <= (SLIDER_SLACK if self.input == "slider" else 0)
        return self.repeats(expected, response) if kind == Kind.GOLD else 2 * distance < len(self.responses) - 1

    def repeats(self, first: str, again: str) -> bool:
        return abs(int(first) - int(again)) <= round((len(self.responses) - 1) / 4)

    def clarity(self, likeness: float) -> float:
        return abs(likeness - 0.5)

    def look_of(self, choice: str) -> float:
        return 1 - super().look_of(choice) if self.is_reversed else super().look_of(choice)

    def simulate(
        self,
        rater: "SimulatedRater",
        looks: ArrayLike,
        swapped: ArrayLike,
        rng: np.random.Generator,
        expected: Sequence[str] = (),
    ) -> list[str]:
        seen = np.asarray(looks, dtype=float)
        # Naming a point is taken to be twice as noisy as telling Yes from No.
        positions = seen + 2 * (rng.normal(0, rater.noise, seen.shape) + rater.lean)
        return self._points(np.where(rng.random(seen.shape) < rater.slips, _habits(rater, len(seen), rng), positions))

    def slip(self, rater: "SimulatedRater", rng: np.random.Generator) -> str:
        return self._points(_habits(rater, 1, rng))[0]

    @property
    def measure(self) -> str:
        return super().measure if self.unit == "pair" else "one model's mean rating"

    def estimate(self, answers: Answers, level: str, groups: int) -> Estimate:
        if self.unit == "pair":
            return super().estimate(answers, level, groups)
        own = answers.items % groups == 0
        return mean_of(np.array(answers.choices, dtype=float)[own], answers.items[own], answers.raters[own]).estimate()

    def in_words(self, texts: dict[str, str]) -> str:
        low, high = (f"{end} (“{texts[name]}”)" for end, name in zip(self.ends, self.anchors, strict=True))
        scale = "a slider" if self.input == "slider" else f"a scale of {len(self.responses)} points"
        return f"They answered on {scale}, from {low} to {high}."

    def _points(self, positions: Values) -> list[str]:
        """Return the nearest point to each position, which runs from 0 at the negative end to 1 at the positive."""
        along = np.clip(1 - positions if self.is_reversed else positions, 0, 1)
        return [self.responses[at] for at in np.rint(along * (len(self.responses) - 1)).astype(int)]


def _habits(rater: "SimulatedRater", count: int, rng: np.random.Generator) -> Values:
    """Return positions in the third of the scale that a habit of Yes, No or Not sure leads to."""
    return np.asarray((rng.choice([2, 0, 1], count, p=rater.habit) + rng.random(count)) / 3)
