"""This module notices a ratings table that has no header, and finds the columns of one that is said to have none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise

from oracle.core.errors import InputError
from oracle.core.readers.as_read import listed
from oracle.core.readers.classes import label_key
from oracle.core.readers.column_kinds import counts_rows
from oracle.core.readers.numbers import MISSING, parse_number
from oracle.core.readers.tables import Table
from studies.analysis.reading import Reading

SAMPLE_CELLS = 200_000


def sampled(table: Table) -> tuple[Table, list[list[str]]]:
    """Return the table with its rows still unread, and the cells of its first rows."""
    top = list(islice(table.rows, 2 + SAMPLE_CELLS // len(table.header)))
    return replace(table, rows=chain(top, table.rows)), [cells for _, cells in top]


def require_header(table: Table, sample: list[list[str]], *, of_counts: bool) -> None:
    """Refuse a table whose first row looks like the rows below it."""
    if sample and _is_data(table.header, sample, of_counts):
        raise InputError(
            f"{table.name} seems to have no header row: it starts with {listed(table.header, 6)}. "
            "Say so with --no-header, or give --header if these are the columns' titles."
        )


def _is_data(header: list[str], sample: list[list[str]], of_counts: bool) -> bool:
    first = re.sub(r"\d+", "#", header[0])
    if "#" in first != "#" and all(re.sub(r"\d+", "#", cells[0]) == first for cells in sample[:5]):
        return True  # img0 above img1, img2 and so on
    titles = [title for title in header if title.lower() not in MISSING]
    keys = set(map(label_key, titles))
    seen = {label_key(text) for text in {text for cells in sample for text in cells}}
    numbers = [title for title in titles if parse_number(title) is not None]
    if numbers and len(numbers) >= len(titles) - 1:
        if len(keys) < len(titles):
            return True
        if of_counts:  # categories such as 1 to 5 stand in order
            values = [parse_number(text) or 0 for text in numbers]
            return len({round(after - before, 6) for before, after in pairwise(values)}) > 1 and (
                values != sorted(values) or values[0] == 0
            )
        if len(numbers) == len(header):  # raters may be numbered, but then seldom by just the numbers of the scale
            return keys <= seen or not counts_rows(header, 2)
        return bool(header[0]) and not counts_rows(numbers, 2) and set(map(label_key, numbers)) <= seen
    return not of_counts and 2 * sum(label_key(title) in seen for title in titles) >= max(1, len(titles))


def long_columns(table: Table, sample: list[list[str]], reading: Reading) -> Reading | None:
    """Return the reading of a table without a header as a long one, or None if it is not one.

    Its columns are taken to be item, rater and label, in that order, where the user has not numbered them.
    """
    is_stated = reading.layout == "long" or bool(reading.label) or bool(reading.item and reading.rater)
    if not is_stated and (
        reading.layout or reading.raters_in_rows or reading.raters_in_columns or not are_triples(sample)
    ):
        return None
    given = {role: getattr(reading, role) for role in ("item", "rater", "label")}
    others = [table.column(each) for each in (*given.values(), reading.metric, reading.truth, *reading.by) if each]
    free = iter(table.choose(reading.columns) or [at for at in range(len(table.header)) if at not in others])
    try:
        given = {role: number or str(next(free) + 1) for role, number in given.items()}
    except StopIteration:
        raise InputError(f"{table.name} needs three columns: an item, a rater and a label.") from None
    if not (reading.label or reading.columns) and next(free, None) is not None:
        raise InputError(
            f"{table.name} has {len(table.header)} columns, so it is unclear which holds the labels. Number them, as "
            "in --item 1 --rater 2 --label 3."
        )
    if not (reading.item or reading.rater or reading.columns):
        items, raters = (
            _agreement(sample, int(given[role]) - 1, int(given["label"]) - 1) for role in ("item", "rater")
        )
        if raters > items:
            raise InputError(
                f"{table.name}: labels agree more within column {given['rater']} than within column {given['item']}, "
                "so it is unclear which holds the items. Number the columns, as in --item 2 --rater 1 --label 3."
            )
    return replace(reading, columns=(), **given)


def are_triples(sample: Sequence[Sequence[str]]) -> bool:
    """Tell whether each row is a rating: the first two cells both repeat, but seldom together, and are not labels."""
    if len(sample[0]) < 3:
        return False
    first, second, third = ({cells[at] for cells in sample} for at in range(3))
    are_distinct = len({tuple(cells[:2]) for cells in sample}) > 0.9 * len(sample)
    are_labels = max(len(first - third) / len(first), len(second - third) / len(second)) < 0.5
    return are_distinct and max(len(first), len(second)) < len(sample) and not are_labels


def _agreement(sample: list[list[str]], by: int, label: int) -> float:
    sizes, same = Counter(cells[by] for cells in sample), Counter((cells[by], cells[label]) for cells in sample)
    return sum(n * (n - 1) for n in same.values()) / max(1, sum(n * (n - 1) for n in sizes.values()))
