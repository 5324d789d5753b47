"""This module measures agreement on a scale, where a near miss counts: interval alpha, weighted kappa and the ICC."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri

from oracle.core.estimate import Estimate
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Values
from studies.analysis.agreement import (
    NO_PAIRS,
    ONE_CATEGORY,
    SparseCounts,
    by_item_shares,
    chance_corrected,
    interval_by_items,
    rated_items,
    unanimous,
)
from studies.analysis.ratings import Ratings

NOT_CROSSED = "it needs every rater to rate every item once"
NO_ERROR = "the raters never differ, so no interval can be estimated"
TITLES = {
    "interval_alpha": "Krippendorff's alpha, interval",
    "linear_kappa": "Weighted kappa, linear",
    "quadratic_kappa": "Weighted kappa, quadratic",
    "icc_1": "ICC(1), one rater",
    "icc_1k": "ICC(1,k), an item's mean",
    "icc_2": "ICC(2,1), absolute agreement",
    "icc_2k": "ICC(2,k)",
    "icc_3": "ICC(3,1), consistency",
    "icc_3k": "ICC(3,k)",
}


@dataclass(frozen=True)
class Reliability(JsonResult):
    """The kappas are Fleiss', with weights. The intraclass correlations are numbered as by Shrout and Fleiss."""

    interval_alpha: Estimate
    linear_kappa: Estimate
    quadratic_kappa: Estimate
    icc_1: Estimate
    icc_1k: Estimate
    icc_2: Estimate
    icc_2k: Estimate
    icc_3: Estimate
    icc_3k: Estimate

    def titled(self) -> dict[str, Estimate]:
        """Return the coefficients by title, without the two-way ones where the design does not allow them."""
        return {TITLES[name]: each for name, each in vars(self).items() if each.reason != NOT_CROSSED}


def measure_reliability(
    counts: ArrayLike | SparseCounts, points: Values, ratings: Ratings | None = None
) -> Reliability:
    """Measure agreement from (items, categories) counts, where `points` holds the categories' rising values.

    The two-way correlations need `ratings` too. If no item has two ratings, or all are equal, nothing is defined.
    """
    table, _ = rated_items(counts)
    paired = table[table.sum(1) > 1]
    if np.count_nonzero(paired.sum(0)) < 2:
        return Reliability(*[Estimate.undefined(ONE_CATEGORY if paired.nnz else NO_PAIRS)] * len(fields(Reliability)))
    along = (points - points[0]) / np.ptp(points)
    centred = along - paired.sum(0) @ along / paired.sum()
    sizes, total = paired.sum(1), paired @ centred**2
    within = np.maximum(total - (paired @ centred) ** 2 / sizes, 0) * (np.diff(paired.indptr) > 1)
    kappas = _weighted_kappa(table, along, 1), _weighted_kappa(table, along, 2)
    return Reliability(
        _interval_alpha(sizes, within, total), *kappas, *_one_way(sizes, within, total), *_two_way(ratings, along)
    )


def _interval_alpha(sizes: Values, within: Values, total: Values) -> Estimate:
    """Estimate alpha from each item's sums of squares: around its own mean, and around that of all ratings."""
    if not within.any():
        return unanimous(len(sizes), 1 - 2 * total.sum() / sizes.sum())
    observed = within * sizes / (sizes - 1) * (1 - 1 / sizes.sum())
    ratio = observed.sum() / total.sum()
    return interval_by_items(1 - ratio, (observed - ratio * total) / total.mean())


def _weighted_kappa(table: SparseCounts, along: Values, power: int) -> Estimate:
    """Estimate Gwet's form of Fleiss' kappa, in which two ratings agree by 1 less their distance to this power."""
    (_, paired, shares), sizes = by_item_shares(table), table.sum(1)
    if power == 2:
        distances = 2 * np.maximum(sizes * (table @ along**2) - (table @ along) ** 2, 0)
    else:  # a rating adds its value for each lower one of its item, and takes it away for each higher one
        table = table.sorted_indices()
        rows = np.repeat(np.arange(len(sizes)), np.diff(table.indptr))
        lower = np.cumsum(table.data) - table.data - (np.cumsum(sizes) - sizes)[rows]
        distances = 2 * np.bincount(rows, table.data * along[table.indices] * (2 * lower + table.data - sizes[rows]))
    agreeing = 1 - distances * (np.diff(table.indptr) > 1) / np.maximum(sizes * (sizes - 1), 1)
    return chance_corrected(agreeing, paired, shares @ (1 - _mean_distances(along, shares.sum(0) / len(sizes), power)))


def _mean_distances(along: Values, shares: Values, power: int) -> Values:
    """Return each point's mean distance from all ratings, to this power, without a matrix of every two points."""
    mean = shares @ along
    if power == 2:
        return np.asarray((along - mean) ** 2 + shares @ (along - mean) ** 2)
    return np.asarray(along * (2 * np.cumsum(shares) - 1) + mean - 2 * np.cumsum(shares * along))


def _one_way(sizes: Values, within: Values, total: Values) -> tuple[Estimate, Estimate]:
    """Estimate ICC(1) and ICC(1,k). With unequal numbers of raters, k is their usual weighted mean."""
    items, count = len(sizes), sizes.sum()
    if items < 2:
        return (Estimate.undefined("it needs at least two items"),) * 2
    raters = (count - sizes @ sizes / count) / (items - 1)
    between = max(total.sum() - within.sum(), 0) / (items - 1)
    return _from_squares(between, within.sum() / (count - items), items - 1, count - items, raters)


def _two_way(ratings: Ratings | None, along: Values) -> tuple[Estimate, Estimate, Estimate, Estimate]:
    """Estimate ICC(2,1), ICC(2,k), ICC(3,1) and ICC(3,k), with Shrout and Fleiss' intervals."""
    undefined = (Estimate.undefined(NOT_CROSSED),) * 4
    if ratings is None:
        return undefined
    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (ratings.items, ratings.raters))
    n, k = int(rows.max()) + 1, int(columns.max()) + 1
    if min(n, k) < 2 or not n * k == len(ratings) == len(np.unique(rows * k + columns)):
        return undefined
    grid = np.zeros((n, k))
    grid[rows, columns] = along[ratings.labels]
    of_items, of_raters = k * grid.mean(1).var(ddof=1), n * grid.mean(0).var(ddof=1)
    residuals = grid - grid.mean(1, keepdims=True) - grid.mean(0) + grid.mean()
    error = float(np.sum(residuals**2)) / ((n - 1) * (k - 1))
    consistency = _from_squares(of_items, error, n - 1, (n - 1) * (k - 1), k)
    if consistency[0].value is None:
        return consistency * 2

    def absolute(between: float) -> float:
        return float((between - error) / (between + (k - 1) * error + k * (of_raters - error) / n))

    value = absolute(of_items)
    single = Estimate(value, None, NO_ERROR)
    if value < 1 - 1e-12:
        parts = k * value * of_raters, (n * (1 + (k - 1) * value) - k * value) * error
        freedom = sum(parts) ** 2 / (parts[0] ** 2 / (k - 1) + parts[1] ** 2 / ((n - 1) * (k - 1)))
        low, high = (absolute(of_items / fdtri(n - 1, max(freedom, 1), tail)) for tail in (0.975, 0.025))
        single = Estimate(value, (low, high))
    return single, _stepped_up(single, k), *consistency


def _from_squares(
    between: float, error: float, degrees: float, error_degrees: float, k: float
) -> tuple[Estimate, Estimate]:
    """Return the correlation of one rater and of the mean of k, from mean squares and their degrees of freedom."""
    if between < 1e-15:
        return (Estimate.undefined("every item has the same mean rating"),) * 2
    if error < 1e-15:
        return (Estimate(1.0, None, NO_ERROR),) * 2
    ratios = between / error / np.array([1, *fdtri(degrees, error_degrees, [0.975, 0.025])])
    value, low, high = ((ratios - 1) / (ratios + k - 1)).tolist()
    single = Estimate(value, (low, high))
    return single, _stepped_up(single, k)


def _stepped_up(single: Estimate, k: float) -> Estimate:
    """Return the reliability of the mean of k raters, by the Spearman-Brown formula."""
    values = np.array([single.value, *(single.ci or ())], dtype=float)
    if (1 + (k - 1) * values <= 0).any():
        return Estimate.undefined("the raters agree far less than by chance")
    value, *interval = (k * values / (1 + (k - 1) * values)).tolist()
    return Estimate(value, (interval[0], interval[1]) if interval else None, single.reason)
