"""This module defines the input of every analysis: a long table of item, rater and label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from oracle.core.numeric import Codes, Flags, Values

Counts = NDArray[np.signedinteger[Any]]  # (items, categories)

MANY_CELLS = 10_000_000


@dataclass(frozen=True)
class Factor:
    """A factor is a column of names, stored as each row's index into `names`."""

    codes: Codes
    names: Sequence[str]

    def where(self, keep: Flags | Codes) -> "Factor":
        return Factor(self.codes[keep], self.names)


@dataclass(frozen=True)
class Ratings:
    """This class holds ratings as arrays with one entry for each rating.

    Items, raters and labels are numbered from zero, and labels follow the order of `categories`.
    """

    items: Codes
    raters: Codes
    labels: Codes
    categories: Sequence[str]
    metric: Values | None = None  # NaN where a rating has none
    item_names: Sequence[str] = ()
    rater_names: Sequence[str] = ()
    numbers: Mapping[str, Values] = field(default_factory=dict)  # further columns, NaN where blank
    groups: Mapping[str, Factor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def counts(self) -> Counts:
        counts = self.sparse_counts()
        return np.asarray(counts.astype(count_type(*counts.shape)).toarray())

    def sparse_counts(self, items: int = 0) -> sparse.csr_array:
        """Return the table of `counts` without its empty cells, in at least `items` rows."""
        shape = max(items, self.items.max(initial=-1) + 1), len(self.categories)
        return sparse.csr_array((np.ones(len(self), dtype=np.int64), (self.items, self.labels)), shape=shape)

    def where(self, keep: Flags | Codes) -> Self:
        """Return the selected ratings. Items and raters keep their numbers."""
        return replace(
            self,
            items=self.items[keep],
            raters=self.raters[keep],
            labels=self.labels[keep],
            metric=None if self.metric is None else self.metric[keep],
            numbers={name: values[keep] for name, values in self.numbers.items()},
            groups={name: factor.where(keep) for name, factor in self.groups.items()},
        )

    def measured(self) -> tuple[Self, Values]:
        """Return the ratings that have a value of the metric, and those values."""
        if self.metric is None:
            raise ValueError("These ratings have no metric.")
        known = ~np.isnan(self.metric)
        return self if known.all() else self.where(known), self.metric[known]

    def item_means(self, values: Values) -> Values:
        """(ratings,) values -> (items,) means. An item with no rating gets NaN."""
        sizes = np.bincount(self.items)
        return np.where(sizes > 0, np.bincount(self.items, values) / np.maximum(sizes, 1), np.nan)


def count_type(items: int, categories: int) -> type[np.signedinteger[Any]]:
    """Return the type of a count table's cells. A huge table has 32-bit ones, for half the memory."""
    return np.int32 if items * categories > MANY_CELLS else np.int64


def numbered(names: Sequence[object]) -> Codes:
    """Number the names from zero in order of first appearance. Equal names get equal numbers."""
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(name, len(codes)) for name in names], dtype=np.intp)
