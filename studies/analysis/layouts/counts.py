"""This module reads tables of counts, which have a row for each item and a column for each category."""

import re
from functools import cache
from operator import itemgetter

import numpy as np

from oracle.core.errors import InputError
from oracle.core.numeric import Codes
from oracle.core.readers.as_read import PREVIEW_COLUMNS, PREVIEW_ROWS
from oracle.core.readers.classes import label_key
from oracle.core.readers.column_kinds import counts_rows
from oracle.core.readers.numbers import DECIMALS, MISSING, parse_number
from oracle.core.readers.tables import Table, column_key, from_text_cell
from studies.analysis.labels import natural_order
from studies.analysis.layouts.headers import sampled
from studies.analysis.layouts.titles import ITEM_COLUMNS, kind_of_title
from studies.analysis.ratings import Counts, count_type
from studies.analysis.reading import Reading, require_few_categories

CATEGORY_WORDS = (
    "n",
    "no",
    "true",
    "correct",
    "agree",
    "disagree",
    "day",
)  # in a table of ratings, these title no rater
SURELY_NO_CATEGORY = ("total", "totals", "sum", "year", "timestamp")
NOT_A_COUNT, MOST_IN_A_CELL = -1, 2**31 - 1
THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_counts(table: Table, reading: Reading) -> tuple[Counts, list[str], bool]:
    """Return the (items, categories) counts, the categories, and whether those are ordered."""
    if reading.metric or reading.truth:
        raise InputError(f"{table.name} holds counts, and a curve needs to know who gave each answer.")
    table, sample = sampled(table)
    item, columns = _columns(table, sample, reading)
    titles = list({label_key(table.header[at]): from_text_cell(table.header[at]) for at in columns}.values())
    require_few_categories(table.name, len(titles), 0)
    natural = natural_order(titles)
    categories = list(reading.categories) or [titles[at] for at in natural or range(len(titles))]
    places = {label_key(category): at for at, category in enumerate(categories)}
    if extra := [title for title in titles if label_key(title) not in places]:
        raise InputError(
            f"{table.name} has a column {extra[0]!r}, which is not in --categories. Add it there, or name the "
            "columns of counts with --columns."
        )
    counts = _counts(
        table, reading, item, columns, [places[label_key(table.header[at])] for at in columns], len(places)
    )
    if not counts.any():
        raise InputError(f"{table.name} holds no ratings.")
    if not (reading.columns or reading.categories):
        _require_only_counts(table, counts, categories)
    table.as_read.layout = "counts: a column for each category"
    table.use("item", [item])
    table.use("categories", columns)
    shown = counts[:PREVIEW_ROWS, :PREVIEW_COLUMNS].tolist()
    table.as_read.show(["item", *categories], [[number, *row] for number, row in enumerate(shown, 1)])
    return counts, categories, bool(reading.categories) or natural is not None


def _columns(table: Table, sample: list[list[str]], reading: Reading) -> tuple[int | None, list[int]]:
    """Return the column that names the items, if there is one, and the columns of counts."""
    chosen, cells = table.choose(reading.columns), list(zip(*sample, strict=True)) or [()] * len(table.header)
    item = table.column(reading.item) if reading.item else table.find(*ITEM_COLUMNS, "subject", "id")
    columns: list[int] = []
    for at, title in enumerate(table.header):
        if at == item:
            continue
        filled = [text for text in set(cells[at]) if not reading.is_missing(text)]
        if chosen or label_key(title) in reading.declared:
            kind = "not chosen" if chosen and at not in chosen else ""
        elif label_key(title) in map(label_key, reading.missing):
            kind = "no answer"
        elif filled and all(parse_number(text) is None for text in filled):
            kind = "text"
        else:
            kind = _kind_of(table, at, is_empty=not filled)
        if kind and item is None and kind != "not chosen" and len(set(cells[at])) == len(sample) > len(columns) == 0:
            item = at
        elif kind:
            table.leave_out(at, kind)
        else:
            columns.append(at)
    if not columns:
        raise InputError(f"{table.name} has no column of counts. Name them with --columns.")
    if not chosen and item is None and counts_rows(cells[columns[0]], 4):
        raise InputError(
            f"{table.name}: {table.title(columns[0])} counts the rows. Name it with --item, or name the columns of "
            "counts with --columns."
        )
    names = [] if item is None else [label_key(text) for text in cells[item]]
    is_stated = chosen or reading.item or table.find(*ITEM_COLUMNS) is not None
    if not is_stated and len(names) > 1 and names == [label_key(table.header[at]) for at in columns]:
        raise InputError(
            f"{table.name} has the same names down and across, like a cross-table of two raters, which cannot be "
            "read. If its rows are items, name their column with --item."
        )
    return item, columns


def _kind_of(table: Table, at: int, *, is_empty: bool) -> str:
    """Return why a numeric column holds no counts, or a blank if it does. A title that could mean either is refused."""
    title, key = table.header[at], column_key(table.header[at])
    if not title and (at == 0 or is_empty):
        return "empty" if is_empty else "an index"
    kind = "" if key in CATEGORY_WORDS else kind_of_title(title)
    if kind in ("an index", "an id", "a metric") or (kind and is_empty) or key in SURELY_NO_CATEGORY:
        return kind
    if kind or not title or key in ("label", "class", "target"):
        raise _stray(table, table.title(at))
    return ""


def _stray(table: Table, title: str) -> InputError:
    return InputError(
        f"{table.name}: {title} does not look like the other columns of counts. Name those that hold counts with "
        "--columns."
    )


def _counts(
    table: Table, reading: Reading, item: int | None, columns: list[int], places: list[int], width: int
) -> Counts:
    @cache
    def count_of(text: str) -> int:
        if text.lower() in MISSING or text in reading.missing:
            return 0
        # A count is whole, so the mark in 1,250 groups thousands. Only 1,000 could be either.
        mark = DECIMALS.get(reading.decimal, "")
        if not mark and THOUSANDS.fullmatch(text):
            return NOT_A_COUNT if text.endswith("000") or "." in text else int(text.replace(",", ""))
        number = parse_number(text, mark)
        return (
            int(number) if number is not None and 0 <= number <= MOST_IN_A_CELL and number.is_integer() else NOT_A_COUNT
        )

    pick, targets, rows = itemgetter(*columns, columns[0]), np.array(places), []
    for row, cells in table.rows:
        if item is not None and column_key(cells[item]) in ("total", "totals", "sum"):
            table.as_read.warnings.append("Left out a row of totals.")
            continue
        values = np.fromiter(map(count_of, pick(cells)), np.int64, len(columns))
        if values.min() == NOT_A_COUNT:
            at = columns[values.argmin()]
            way = (
                "Name the decimal mark with --decimal"
                if THOUSANDS.fullmatch(cells[at])
                else "Name the columns of counts with --columns"
            )
            raise table.error(row, f"{table.title(at)} is {cells[at]!r}, which is not a plain count. {way}.")
        filled = values.nonzero()[0]
        rows.append((targets[filled], values[filled]))
        require_few_categories(table.name, width, len(rows))
    if len(rows) > 3 and _is_total(rows[-1], rows[:-1], width):
        table.as_read.warnings.append("Left out the last row, which holds the totals.")
        rows.pop()
    counts = np.zeros((len(rows), width), dtype=count_type(len(rows), width))
    for line, (where, values) in zip(counts, rows, strict=True):
        np.add.at(line, where, values)
    return counts


def _is_total(last: tuple[Codes, Counts], others: list[tuple[Codes, Counts]], width: int) -> bool:
    """Tell whether a row, as its filled columns and their counts, is the sum of the others."""
    where, values = (np.concatenate(parts) for parts in zip(*others, strict=True))
    return bool(values.size) and np.array_equal(np.bincount(where, values, width), np.bincount(*last, width))


def _require_only_counts(table: Table, counts: Counts, categories: list[str]) -> None:
    """Refuse a column that is the sum of the others, or without which every item has the same number of ratings."""
    totals = counts.sum(1)
    if len(counts) < 4 or len(categories) < 3:
        return
    for category, column in zip(categories, counts.T, strict=True):
        rest = totals[:50] - column[:50]
        is_huge = column[:50].min() > 10 * max(10, rest.max())
        if (
            is_huge
            or (rest == column[:50]).all()
            or (np.ptp(rest) == 0 < rest[0] and np.ptp(totals[:50]) and column[:50].mean() > 0.5)
        ):
            raise _stray(table, category)
