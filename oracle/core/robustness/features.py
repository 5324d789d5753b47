"""This module reads tables of numeric features, in which each row has a label and may have a group."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np

from oracle.core.errors import InputError, LimitError, require_choice
from oracle.core.numeric import Flags, Values
from oracle.core.readers.as_read import PREVIEW_ROWS, AsRead, listed
from oracle.core.readers.column_kinds import only_names_rows
from oracle.core.readers.limits import MAX_IMAGES
from oracle.core.readers.numbers import MISSING, parse_number
from oracle.core.readers.tables import Table, column_key, read_table, settled

LABEL_TITLES = ("label", "class", "target")
NAME_TITLES = ("id", "name", "file", "index")
MISSING_CODES = (-99, -999, -9999)
MOST_CELLS = 50_000_000
NamedFile = tuple[str, bytes]


@dataclass(frozen=True)
class Features:
    titles: list[str]
    values: Values  # (rows, features)
    low: Values
    high: Values
    movable: Flags
    names: list[str]
    labels: list[str]
    groups: list[str]
    warnings: list[str]
    as_read: AsRead = field(default_factory=AsRead)

    @property
    def ranges(self) -> Values:
        """Return high - low for each feature. A constant feature gets 1, and is never movable."""
        return np.where(self.high > self.low, self.high - self.low, 1)


def read_features(
    file: NamedFile,
    *,
    label: str = "",
    group: str = "",
    ranges: NamedFile | None = None,
    fixed: Sequence[str] = (),
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    encoding: str = "",
    decimal: str = "",
    keeps_ids: bool = False,
) -> Features:
    """Read a table of features, with the range of each and whether an attack may change it.

    The features are the `columns` given, or else every numeric column but those to `ignore`, indices and ids. The file
    `ranges` has the columns feature, low and high, and optionally fixed. Without it, a feature's range runs from its
    lowest to its highest value in the table. `keeps_ids` reads a table as version 1 did, for the models trained on it.
    """
    table = read_table(*file, known=(*LABEL_TITLES, *filter(None, (label, group))), encoding=encoding)
    if 2 * sum(parse_number(title) is not None and not title.isdecimal() for title in table.header) > len(table.header):
        raise InputError(f"{table.name} seems to have no header: it starts with {listed(table.header, 5)}. Add one.")
    labelled = table.column(label) if label else table.find(*LABEL_TITLES)
    if labelled is None:
        raise InputError(f"{table.name} has no column called 'label'. Name one with --label: {listed(table.header)}.")
    grouped, chosen = table.column(group) if group else table.find("group"), table.choose(columns)
    named = None if (at := table.find(*NAME_TITLES)) in chosen else at
    rows, cells = _columns_of(table)
    for row, text in zip(rows, cells[labelled], strict=True):
        if text.lower() in MISSING:
            raise table.error(row, f"the {table.header[labelled]} is blank.")
    ignored, others = table.choose(ignore), []
    for at, title in enumerate(table.header):
        if at in (labelled, named) or (at == grouped and at not in chosen):
            continue
        if at in ignored or (chosen and at not in chosen):
            table.leave_out(at, "not chosen")
        elif not chosen and (not title or (not keeps_ids and only_names_rows(title, cells[at], is_first=at == 0))):
            table.leave_out(at, "an index or an id")
        else:
            table.find(title)  # refuses a title that comes twice
            others.append(at)
    for at in () if chosen else (at for at in others if column_key(table.header[at]) in LABEL_TITLES):
        table.as_read.warnings.append(f"{table.header[at]} is titled like a label. If it is one, give it in --ignore.")
    marks = table.decimal_marks({at: set(cells[at]) for at in others}, decimal)
    found = {at: _numbers(table, at, rows, cells[at], marks[at], is_needed=bool(chosen)) for at in others}
    kept = {at: numbers for at, numbers in found.items() if numbers is not None}
    if not kept:
        raise InputError(f"{table.name} needs rows, and at least one numeric column besides the label.")
    titles, values = [table.header[at] or table.title(at) for at in kept], np.column_stack(list(kept.values()))
    low, high, movable = values.min(0), values.max(0), np.ones(len(kept), dtype=bool)
    if ranges:
        limits = read_table(*ranges, known=("feature", "low", "high", "min", "max"), encoding=encoding)
        _apply_ranges(limits, titles, low, high, movable, decimal)
        table.as_read.notes += limits.as_read.notes
    if (outside := (values < low) | (values > high)).any():
        at, feature = np.argwhere(outside)[0]
        allowed = f"{low[feature]:g} to {high[feature]:g}"
        raise table.error(rows[at], f"{titles[feature]} is {values[at, feature]:g}, outside its range of {allowed}.")
    movable[[_feature_index(name, titles) for name in fixed]] = False
    if not (movable := movable & (high > low)).any():
        raise InputError(f"No feature of {table.name} may change, so there is nothing to attack.")
    names = [f"row {number}" for number in range(1, len(rows) + 1)] if named is None else list(cells[named])
    labels, groups = (_one_spelling(cells[at]) for at in (labelled, labelled if grouped is None else grouped))
    as_read = table.as_read
    as_read.layout, as_read.labels_from = "a table of features", [f"column {table.header[labelled]}"]
    for role, used in (("name", [named]), ("group", [grouped]), ("features", list(kept))):
        table.use(role, used)
    shown = zip(names, labels, values[:PREVIEW_ROWS].tolist(), strict=False)
    as_read.show(
        ["name", "label", *titles], [[name, own, *(f"{each:.10g}" for each in row)] for name, own, row in shown]
    )
    warnings = [
        f"Left out the column {title!r}: {why}."
        for title, why in as_read.columns_left_out.items()
        if why != "not chosen"
    ]
    return Features(titles, values, low, high, movable, names, labels, groups, [*as_read.warnings, *warnings], as_read)


def _columns_of(table: Table) -> tuple[list[int], list[list[str]]]:
    """Return the rows' numbers in the file, and the cells by column. Equal cells share their memory."""
    rows: list[int] = []
    columns: list[list[str]] = [[] for _ in table.header]
    for row, cells in table.rows:
        rows.append(row)
        for column, text in zip(columns, cells, strict=True):
            column.append(sys.intern(text))
        if len(rows) > MAX_IMAGES or len(rows) * len(columns) > MOST_CELLS:
            raise LimitError(f"{table.name} may have {MAX_IMAGES:,} rows and {MOST_CELLS:,} values at most.")
    if not rows:
        raise InputError(f"{table.name} needs rows, and at least one numeric column besides the label.")
    return rows, columns


def _numbers(
    table: Table, at: int, rows: list[int], cells: list[str], mark: str | InputError, *, is_needed: bool
) -> Values | None:
    """Parse a column, or return None if it holds text. A column of numbers with gaps is refused."""
    parsed = {text: parse_number(text, mark if isinstance(mark, str) else "") for text in set(cells)}
    values = np.array([parsed[text] for text in cells], dtype=float)
    if not (gaps := int(np.isnan(values).sum())):
        settled(mark)
        if (code := values.min()) in MISSING_CODES and (rest := values[values > code]).size and rest.min() >= 0:
            table.as_read.warnings.append(f"{table.header[at]} has {code:g}, which looks like a code for no value.")
        return values
    has_text = any(number is None and text.lower() not in MISSING for text, number in parsed.items())
    if is_needed or 2 * gaps <= len(rows) or (gaps < len(rows) and not has_text):
        first = int(np.isnan(values).argmax())
        raise table.error(
            rows[first],
            f"{table.header[at]} is {cells[first]!r}, but a feature needs a number in every row. Correct it, or leave "
            "the column out with --ignore.",
        )
    table.leave_out(at, "it does not hold numbers")
    return None


def _apply_ranges(table: Table, titles: list[str], low: Values, high: Values, movable: Flags, decimal: str) -> None:
    name, fixed = table.require("feature", "name", "column"), table.find("fixed")
    ends = table.require("low", "min", "minimum"), table.require("high", "max", "maximum")
    rows = list(table.rows)
    marks = table.decimal_marks({at: [cells[at] for _, cells in rows] for at in ends}, decimal)
    for row, cells in rows:
        try:
            feature = _feature_index(cells[name], titles)
        except InputError as error:
            raise table.error(row, str(error)) from None
        for at, known in zip(ends, (low, high), strict=True):
            if (given := table.number(row, at, cells[at], settled(marks[at]))) is not None:
                known[feature] = given
        if low[feature] > high[feature]:
            raise table.error(row, f"the range of {titles[feature]} runs backwards.")
        word = "" if fixed is None else cells[fixed].lower()
        if word not in ("", "yes", "no", "true", "false", "1", "0"):
            raise table.error(row, f"fixed is {word!r}; write yes or no.")
        movable[feature] = word not in ("yes", "true", "1")


def _feature_index(name: str, titles: list[str]) -> int:
    keys = [column_key(title) for title in titles]
    return (
        keys.index(column_key(name))
        if column_key(name) in keys
        else titles.index(require_choice("feature", name, titles[:50]))
    )


def _one_spelling(texts: list[str]) -> list[str]:
    """Give each label one spelling: `1.0` becomes `1`, and `Benign` becomes `benign` if that came first."""
    first: dict[str, str] = {}
    plain = [text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text or "(blank)" for text in texts]
    return [first.setdefault(normalize("NFKC", text).casefold(), text) for text in plain]
