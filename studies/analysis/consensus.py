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
MOST_DENSE_CATEGORIES = 50
SMALLEST_CHANCE, NEGLIGIBLE = 1e-10, 1e-16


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
    items, width = int(ratings.items.max(initial=-1)) + 1, len(ratings.categories)
    raters = int(ratings.raters.max(initial=-1)) + 1
    if not len(ratings) or max(raters * width, items) * width > MOST_CELLS:
        return None
    counts = ratings.sparse_counts()
    rated = counts.sum(1) > 0
    cells = ratings.items, ratings.raters * width + ratings.labels
    given = sparse.csr_array((np.ones(len(ratings)), cells), shape=(items, raters * width))[rated]
    fit = _fit_sparse if width > MOST_DENSE_CATEGORIES else _fit
    majority, modelled = np.full(items, NONE), np.full(items, NONE)
    modelled[rated], priors, chances = fit(given, counts[rated], raters)
    for start in range(0, items, 1000):
        majority[start : start + 1000] = majority_of(counts[start : start + 1000].toarray())
    return Consensus(majority, modelled, priors, chances.transpose(0, 2, 1))


def _fit(given: sparse.csr_array, counts: sparse.csr_array, raters: int) -> tuple[Codes, Values, Values]:
    """Return each item's likeliest label, the priors, and the chances as (raters, given, true).

    `given` is (items, raters * categories), and counts the labels that each rater gave to each item.
    """
    beliefs, width = counts.toarray() / counts.sum(1)[:, None], counts.shape[1]
    for _ in range(MOST_ROUNDS):
        priors, seen = beliefs.mean(0), (given.T @ beliefs).reshape(raters, width, width)  # (raters, given, true)
        totals = seen.sum(1, keepdims=True)
        chances = np.divide(seen, totals, out=np.zeros_like(seen), where=totals > SMALLEST_CHANCE)
        evidence = given @ np.log(np.maximum(chances, SMALLEST_CHANCE)).reshape(-1, width)
        before, beliefs = beliefs, softmax(evidence + np.log(np.maximum(priors, SMALLEST_CHANCE)), axis=1)
        if np.abs(beliefs - before).max() < SETTLED:
            break
    return beliefs.argmax(1), priors, chances


def _fit_sparse(given: sparse.csr_array, counts: sparse.csr_array, raters: int) -> tuple[Codes, Values, Values]:
    """Do what `_fit` does, but keep only the beliefs and chances that matter. With many labels, those are few."""
    beliefs, width = _by_row(counts.astype(float), counts.data), counts.shape[1]
    for _ in range(MOST_ROUNDS):
        priors, seen = beliefs.sum(0) / beliefs.shape[0], (given.T @ beliefs).tocoo()
        cells = seen.row.astype(np.int64) // width * width + seen.col  # each chance's rater and true label
        totals = np.bincount(cells, seen.data)[cells]
        chances = np.where(totals > SMALLEST_CHANCE, seen.data / np.maximum(totals, SMALLEST_CHANCE), 0)
        # Evidence is counted from the smallest chance, so that an absent cell adds none.
        kept = chances > SMALLEST_CHANCE
        logs = sparse.csr_array((np.log(chances[kept] / SMALLEST_CHANCE), (seen.row[kept], seen.col[kept])), seen.shape)
        evidence = given @ logs
        scores = evidence.data + np.log(np.maximum(priors, SMALLEST_CHANCE))[evidence.indices]
        best = np.repeat(np.maximum.reduceat(scores, evidence.indptr[:-1]), np.diff(evidence.indptr))
        before, beliefs = beliefs, _by_row(evidence, np.exp(scores - best))
        if abs(beliefs - before).max() < SETTLED:
            break
    whole = np.zeros(seen.shape, dtype=np.float32)  # half the memory, for a table of millions of cells
    whole[seen.row, seen.col] = chances
    beliefs.sort_indices()
    return beliefs.argmax(1), priors, whole.reshape(raters, width, width)


def _by_row(pattern: sparse.csr_array, weights: Values) -> sparse.csr_array:
    """Return the weights in the cells of `pattern` as shares of their row, without the negligible ones."""
    shares = weights / np.repeat(np.add.reduceat(weights, pattern.indptr[:-1]), np.diff(pattern.indptr))
    found = sparse.csr_array(
        (shares * (shares > NEGLIGIBLE), pattern.indices, pattern.indptr), pattern.shape, copy=True
    )
    found.eliminate_zeros()
    return found
