"""This module keeps what a table says about each image besides its label, so that a run can be sliced by it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from oracle.core.readers.as_read import AsRead
from oracle.core.readers.column_kinds import is_index_title
from oracle.core.readers.file_matching import match_rows
from oracle.core.readers.label_tables import LABEL_TITLES, file_column, open_table
from oracle.core.readers.tables import from_text_cell

MOST_COLUMNS, LONGEST_VALUE = 50, 200
ROLE = "slices"
Columns = dict[str, str]  # values by title, without the blank ones


@dataclass(frozen=True)
class ColumnTable:
    name: str
    rows: dict[str, list[Columns]]  # by the file's name, as the table writes it
    as_read: AsRead


def read_columns(name: str, data: bytes, encoding: str = "", without: Collection[str] = ()) -> ColumnTable:
    """Read every column of a table of images, apart from its file names, its row numbers and the titles `without`."""
    table = open_table(name, data, LABEL_TITLES, encoding)
    rows = list(table.rows)
    file = file_column(table, rows)
    others = [
        at for at, title in enumerate(table.header) if at != file and title not in without and not is_index_title(title)
    ]
    titles = {
        at: f"{title} ({at + 1})" if table.header.count(title) > 1 else title
        for at in others[:MOST_COLUMNS]
        for title in [table.header[at]]
    }
    table.use("file", [file])
    table.use(ROLE, titles)
    for at in others[MOST_COLUMNS:]:
        table.leave_out(at, f"only {MOST_COLUMNS} columns are kept")
    found: dict[str, list[Columns]] = {}
    for _, cells in rows:
        if cells[file]:
            values = {_tidy(title): _tidy(cells[at]) for at, title in titles.items() if cells[at]}
            found.setdefault(from_text_cell(cells[file]), []).append(values)
    return ColumnTable(name, found, table.as_read)


def columns_for(names: Sequence[str], tables: Sequence[ColumnTable], as_read: AsRead) -> list[Columns]:
    """Return each named image's columns. A value on which two rows disagree is left blank, with a note."""
    given: list[dict[str, set[str]]] = [{} for _ in names]
    for table in tables:
        matched = match_rows(table.name, table.rows, names) if ROLE in table.as_read.columns_used else {}
        for at, files in matched.items():
            for title, value in (each for file in files for row in table.rows[file] for each in row.items()):
                given[at].setdefault(title, set()).add(value)
        if matched:
            kept = table.as_read.columns_used[ROLE]
            as_read.columns_used[ROLE] = list(dict.fromkeys([*as_read.columns_used.get(ROLE, ()), *kept]))
            left_out = as_read.columns_left_out | table.as_read.columns_left_out
            as_read.columns_left_out = {title: reason for title, reason in left_out.items() if title not in kept}
    disputed = {title: name for name, own in zip(names, given, strict=True) for title in own if len(own[title]) > 1}
    for title, name in disputed.items():
        as_read.notes.append(f"Some images, such as {name}, have several values of {title}, and so were given none.")
    return [{title: min(values) for title, values in own.items() if len(values) == 1} for own in given]


def _tidy(text: str) -> str:
    return normalize("NFC", " ".join(from_text_cell(text).split()))[:LONGEST_VALUE]
