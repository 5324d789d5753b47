"""This module simulates raters. They respond to one number for each pair, so they say nothing about images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # it loads a subpackage at its first use, which spares web processes the memory
from numpy.typing import ArrayLike
from scipy.special import ndtr

from oracle.core.numeric import Codes, Values
from studies.design.checks import Kind
from studies.design.questions import Question

NEUTRAL_LIKENESS = 0.45
LOOKS = {
    **dict.fromkeys((Kind.IDENTICAL, Kind.OBVIOUS, Kind.GOOD, Kind.LOPSIDED, Kind.INSET), 1.0),
    **{Kind.ALIKE: 0.85, Kind.NESTED: 0.15, Kind.DISJOINT: 0.0, Kind.POOR: 0.0, Kind.INSTRUCTED: 0.0},
}


def look_of(question: Question, kind: Kind, expected: str, *, swapped: bool) -> float:
    """Return how a trial with a known answer looks to a simulated rater. A gold item is taken to be a clear one."""
    return question.look_of(question.choice_of(expected, swapped=swapped)) if kind == Kind.GOLD else LOOKS[kind]


@dataclass(frozen=True)
class SimulatedRater:
    """A simulated rater sees a pair's likeness through noise, and compares it with a boundary of their own."""

    boundary: float = NEUTRAL_LIKENESS
    noise: float = 0.06
    doubt: float = 0.02  # the distance from the boundary within which the answer is Not sure
    slips: float = 0.01  # share of answers given without looking
    habit: tuple[float, float, float] = (1 / 3, 1 / 3, 1 / 3)  # the chance of each button in a slip, in button order

    @property
    def lean(self) -> float:
        """Return how much sooner than the usual rater they say Yes."""
        return NEUTRAL_LIKENESS - self.boundary

    def answers(self, question: Question, looks: ArrayLike, swapped: ArrayLike, rng: np.random.Generator) -> Codes:
        """Answer pairs whose apparent likeness is `looks`. Return indices into the categories, in the same shape."""
        lead = np.asarray(looks) + rng.normal(0, self.noise, np.shape(looks)) - self.boundary
        codes = np.where(np.abs(lead) < self.doubt, 1, 2 * (lead > 0))
        if question.picks_a_side:  # whoever does not see the change guesses
            codes = np.where(codes == 2, 2, rng.integers(3, size=codes.shape))
        pressed = np.array(
            [
                [question.categories.index(question.choice_of(each, swapped=side)) for each in question.responses]
                for side in (False, True)
            ]
        )
        habitual = pressed[np.asarray(swapped, dtype=np.intp), rng.choice(3, codes.shape, p=self.habit)]
        return np.where(rng.random(codes.shape) < self.slips, habitual, codes)

    def obeys(self, question: Question, instruction: str, rng: np.random.Generator) -> str:
        """Return the button pressed on an instructed check: the named one, unless the rater slips."""
        return question.slip(self, rng) if rng.random() < self.slips else instruction


@dataclass(frozen=True)
class Crowd:
    """A crowd is a population of attentive raters. Each pair of numbers is a range that they are spread evenly over."""

    boundary: float = NEUTRAL_LIKENESS
    disagreement: float = 0.025  # standard deviation of the raters' boundaries
    noise: tuple[float, float] = (0.04, 0.08)
    doubt: float = 0.02
    slips: tuple[float, float] = (0.0, 0.02)
    quirk: float = 0.05  # standard deviation of a pair's apparent likeness around its true one, shared by all raters

    def rater(self, rng: np.random.Generator) -> SimulatedRater:
        boundary = rng.normal(self.boundary, self.disagreement)
        return SimulatedRater(boundary, rng.uniform(*self.noise), self.doubt, rng.uniform(*self.slips))

    def looks(self, likeness: Sequence[float] | Values, rng: np.random.Generator) -> Values:
        """Draw each pair's apparent likeness, which is the same for all raters."""
        return np.asarray(rng.normal(np.asarray(likeness, dtype=float), self.quirk))

    def threshold(self, level: float) -> float:
        """Return the likeness at which this crowd's mean score on a yes-or-no question is `level`."""
        spread = np.sqrt(np.linspace(*self.noise, 201) ** 2 + self.disagreement**2 + self.quirk**2)

        def score(likeness: float) -> float:
            lead = likeness - self.boundary
            looked = ndtr((lead - self.doubt) / spread) - ndtr((-lead - self.doubt) / spread)
            return float(looked.mean() * (1 - np.mean(self.slips)))

        return float(scipy.optimize.brentq(lambda likeness: score(likeness) - level, -1, 2))


RANDOM_RATER = SimulatedRater(slips=1)
CARELESS = {
    "random": RANDOM_RATER,
    "random yes or no": replace(RANDOM_RATER, habit=(0.5, 0.5, 0)),
    "always yes": replace(RANDOM_RATER, habit=(1, 0, 0)),
    "always no": replace(RANDOM_RATER, habit=(0, 1, 0)),
    "always not sure": replace(RANDOM_RATER, habit=(0, 0, 1)),
}
