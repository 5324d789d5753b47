"""A quota makes a run generate pairs until chosen sets of them are full."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from oracle.core.errors import InputError

Bin = tuple[float, float]


@dataclass(frozen=True)
class Quota:
    """A quota asks for `each` same-label pairs in every IoU bin.

    Without bins, it asks for `each` same-label pairs and `each` changed-label pairs.
    """

    each: int
    bins: tuple[Bin, ...] = ()

    def __post_init__(self) -> None:
        if self.each < 1:
            raise InputError("A quota needs at least one pair in each set.")

    def counts(self, pairs: Iterable[tuple[bool, float | None]]) -> dict[str, int]:
        """Count the pairs in each set, given whether each pair kept its label, and its IoU."""
        names = [f"IoU {low:g} to {high:g}" for low, high in self.bins] or ["Same label", "Changed label"]
        counts = dict.fromkeys(names, 0)
        for same_label, iou in pairs:
            if not self.bins:
                counts[names[not same_label]] += 1
            elif same_label and iou is not None:
                for name, (low, high) in zip(names, self.bins, strict=True):
                    counts[name] += low <= iou < high or iou == high == 1
        return counts

    def is_full(self, pairs: Iterable[tuple[bool, float | None]]) -> bool:
        return min(self.counts(pairs).values()) >= self.each


def parse_bins(text: str) -> tuple[Bin, ...]:
    """Parse IoU ranges such as `0-0.2, 0.8-1`."""
    bins = []
    for part in filter(str.strip, text.split(",")):
        match = re.fullmatch(r"\s*(\d*\.?\d+)\s*(?:-|–|to)\s*(\d*\.?\d+)\s*", part)
        if not match or not 0 <= float(match[1]) < float(match[2]) <= 1:
            raise InputError(f"{part.strip()!r} is not an IoU bin. Write rising ranges within 0 to 1: 0-0.2, 0.8-1.")
        bins.append((float(match[1]), float(match[2])))
    return tuple(dict.fromkeys(bins))
