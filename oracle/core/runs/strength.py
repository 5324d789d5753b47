"""This module shows how a mutation's failures grow with its strength, and lays that out as a chart."""

from dataclasses import dataclass
from math import ceil

from oracle.core.estimate import Estimate
from oracle.core.runs.histogram import PLOT_HEIGHT, PLOT_WIDTH

BANDS = 5


def band_of(strength: float) -> int:
    """Return the band of a strength from 0 to 1. A band holds its upper edge, where a corruption's severity lies."""
    return max(0, ceil(round(strength * BANDS, 6)) - 1)


@dataclass(frozen=True)
class StrengthBand:
    """A band holds the pairs of one mutation in one range of strengths, without any that were hunted or steered."""

    low: float
    high: float
    pairs: int
    label_change_rate: Estimate
    confirmed_defect_rate: Estimate


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    ends: tuple[float, float] | None  # of its interval


@dataclass(frozen=True)
class StrengthCurve:
    mutation: str
    title: str
    bands: list[StrengthBand]  # those that have pairs, weakest first

    @property
    def lines(self) -> dict[str, list[Point]]:
        """Return the chart's points for both rates. They stand a little apart, so that their intervals both show."""
        return {
            "changed": self._points([band.label_change_rate for band in self.bands], -8),
            "confirmed": self._points([band.confirmed_defect_rate for band in self.bands], 8),
        }

    def _points(self, rates: list[Estimate], offset: int) -> list[Point]:
        def height(rate: float) -> float:
            return round(PLOT_HEIGHT * (1 - rate), 1)

        return [
            Point(
                round(PLOT_WIDTH * (band.low + band.high) / 2 + offset),
                height(rate.value),
                rate.ci and (height(rate.ci[0]), height(rate.ci[1])),
            )
            for band, rate in zip(self.bands, rates, strict=True)
            if rate.value is not None
        ]
