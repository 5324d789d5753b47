"""The one shape that every analysis takes: a long table of item, rater and label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.intp]
Counts = NDArray[np.int64]  # (items, categories)
Values = NDArray[np.float64]


@dataclass(frozen=True)
class Ratings:
    """One entry for each rating. Items, raters and labels are numbered from zero, labels in `categories`' order."""

    items: Codes
    raters: Codes
    labels: Codes
    categories: Sequence[str]
    metric: Values | None = None

    def counts(self) -> Counts:
        items, width = self.items.max(initial=-1) + 1, len(self.categories)
        return np.bincount(self.items * width + self.labels, minlength=items * width).reshape(items, width)


def numbered(names: Sequence[object]) -> Codes:
    """Equal names get equal numbers, in order of first appearance."""
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(name, len(codes)) for name in names], dtype=np.intp)
