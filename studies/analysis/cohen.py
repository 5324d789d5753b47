"""This module computes Cohen's kappa for each pair of raters who rated the same items."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from oracle.core.estimate import Estimate
from oracle.core.json_form import Inline, JsonResult, Omittable
from oracle.core.numeric import Codes, Values
from studies.analysis.agreement import NO_SPREAD, NO_WIDTH, unanimous
from studies.analysis.ratings import Ratings

# Pairs grow as the square of raters, so only the busiest raters and the pairs that share most items are kept.
MOST_RATERS, MOST_PAIRS = 500, 500
POWERS = {"linear": 1, "quadratic": 2}


@dataclass(frozen=True)
class _RaterPairJson:
    raters: tuple[str, str]
    items: int
    percent_agreement: float
    kappa: Inline[Estimate]
    weighted: Omittable[dict[str, Estimate]]


@dataclass(frozen=True)
class RaterPair(JsonResult):
    first: str
    second: str
    items: int
    raw_agreement: float
    kappa: Estimate
    weighted: dict[str, Estimate] | None = None  # on a scale: with "linear" and with "quadratic" weights

    def json_form(self) -> _RaterPairJson:
        return _RaterPairJson((self.first, self.second), self.items, self.raw_agreement, self.kappa, self.weighted)


def pairwise_kappas(ratings: Ratings, points: Values | None = None) -> list[RaterPair]:
    """Return kappa for the pairs of raters who share at least two items, those who share most first.

    Where a rater rated an item twice, the first rating counts. With each category's value on a scale as `points`, kappa
    is also given with weights.
    """
    busiest = np.sort(np.argsort(-np.bincount(ratings.raters), kind="stable")[:MOST_RATERS])
    ratings = ratings.where(np.isin(ratings.raters, busiest))
    if not len(ratings):
        return []
    rows = np.searchsorted(busiest, ratings.raters)
    _, first = np.unique(rows * (ratings.items.max() + 1) + ratings.items, return_index=True)
    given = sparse.csr_array((ratings.labels[first] + 1, (rows[first], ratings.items[first])))
    rated = (given > 0).astype(np.int32)
    shared = np.triu((rated @ rated.T).toarray(), 1)
    pairs = []
    for at in np.argsort(-shared, axis=None, kind="stable")[: min(MOST_PAIRS, int((shared > 1).sum()))]:
        one, other = divmod(int(at), len(shared))
        spans = [slice(*given.indptr[row : row + 2]) for row in (one, other)]
        _, here, there = np.intersect1d(
            given.indices[spans[0]], given.indices[spans[1]], assume_unique=True, return_indices=True
        )
        mine, theirs = given.data[spans[0]][here], given.data[spans[1]][there]
        names = (ratings.rater_names[busiest[row]] for row in (one, other))
        weighted = None
        if points is not None:
            weighted = {name: _kappa(points[mine - 1], points[theirs - 1], power) for name, power in POWERS.items()}
        raw = float((mine == theirs).mean())
        pairs.append(RaterPair(next(names), next(names), len(mine), raw, _kappa(mine, theirs), weighted))
    return pairs


def _kappa(first: Codes | Values, second: Codes | Values, power: int = 0) -> Estimate:
    """Estimate kappa. With a `power`, a disagreement weighs as much as its distance to that power."""
    from statsmodels.stats.inter_rater import cohens_kappa  # it brings pandas, which takes a second

    labels, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    if len(labels) == 1:
        return Estimate.undefined("both gave one and the same label to every item")
    if (first == second).all():
        return unanimous(len(first), float(((np.bincount(codes) / len(codes)) ** 2).sum()))
    table = np.zeros((len(labels), len(labels)))
    np.add.at(table, tuple(codes.reshape(2, -1)), 1)
    with np.errstate(all="ignore"):  # its test against zero divides by a variance that may be zero
        found = cohens_kappa(table, (np.abs(labels[:, None] - labels) / np.ptp(labels)) ** power if power else None)
    margin = 1.959963984540054 * max(float(found.var_kappa), 0) ** 0.5
    if margin < NO_WIDTH:
        return Estimate(float(found.kappa), None, NO_SPREAD)
    return Estimate(float(found.kappa), (max(-1.0, float(found.kappa - margin)), min(1.0, float(found.kappa + margin))))
