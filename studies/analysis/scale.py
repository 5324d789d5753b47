"""This module defines the axis along which a metric is binned, fitted and drawn."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.numeric import Codes, Values

SHARES = ("iou", "strength")  # metrics that run from 0 to 1
TITLES = {
    "iou": "IoU",
    "strength": "Strength",
    "area": "Area",
    "confidence": "Confidence",
    "sars_term": "SARS term",
    "l0": "L0",
    "l1": "L1",
    "l2": "L2",
    "dp": "ΔP",
}


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False

    @classmethod
    def of(cls, values: Values, metric: str = "") -> Self:
        """Choose a scale for the values. With no values, or for a metric that is a share, it runs from 0 to 1.

        It is logarithmic where the values span two orders of magnitude and crowd at the low end, as SARS terms do.
        """
        if not len(values):
            return cls(0, 1)
        low, high = float(values.min()), float(values.max())
        if metric.lower() in SHARES and low >= 0 and high <= 1:
            return cls(0, 1)
        return cls(low, high, log=low > 0 and high > 100 * low and bool(np.median(values) < high / 10))

    def between(self, low: float | None, high: float | None) -> Self:
        if self.log:
            return self  # a logarithmic scale already ends at the lowest and highest values
        return replace(self, low=self.low if low is None else low, high=self.high if high is None else high)

    def position(self, values: ArrayLike) -> Values:
        """Map values to positions, from 0 at the low end to 1 at the high end. A scale of no width gives 0."""
        low, high, at = (self._straight(each) for each in (self.low, self.high, values))
        return np.asarray((at - low) / (high - low) if high > low else at * 0)

    def value(self, positions: ArrayLike) -> Values:
        low, high = self._straight(self.low), self._straight(self.high)
        at: Values = low + np.asarray(positions, dtype=float) * (high - low)
        return np.exp(at) if self.log else at

    def edges(self, bins: int) -> Values:
        return self.value(np.arange(bins + 1) / bins)

    def bin_of(self, values: ArrayLike, bins: int) -> Codes:
        """Return each value's bin, from 0 to bins - 1. A bin includes its lower edge, and the last both edges."""
        return np.clip(self.position(values) * bins + 1e-9, 0, bins - 1).astype(np.intp)

    def _straight(self, values: ArrayLike) -> Values:
        plain = np.asarray(values, dtype=float)
        return np.log(plain) if self.log else plain


def metric_title(metric: str) -> str:
    return TITLES.get(metric.lower(), metric)
