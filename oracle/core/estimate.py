"""A number with its 95% interval, or the reason why there is none."""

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


def in_digits(value: float, digits: int = 3) -> str:
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value:z#.{digits}g}".removesuffix(".")
    return "0" if value == 0 else text.replace("-", "−")


def t_critical(degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))


def share(hits: int, total: int) -> Estimate:
    """A share of independent trials, with the Clopper-Pearson interval."""
    return Estimate(hits / total, _beta_interval(hits, total)) if total else Estimate.undefined("nothing was counted")


def clustered_share(hits: ArrayLike, totals: ArrayLike) -> Estimate:
    """A share of trials that come in clusters, given each cluster's hits and trials (all above zero).

    Korn and Graubard's interval: Clopper-Pearson at the sample size that the clusters are worth.
    """
    hit, total = np.asarray(hits, dtype=float), np.asarray(totals, dtype=float)
    clusters, trials = len(total), total.sum()
    value = float(hit.sum() / trials)
    if clusters < 2:
        return Estimate(value, None, "an interval needs pairs from at least two images")
    if value in (0, 1):  # nothing shows how alike a cluster's trials are, so each cluster counts once
        return Estimate(value, _beta_interval(value * clusters, clusters))
    variance = clusters / (clusters - 1) * np.sum((hit - value * total) ** 2) / trials**2
    worth = min(trials, value * (1 - value) / variance) if variance else trials
    worth *= (ndtri(0.975) / t_critical(clusters - 1)) ** 2
    return Estimate(value, _beta_interval(value * worth, worth))


def weighted_share(hits: ArrayLike, weights: ArrayLike) -> Estimate:
    """Clopper-Pearson at Kish's effective sample size. There must be at least one trial."""
    weight = np.asarray(weights, dtype=float)
    value, worth = min(1.0, float(np.average(np.asarray(hits), weights=weight))), weight.sum() ** 2 / (weight @ weight)
    return Estimate(value, _beta_interval(value * worth, worth))


def _beta_interval(hits: float, total: float) -> tuple[float, float]:
    low = betaincinv(hits, total - hits + 1, 0.025) if hits > 0 else 0
    high = betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1
    return float(low), float(high)
