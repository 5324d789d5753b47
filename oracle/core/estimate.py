"""An estimate is a number with its 95% interval, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from oracle.core.json_form import JsonResult, Reason


@dataclass(frozen=True)
class Estimate(JsonResult):
    """`ci` is the value's 95% interval. `reason` says why something is null, or what limits the interval."""

    value: float | None
    ci: tuple[float, float] | None = None
    reason: Reason = ""

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(None, None, reason)

    def __str__(self) -> str:
        return self.in_words(".3g")

    def in_words(self, form: str = ".3f") -> str:
        if self.value is None:
            return f"undefined: {self.reason}"
        interval = f"95% interval {self.ci[0]:{form}} to {self.ci[1]:{form}}" if self.ci else ""
        return f"{self.value:{form}}  ({'; '.join(filter(None, [interval, self.reason]))})"


def in_digits(value: float, digits: int = 3) -> str:
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value:z#.{digits}g}".removesuffix(".")
    return "0" if value == 0 else text.replace("-", "−")


def t_critical(degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))


def share(hits: int, total: int) -> Estimate:
    """Return the share of independent trials that hit, with its Clopper-Pearson interval. 0 of 0 is undefined."""
    return Estimate(hits / total, _clopper_pearson(hits, total)) if total else Estimate.undefined("nothing was counted")


def clustered_share(hits: ArrayLike, totals: ArrayLike) -> Estimate:
    """Return the share of clustered trials that hit, given each cluster's hits and its trials (all above zero).

    The interval is Korn and Graubard's: Clopper-Pearson at the effective sample size. One cluster gives no interval.
    """
    hit, total = np.asarray(hits, dtype=float), np.asarray(totals, dtype=float)
    clusters, trials = len(total), total.sum()
    value = float(hit.sum() / trials)
    if clusters < 2:
        return Estimate(value, None, "an interval needs pairs from at least two images")
    if value in (0, 1):  # nothing shows how alike a cluster's trials are, so each cluster counts once
        return Estimate(value, _clopper_pearson(value * clusters, clusters))
    variance = clusters / (clusters - 1) * np.sum((hit - value * total) ** 2) / trials**2
    effective = min(trials, value * (1 - value) / variance) if variance else trials
    effective *= (ndtri(0.975) / t_critical(clusters - 1)) ** 2
    return Estimate(value, _clopper_pearson(value * effective, effective))


def weighted_share(hits: ArrayLike, weights: ArrayLike) -> Estimate:
    """Return the weighted share of hits among one or more trials, with Clopper-Pearson at Kish's effective size."""
    weight = np.asarray(weights, dtype=float)
    value = min(1.0, float(np.average(np.asarray(hits), weights=weight)))
    effective = weight.sum() ** 2 / (weight @ weight)
    return Estimate(value, _clopper_pearson(value * effective, effective))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their number by Holm's method, and keep their order."""
    from statsmodels.stats.multitest import multipletests  # it brings pandas, which takes a second

    return list(map(float, multipletests(p_values, method="holm")[1])) if p_values else []


def _clopper_pearson(hits: float, total: float) -> tuple[float, float]:
    """Return the 95% interval for counts that need not be whole. It reaches 0 for no hits, and 1 for all."""
    # statsmodels gives the same, but would bring pandas into every web process that shows a run.
    low = betaincinv(hits, total - hits + 1, 0.025) if hits > 0 else 0
    high = betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1
    return float(low), float(high)
