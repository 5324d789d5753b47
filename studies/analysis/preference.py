"""This module analyses choices between two decisions: the shares preferred, and Bradley-Terry scores."""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from oracle.core.estimate import Estimate
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Codes, Flags, Values
from studies.analysis.crossed import Contrast, Statistic, adjusted_by_holm, each_against_each, mean_of

LABELS = ("first", "neither", "second")
UNRANKABLE = "some were never preferred to the others, or never compared with them"


@dataclass(frozen=True)
class Choices:
    """These arrays hold one entry for each answer. `first` and `second` index `names`.

    An `outcome` is 1 where the second was preferred, 0 where the first was, and 0.5 for neither.
    """

    names: list[str]
    first: Codes
    second: Codes
    outcome: Values
    images: Codes
    raters: Codes

    def where(self, keep: Flags) -> Self:
        arrays = self.first, self.second, self.outcome, self.images, self.raters
        return type(self)(self.names, *(each[keep] for each in arrays))  # type: ignore[arg-type]

    def between(self, one: int, other: int) -> Self:
        """Return the answers on two contenders, turned so that `other` is always the second."""
        own = self.where(np.isin(self.first, (one, other)) & np.isin(self.second, (one, other)))
        outcome, same = np.where(own.second == other, own.outcome, 1 - own.outcome), np.ones_like(own.first)
        return type(self)(self.names, one * same, other * same, outcome, own.images, own.raters)

    def matchups(self) -> dict[tuple[str, str], Self]:
        every = {(self.names[a], self.names[b]): self.between(a, b) for a, b in combinations(range(len(self.names)), 2)}
        return {names: own for names, own in every.items() if len(own.outcome)}

    def share(self) -> Statistic:
        """Return the share of answers for the second, with no preference counted as half."""
        return mean_of(self.outcome, self.images, self.raters)


@dataclass(frozen=True)
class Matchup(JsonResult):
    """`share` is that of the second, with no preference counted as half. The test is against an even split."""

    first: str
    second: str
    images: int
    answers: dict[str, int]
    share: Estimate
    p: float | None
    adjusted_p: float | None

    @property
    def is_clear(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < 0.05


@dataclass(frozen=True)
class Ranking(JsonResult):
    """The scores are log odds that add up to 0: a lead of 1 means being preferred 73% of the time."""

    scores: dict[str, Estimate]
    differences: list[Contrast]


def shares_preferred(choices: Choices) -> list[Matchup]:
    matchups = choices.matchups()
    shares = [own.share() for own in matchups.values()]
    tests = [each.p_against_half() for each in shares]
    return [
        Matchup(
            *names,
            len(np.unique(own.images)),
            {label: int(np.sum(own.outcome == at / 2)) for at, label in enumerate(LABELS)},
            found.as_share(),
            p,
            adjusted,
        )
        for (names, own), found, p, adjusted in zip(
            matchups.items(), shares, tests, adjusted_by_holm(tests), strict=True
        )
    ]


def bradley_terry(choices: Choices) -> Ranking:
    """Fit the Bradley-Terry model by maximum likelihood, with no preference as half a win for each.

    The scores exist only if every contender can be reached from every other through wins.
    """
    from statsmodels.genmod.families import Binomial  # it brings pandas, which takes a second
    from statsmodels.genmod.generalized_linear_model import GLM

    count, outcome = len(choices.names), choices.outcome
    wins = np.zeros((count, count))
    np.add.at(wins, (choices.second, choices.first), outcome)
    np.add.at(wins, (choices.first, choices.second), 1 - outcome)
    if connected_components(sparse.csr_array(wins), connection="strong")[0] > 1:
        return Ranking(dict.fromkeys(choices.names, Estimate.undefined(UNRANKABLE)), [])
    basis = np.vstack([np.eye(count - 1), -np.ones(count - 1)])  # the last score is minus the sum of the others
    design = basis[choices.second] - basis[choices.first]
    with warnings.catch_warnings(action="ignore"):  # it warns of a perfect fit where every answer is a tie
        fit = GLM(outcome, design, Binomial()).fit()
    influences = basis @ fit.normalized_cov_params @ (design.T * (outcome - fit.mu))
    scores = {
        name: Statistic.of(score, influence, choices.images, choices.raters)
        for name, score, influence in zip(choices.names, basis @ fit.params, influences, strict=True)
    }
    return Ranking({name: each.estimate() for name, each in scores.items()}, each_against_each(scores))
