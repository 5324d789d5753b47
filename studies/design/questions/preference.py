"""This module defines the question that asks which of two decisions on one image is better."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.estimate import Estimate
from studies.analysis.crossed import mean_of
from studies.analysis.preference import LABELS
from studies.design.questions.base import Answers, Question

if TYPE_CHECKING:
    from studies.design.simulation import SimulatedRater


@dataclass(frozen=True)
class PreferenceQuestion(Question):
    """The second decision takes the place of a pair's mutated one, so `swapped` means that it is on the left."""

    analysis: ClassVar[str] = "preference"

    @property
    def categories(self) -> tuple[str, ...]:
        return LABELS

    def simulate(
        self,
        rater: "SimulatedRater",
        looks: ArrayLike,
        swapped: ArrayLike,
        rng: np.random.Generator,
        expected: Sequence[str] = (),
    ) -> list[str]:
        lead = np.asarray(looks) - 0.5 + rater.lean + rng.normal(0, rater.noise, np.shape(looks))
        codes = np.where(np.abs(lead) < rater.doubt, 1, 2 * (lead > 0))
        return [
            self.choice_of(self.slip(rater, rng), swapped=bool(side)) if slips else LABELS[code]
            for code, side, slips in zip(codes, np.asarray(swapped), rng.random(len(codes)) < rater.slips, strict=True)
        ]

    @property
    def measure(self) -> str:
        return "one share preferred"

    def estimate(self, answers: Answers, level: str, groups: int) -> Estimate:
        own = self.ratings(answers).where(answers.items % groups == 0)
        return mean_of(own.labels / 2, own.items, own.raters).as_share()
