"""This module counts IoUs into equal bins, and lays the counts out as a chart."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

BINS = 20
PLOT_WIDTH, PLOT_HEIGHT = 600, 200


def bin_of(iou: float, bins: int) -> int:
    """Return the bin of an IoU from 0 to 1. A bin holds its lower edge, and the last holds 1 as well."""
    return min(int(iou * bins + 1e-9), bins - 1)  # the margin keeps 0.35 * 20 from falling under 7


@dataclass(frozen=True)
class Bar:
    low: float
    high: float
    count: int
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Histogram:
    counts: tuple[int, ...]

    @classmethod
    def of(cls, ious: Iterable[float], bins: int = BINS) -> "Histogram":
        counts = [0] * bins
        for iou in ious:
            counts[bin_of(iou, bins)] += 1
        return cls(tuple(counts))

    @property
    def total(self) -> int:
        return sum(self.counts)

    @property
    def tallest(self) -> int:
        return max(self.counts)

    @property
    def cumulative(self) -> list[float]:
        """Return the share of IoUs under each bin's upper edge. An empty histogram gives zeros."""
        return [count / max(self.total, 1) for count in accumulate(self.counts)]

    @property
    def bars(self) -> list[Bar]:
        bins = len(self.counts)
        width = PLOT_WIDTH / bins
        heights = [round(PLOT_HEIGHT * count / max(self.tallest, 1), 1) for count in self.counts]
        return [
            Bar(at / bins, (at + 1) / bins, count, at * width + 1, PLOT_HEIGHT - height, width - 2, height)
            for at, (count, height) in enumerate(zip(self.counts, heights, strict=True))
        ]

    @property
    def cumulative_points(self) -> str:
        """Return the cumulative curve as the `points` of an SVG polyline."""
        step = PLOT_WIDTH / len(self.counts)
        return " ".join(
            f"{at * step:g},{PLOT_HEIGHT * (1 - share):.1f}" for at, share in enumerate([0, *self.cumulative])
        )
