"""This module tells a ratings file's layout, and hands the file to that layout's reader."""

from collections.abc import Sequence

from oracle.core.errors import InputError
from oracle.core.readers.classes import label_key
from oracle.core.readers.column_kinds import words_in
from oracle.core.readers.tables import Table, column_key, read_table
from studies.analysis.layouts import ITEM_TITLES, LABEL_TITLES, LONG, RATER_TITLES, label_studio, mturk, qualtrics
from studies.analysis.layouts.headers import long_columns, require_header, sampled
from studies.analysis.layouts.wide import from_grid
from studies.analysis.reading import Reading

USUAL_TITLES = {"item": ITEM_TITLES, "rater": RATER_TITLES, "label": LABEL_TITLES}
LONG_LAYOUT = "long: a row for each rating"
ANSWERS = {*LABEL_TITLES, "score", "vote", "grade", "annotation", "judgment", "judgement"}
NO_ANSWERS = {"id", "ms", "time", "counted", "excluded", "simulated", "swapped", "passed"}
CONVERTED = (0, 1, 2)  # the item, rater and label columns of a table that was converted to the long layout


def open_table(name: str, data: bytes, reading: Reading) -> tuple[Table, list[list[str]]]:
    """Return the table and the cells of its first rows. One that seems to lack its header is refused."""
    named = [
        each for each in (reading.item, reading.rater, reading.label, reading.metric) if each and not each.isdecimal()
    ]
    known = (*ITEM_TITLES, *RATER_TITLES, *LABEL_TITLES, "HITId", *named)
    table, sample = sampled(
        read_table(name, data, known=known, encoding=reading.encoding, has_header=not reading.no_header)
    )
    is_titled = set(map(column_key, known)).intersection(map(column_key, table.header))
    if not (reading.header or reading.no_header or is_titled or _is_survey(table, sample)):
        require_header(table, sample, of_counts=reading.layout == "counts")
    return table, sample


def long_table(name: str, data: bytes, reading: Reading) -> tuple[Table, Sequence[int]]:
    """Return the ratings as a table with one in each row, and its item, rater and label columns."""
    if label_studio.looks_like_json(data):
        return label_studio.from_label_studio(
            name, data, reading.item, _label(reading), [], reading.encoding
        ), CONVERTED
    table, sample = open_table(name, data, reading)
    if reading.no_header:
        numbered = long_columns(table, sample, reading)
        return _as_long(table, sample, numbered) if numbered else (from_grid(table, reading), CONVERTED)
    is_wide = reading.raters_in_rows or reading.raters_in_columns or _is_survey(table, sample)
    if reading.layout == "wide" or (is_wide and not reading.layout):
        return from_grid(table, reading), CONVERTED
    if mturk.is_mturk(table):
        return mturk.from_mturk(table, reading.item, _label(reading), table.as_read.warnings), CONVERTED
    if label_studio.is_csv_export(table) and not reading.rater:
        return label_studio.from_csv_export(table, reading.item, _label(reading)), CONVERTED
    if reading.layout == "long" or _looks_long(table, sample, reading):
        return _as_long(table, sample, reading)
    return from_grid(table, reading), CONVERTED


def tidy_table(name: str, data: bytes, reading: Reading) -> tuple[Table, Sequence[int]]:
    """Return a long table that Sightjury wrote, whatever its further columns are called."""
    table = open_table(name, data, reading)[0]
    table.as_read.layout = LONG_LAYOUT
    return table, [table.require(*USUAL_TITLES[role]) for role in LONG]


def _is_survey(table: Table, sample: list[list[str]]) -> bool:
    return qualtrics.is_survey(table.header, list(enumerate(sample[:2])))


def _label(reading: Reading) -> str:
    """Return the one field of a vendor's export that holds the labels. --columns may name it too."""
    if len(reading.columns) > 1:
        raise InputError("This export has one rating in each row, so name one answer with --label, not --columns.")
    return reading.label or "".join(reading.columns)


def _looks_long(table: Table, sample: list[list[str]], reading: Reading) -> bool:
    if reading.label or (reading.item and reading.rater):
        return True
    rater = table.column(reading.rater) if reading.rater else table.find(*RATER_TITLES)
    if rater is None:
        return table.find(*LABEL_TITLES) is not None and not reading.columns
    # A rater has many rows in a long table, and just one in a table with a column for each item.
    is_titled = (
        reading.item
        or table.find(*(title for title in (*ITEM_TITLES, *LABEL_TITLES) if title != "subject")) is not None
    )
    return bool(is_titled) or len({cells[rater] for cells in sample}) < len(sample) / 2 + 1 or len(table.header) < 3


def _as_long(table: Table, sample: list[list[str]], reading: Reading) -> tuple[Table, Sequence[int]]:
    table.as_read.layout = LONG_LAYOUT
    chosen = table.choose(reading.columns)
    roles = [_role(table, reading, role, chosen) for role in LONG]
    if len(set(roles)) < len(roles):
        raise InputError(f"{table.name}: --item, --rater and --label must be three different columns.")
    item, _, label = roles

    def varies(at: int) -> bool:
        return len({(cells[item], label_key(cells[at])) for cells in sample}) > len({cells[item] for cells in sample})

    def could_be_answers(at: int) -> bool:
        words = set(words_in(table.header[at]))
        shares_labels = len(sample) > 5 and {cells[at] for cells in sample} <= {cells[label] for cells in sample}
        return at not in roles and not words & NO_ANSWERS and bool(words & ANSWERS or shares_labels) and varies(at)

    is_unanimous = not (reading.label or chosen) and not varies(label)
    if is_unanimous and (rival := next(filter(could_be_answers, range(len(table.header))), None)) is not None:
        raise InputError(
            f"{table.name}: {table.title(label)} is the same for all of an item's raters, and {table.title(rival)} is "
            "not. Name the column that holds their answers with --label."
        )
    return table, roles


def _role(table: Table, reading: Reading, role: str, chosen: list[int]) -> int:
    if given := getattr(reading, role):
        return table.column(given)
    usual = [at for title in USUAL_TITLES[role] if (at := table.find(title)) is not None] if chosen else []
    if within := [at for at in usual if at in chosen]:
        return within[0]
    if len(chosen) == len(LONG):
        return chosen[LONG.index(role)]
    if len(chosen) == 1 and role == "label":
        return chosen[0]
    try:
        return table.require(*USUAL_TITLES[role])
    except InputError as error:
        wide = " If each column is a rater, give --layout wide." if role == "rater" else ""
        raise InputError(f"{error} Name the right one with --{role}.{wide}") from None
