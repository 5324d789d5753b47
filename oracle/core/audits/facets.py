"""A facet is a way to divide a run's pairs: by mutation, by class, by right and wrong, or by a column of the table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from oracle.core.audits.audit import PairRow
from oracle.core.errors import InputError, require_choice
from oracle.core.mutations import described
from oracle.core.readers.classes import label_key
from oracle.core.readers.numbers import MISSING, NumberFormat, parse_number
from oracle.core.readers.tables import column_key

MUTATION, CLASS, PREDICTION = "mutation", "class", "prediction"
BLANK = "(blank)"
MOST_NUMBERS = 12  # a numeric column with more values is cut at its quartiles
FEWEST_IMAGES = 5  # in a slice that is tested


@dataclass(frozen=True)
class Facet:
    name: str
    slices: dict[str, list[int]]  # the positions of each value's pairs
    images: dict[str, int]  # the number of images that each value has

    def largest(self, most: int) -> list[str]:
        """Return up to `most` values, those with the most images, in their own order."""
        kept = set(sorted(self.slices, key=lambda value: -self.images[value])[:most])
        return [value for value in self.slices if value in kept]

    @property
    def is_testable(self) -> bool:
        return len(self.slices) > 1 and max(self.images.values()) >= FEWEST_IMAGES


def facets_of(rows: Sequence[PairRow]) -> dict[str, Facet]:
    """Return every facet of these pairs. An image's class is its true label or, if none has one, its prediction."""
    is_labelled = any(row.true_label for row in rows)
    values = {
        MUTATION: [described(row.outcome.mutation).title for row in rows],
        CLASS: [row.true_label if is_labelled else row.outcome.class_name for row in rows],
    }
    if any(row.right is not None for row in rows):
        values[PREDICTION] = [{True: "right", False: "wrong", None: ""}[row.right] for row in rows]
    orders: dict[str, list[str]] = {}
    for title in dict.fromkeys(title for row in rows for title in row.columns):
        name = f"{title} (column)" if title.casefold() in (MUTATION, CLASS, PREDICTION) else title
        values[name], orders[name] = _grouped([row.columns.get(title, "") for row in rows])
    return {name: _facet(name, own, orders.get(name) or sorted(set(own)), rows) for name, own in values.items()}


def chosen_facets(facets: dict[str, Facet], names: Sequence[str]) -> list[Facet]:
    """Return the facets that a user named, whatever their letter case."""
    known = {column_key(name): name for name in facets} | {name: name for name in facets}
    try:
        found = [
            known.get(name) or known.get(column_key(name)) or require_choice("column", name, facets) for name in names
        ]
    except InputError as error:
        raise InputError(f"The pairs cannot be sliced so. {error}") from None
    return [facets[name] for name in dict.fromkeys(found)]


def _facet(name: str, values: Sequence[str], order: Sequence[str], rows: Sequence[PairRow]) -> Facet:
    positions = defaultdict(list)
    for at, value in enumerate(values):
        positions["" if value == BLANK else value].append(at)
    slices = {value or BLANK: positions[value] for value in (*filter(None, order), "") if value in positions}
    return Facet(name, slices, {value: len({rows[at].outcome.source for at in own}) for value, own in slices.items()})


def _grouped(cells: list[str]) -> tuple[list[str], list[str]]:
    """Return each cell's slice, and the slices in order. Letter case and spacing make no difference."""
    distinct = list(dict.fromkeys(cell for cell in cells if cell.lower() not in MISSING))
    mark = NumberFormat.of(distinct).decimal("", frozenset())
    parsed = {cell: None if mark is None else parse_number(cell, mark) for cell in distinct}
    numbers = {cell: number for cell, number in parsed.items() if number is not None}
    if not numbers or len(numbers) < len(distinct):
        spelling = {label_key(cell): cell for cell in reversed(distinct)}
        return [spelling.get(label_key(cell), cell) for cell in cells], sorted({*spelling.values(), *set(cells)})
    if len(set(numbers.values())) <= MOST_NUMBERS:
        titles = {number: cell for cell, number in reversed(numbers.items())}
        return [titles[numbers[cell]] if cell in numbers else "" for cell in cells], [
            titles[at] for at in sorted(titles)
        ]
    ordered = np.sort([numbers[cell] for cell in cells if cell in numbers])
    starts = np.unique([0, *np.searchsorted(ordered, np.quantile(ordered, (0.25, 0.5, 0.75), method="lower"), "right")])
    bounds = [(ordered[start], ordered[stop - 1]) for start, stop in pairwise([*starts, len(ordered)]) if stop > start]
    names = [f"{low:g} to {high:g}" if high > low else f"{low:g}" for low, high in bounds]
    highs = [high for _, high in bounds]
    bins = {cell: names[np.searchsorted(highs, number)] for cell, number in numbers.items()}
    return [bins.get(cell, "") for cell in cells], names
