"""This module reads tables of numeric features, in which each row has a label and may have a group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oracle.core.errors import InputError, LimitError, require_choice
from oracle.core.numeric import Flags, Values
from oracle.core.readers.limits import MAX_IMAGES
from oracle.core.readers.tables import MISSING, Table, column_key, parse_number, read_table

LABEL_TITLES = ("label", "class", "target")
NAME_TITLES = ("id", "name", "file", "index")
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

    @property
    def ranges(self) -> Values:
        """Return high - low for each feature. A constant feature gets 1, and is never movable."""
        return np.where(self.high > self.low, self.high - self.low, 1)


def read_features(
    file: NamedFile, *, label: str = "", group: str = "", ranges: NamedFile | None = None, fixed: Sequence[str] = ()
) -> Features:
    """Read a table of features, with the range of each and whether an attack may change it.

    The file `ranges` has the columns feature, low and high, and optionally fixed. Without it, a feature's range runs
    from its lowest to its highest value in the table.
    """
    table = read_table(*file, known=(*LABEL_TITLES, *filter(None, (label, group))))
    labelled = table.require(*([label] if label else LABEL_TITLES))
    grouped, named = table.require(group) if group else table.find("group"), table.find(*NAME_TITLES)
    others = [at for at, title in enumerate(table.header) if title and at not in (labelled, grouped, named)]
    for at in others:
        table.find(table.header[at])  # refuses a title that comes twice
    rows, texts, numbers = [], [], []
    first_non_number: dict[int, tuple[int, str]] = {}
    with_text = set()
    for row, cells in table.rows:
        if cells[labelled].lower() in MISSING:
            raise table.error(row, f"the {table.header[labelled]} is blank.")
        parsed = np.array([parse_number(cells[at]) for at in others], dtype=float)
        for feature in np.flatnonzero(np.isnan(parsed)).tolist():
            first_non_number.setdefault(feature, (row, cells[others[feature]]))
            if cells[others[feature]].lower() not in MISSING:
                with_text.add(feature)
        rows.append(row)
        numbers.append(parsed)
        texts.append(
            [
                f"row {len(rows)}" if named is None else cells[named],
                cells[labelled],
                cells[labelled if grouped is None else grouped],
            ]
        )
        if len(rows) > MAX_IMAGES or len(rows) * len(others) > MOST_CELLS:
            raise LimitError(f"{table.name} may have {MAX_IMAGES:,} rows and {MOST_CELLS:,} values at most.")
    values, warnings = np.array(numbers).reshape(len(rows), len(others)), []
    for feature, (row, text) in first_non_number.items():
        title = table.header[others[feature]]
        gaps = np.isnan(values[:, feature]).sum()
        if 2 * gaps <= len(rows) or (gaps < len(rows) and feature not in with_text):
            raise table.error(row, f"{title} is {text!r}, but a feature needs a number in every row.")
        warnings.append(f"Left out the column {title!r}, which does not hold numbers.")
    kept = [feature for feature in range(len(others)) if feature not in first_non_number]
    if not rows or not kept:
        raise InputError(f"{table.name} needs rows, and at least one numeric column besides the label.")
    titles, values = [table.header[others[feature]] for feature in kept], values[:, kept]
    low, high, movable = values.min(0), values.max(0), np.ones(len(kept), dtype=bool)
    if ranges:
        _apply_ranges(read_table(*ranges, known=("feature", "low", "high", "min", "max")), titles, low, high, movable)
    if (outside := (values < low) | (values > high)).any():
        at, feature = np.argwhere(outside)[0]
        allowed = f"{low[feature]:g} to {high[feature]:g}"
        raise table.error(rows[at], f"{titles[feature]} is {values[at, feature]:g}, outside its range of {allowed}.")
    movable[[_feature_index(name, titles) for name in fixed]] = False
    if not (movable := movable & (high > low)).any():
        raise InputError(f"No feature of {table.name} may change, so there is nothing to attack.")
    names, labels, groups = (list(column) for column in zip(*texts, strict=True))
    return Features(titles, values, low, high, movable, names, _one_spelling(labels), _one_spelling(groups), warnings)


def _apply_ranges(table: Table, titles: list[str], low: Values, high: Values, movable: Flags) -> None:
    name, fixed = table.require("feature", "name", "column"), table.find("fixed")
    ends = table.require("low", "min", "minimum"), table.require("high", "max", "maximum")
    for row, cells in table.rows:
        try:
            feature = _feature_index(cells[name], titles)
        except InputError as error:
            raise table.error(row, str(error)) from None
        for at, known in zip(ends, (low, high), strict=True):
            if (given := table.number(row, at, cells[at])) is not None:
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
    return [first.setdefault(text.casefold(), text) for text in plain]
