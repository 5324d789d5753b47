"""This module finds one label for each item: by majority, and by Dawid and Skene's model of how each rater errs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from oracle.core.json_form import JsonResult
from oracle.core.numeric import Codes, Values
from studies.analysis.ratings import Counts, Ratings

NONE = -1  # a tie, or no rating
MOST_ROUNDS, SETTLED = 200, 1e-7
MOST_CELLS = 20_000_000
SMALLEST_CHANCE = 1e-10


@dataclass(frozen=True)
class ConsensusCounts(JsonResult):
    majority: dict[str, int]  # items by label
    dawid_skene: dict[str, int]
    ties: int  # items whose vote is tied
    differ: int  # other items on which the two methods differ


@dataclass(frozen=True)
class Consensus:
    majority: Codes
    modelled: Codes
    priors: Values
    confusion: NDArray[np.float64]  # (raters, true, given)

    @property
    def accuracy(self) -> Values:
        """Return each rater's chance of giving the true label, over the true labels that they met, or NaN for none."""
        met = self.priors * self.confusion.sum(2)
        right = np.einsum("rtt,t->r", self.confusion, self.priors)
        return np.where(met.sum(1) > 0, right / np.maximum(met.sum(1), SMALLEST_CHANCE), np.nan)

    def counts(self, categories: Sequence[str]) -> ConsensusCounts:
        def tally(labels: Codes) -> dict[str, int]:
            return {name: int((labels == at).sum()) for at, name in enumerate(categories)}

        decided = self.majority != NONE
        ties, differ = ~decided & (self.modelled != NONE), decided & (self.majority != self.modelled)
        return ConsensusCounts(tally(self.majority), tally(self.modelled), int(ties.sum()), int(differ.sum()))

    def as_json(self, categories: Sequence[str]) -> dict[str, Any]:
        return self.counts(categories).as_json()


def majority_of(counts: Counts) -> Codes:
    top = counts.max(1, keepdims=True, initial=0)
    return np.where(((counts == top).sum(1) == 1) & (top[:, 0] > 0), counts.argmax(1) if counts.size else NONE, NONE)


def find_consensus(ratings: Ratings) -> Consensus | None:
    """Fit Dawid and Skene's model by expectation-maximisation, starting from the raters' vote shares.

    Return None if there are no ratings, or if the model would need more than `MOST_CELLS` cells.
    """
    counts, width = ratings.counts(), len(ratings.categories)
    raters = int(ratings.raters.max(initial=-1)) + 1
    if not len(ratings) or max(raters * width, len(counts)) * width > MOST_CELLS:
        return None
    rated = counts.sum(1) > 0
    cells = ratings.items, ratings.raters * width + ratings.labels
    given = sparse.csr_array((np.ones(len(ratings)), cells), shape=(len(counts), raters * width))[rated]
    beliefs = counts[rated] / counts[rated].sum(1, keepdims=True)
    for _ in range(MOST_ROUNDS):
        priors, seen = beliefs.mean(0), (given.T @ beliefs).reshape(raters, width, width)  # (raters, given, true)
        totals = seen.sum(1, keepdims=True)
        chances = np.divide(seen, totals, out=np.zeros_like(seen), where=totals > SMALLEST_CHANCE)
        evidence = given @ np.log(np.maximum(chances, SMALLEST_CHANCE)).reshape(-1, width)
        before, beliefs = beliefs, softmax(evidence + np.log(np.maximum(priors, SMALLEST_CHANCE)), axis=1)
        if np.abs(beliefs - before).max() < SETTLED:
            break
    modelled = np.full(len(counts), NONE)
    modelled[rated] = beliefs.argmax(1)
    return Consensus(majority_of(counts), modelled, priors, chances.transpose(0, 2, 1))
