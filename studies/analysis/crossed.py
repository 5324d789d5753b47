"""This module gives intervals and tests for means and the like, where both the items and the raters are samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit, logit, stdtr

from oracle.core.estimate import Estimate, holm, share, t_critical
from oracle.core.json_form import JsonResult, Reason
from oracle.core.numeric import Codes, Values
from studies.analysis.agreement import NO_SPREAD, NO_WIDTH, TOO_FEW

ONE_RATER = "with one rater, the interval says nothing about other people"


@dataclass(frozen=True)
class Statistic:
    """A statistic is a value together with each answer's share of its error. With no answers, the value is NaN.

    `errors` is (3, answers): the shares to add up by item, by rater, and by both. Sums and multiples of statistics are
    statistics, so a difference allows for the items and raters that its two sides share.
    """

    value: float
    items: Codes
    raters: Codes
    errors: Values

    @classmethod
    def of(cls, value: float, influence: Values, items: Codes, raters: Codes, *, rater_weight: float = 1) -> Self:
        """Build one from each answer's influence. `rater_weight` is 2 where a rater is on both sides of a mean."""
        sizes = np.array([len(np.unique(each)) for each in (items, raters, _cells(items, raters))])
        scales = np.sqrt(sizes / np.maximum(sizes - 1, 1)) * [1, rater_weight, rater_weight]
        return cls(float(value), items, raters, np.outer(scales, influence))

    def moved(self, value: float, slope: float) -> Self:
        """Return a smooth function of the statistic, given its value and its slope here."""
        return replace(self, value=float(value), errors=slope * self.errors)

    def __sub__(self, other: "Statistic") -> "Statistic":
        items, raters = np.concatenate([self.items, other.items]), np.concatenate([self.raters, other.raters])
        return Statistic(self.value - other.value, items, raters, np.hstack([self.errors, -other.errors]))

    def __truediv__(self, other: "Statistic") -> "Statistic":
        ratio = self.value / other.value if other.value else np.nan
        return (self - other.moved(0, ratio)).moved(ratio, 1 / (other.value or 1))

    def spread(self) -> tuple[float, float]:
        """Return the standard error, clustered both ways, and its degrees of freedom by Satterthwaite's rule."""
        clusters = [
            np.unique(each, return_inverse=True)[1]
            for each in (self.items, self.raters, _cells(self.items, self.raters))
        ]
        by_item, by_rater, by_both = (
            float(np.sum(np.bincount(codes, errors) ** 2)) for codes, errors in zip(clusters, self.errors, strict=True)
        )
        # The variance by rater includes the answers' own noise, which the variance by item has counted already.
        variance = by_item + max(by_rater - by_both, 0)
        doubt = by_item**2 / max(clusters[0].max(), 1) + (by_rater > by_both) * by_rater**2 / max(clusters[1].max(), 1)
        return variance**0.5, max(1.0, variance**2 / (doubt + 1e-300))

    def estimate(self, low: float = -np.inf, high: float = np.inf, *, lacking: str = "nothing was rated") -> Estimate:
        """Return the value with its 95% interval, which is cut at `low` and `high`."""
        if np.isnan(self.value):
            return Estimate.undefined(lacking)
        if not np.ptp(self.items):
            return Estimate(self.value, None, TOO_FEW)
        error, freedom = self.spread()
        if error < NO_WIDTH:
            return Estimate(self.value, None, NO_SPREAD)
        margin = t_critical(freedom) * error
        interval = float(max(low, self.value - margin)), float(min(high, self.value + margin))
        return Estimate(self.value, interval, "" if np.ptp(self.raters) else ONE_RATER)

    def as_share(self) -> Estimate:
        """Return a value from 0 to 1 with an interval on the logit scale.

        At 0 or 1 nothing shows how alike the answers are, so each item or each rater counts once, whichever are fewer.
        """
        if np.isnan(self.value):
            return self.estimate()
        if not NO_WIDTH < self.value < 1 - NO_WIDTH:
            trials = min(len(np.unique(self.items)), len(np.unique(self.raters)))
            return share(round(self.value) * trials, trials)
        found = self._log_odds().estimate()
        interval = found.ci and (float(expit(found.ci[0])), float(expit(found.ci[1])))
        return Estimate(self.value, interval, found.reason)

    def p_value(self) -> float | None:
        """Return the two-sided p-value against a true value of 0, or None where there is no interval."""
        if not self.estimate().ci:
            return None
        error, freedom = self.spread()
        return float(2 * stdtr(freedom, -abs(self.value) / error))

    def p_against_half(self) -> float | None:
        """Return the p-value of a share against one half, which matches the interval of `as_share`."""
        if np.isnan(self.value):
            return None
        if NO_WIDTH < self.value < 1 - NO_WIDTH:
            return self._log_odds().p_value()
        return min(1.0, 2 * 0.5 ** min(len(np.unique(self.items)), len(np.unique(self.raters))))

    def _log_odds(self) -> Self:
        return self.moved(logit(self.value), 1 / (self.value * (1 - self.value)))


@dataclass(frozen=True)
class Contrast(JsonResult):
    """`difference` is the second less the first. `adjusted_p` is by Holm's method, over those listed with it."""

    first: str
    second: str
    difference: Estimate
    p: float | None
    adjusted_p: float | None

    @property
    def reason(self) -> Reason:
        return self.difference.reason if self.p is None else ""

    @property
    def is_clear(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < 0.05


def mean_of(values: Values, items: Codes, raters: Codes, weights: Values | None = None, **options: float) -> Statistic:
    """Return the mean of one value for each answer."""
    shares = np.ones(len(values)) if weights is None else weights
    shares = shares / (shares.sum() or 1)
    mean = float(shares @ values) if len(values) else np.nan
    return Statistic.of(mean, shares * (values - mean), items, raters, **options)


def contrasts(differences: Mapping[tuple[str, str], Statistic]) -> list[Contrast]:
    tests = [each.p_value() for each in differences.values()]
    return [
        Contrast(*names, each.estimate(lacking="one side has no answers to compare"), p, adjusted)
        for (names, each), p, adjusted in zip(differences.items(), tests, adjusted_by_holm(tests), strict=True)
    ]


def each_against_each(found: Mapping[str, Statistic]) -> list[Contrast]:
    return contrasts({(first, second): found[second] - found[first] for first, second in combinations(found, 2)})


def adjusted_by_holm(tests: list[float | None]) -> list[float | None]:
    adjusted = iter(holm([p for p in tests if p is not None]))
    return [None if p is None else next(adjusted) for p in tests]


def _cells(items: Codes, raters: Codes) -> Codes:
    return np.asarray(items * (raters.max(initial=0) + 1) + raters)
