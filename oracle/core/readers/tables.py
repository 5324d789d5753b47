"""This module is the one reader of tables. It reads CSV, TSV and xlsx as people really save them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain, islice
from pathlib import Path

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.archives import files_at
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.cells import HEADER_SEARCH_ROWS, Row, read_rows
from oracle.core.readers.numbers import DECIMALS, EITHER, MISSING, NumberFormat, parse_number

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    """A table is the header and the rows of a file. The rows are streamed, so they can be read only once."""

    name: str
    header: list[str]
    rows: Iterator[Row]
    as_read: AsRead = field(default_factory=AsRead)

    def find(self, *names: str) -> int | None:
        """Return the column of the first of `names` that exists, or None. Case, spaces and underscores are ignored."""
        keys = [column_key(title) for title in self.header]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                raise InputError(f"{self.name} has two columns called {self.header[keys.index(key)]!r}.")
            if key in keys:
                return keys.index(key)
        return None

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            raise InputError(f"{self.name} has no column called {names[0]!r}. Its columns are: {listed(self.header)}.")
        return column

    def column(self, given: str) -> int:
        """Return the column that a user gave by its title, or else by its number, counting from 1."""
        if self.header.count(given) == 1:
            return self.header.index(given)
        if given.isdecimal() and len(given) < 9 and 0 < int(given) <= len(self.header):
            return int(given) - 1
        return self.require(given)

    def choose(self, given: Sequence[str]) -> list[int]:
        """Return the columns that a user gave by title, by number, as a range (`Q1:Q8`, `3-7`) or a pattern (`Q*`)."""
        chosen: list[int] = []
        titles = [title.casefold() for title in self.header]
        for each in given:
            fitting = [at for at, title in enumerate(titles) if title == each.casefold()]
            fitting = fitting or [at for at, title in enumerate(titles) if fnmatchcase(title, each.casefold())]
            if not fitting and (ends := re.fullmatch(r"([1-9]\d{0,5})-(\d{1,6})", each)):
                fitting = list(range(int(ends[1]) - 1, int(ends[2]))) if int(ends[2]) <= len(titles) else []
            elif not fitting and (ends := re.fullmatch(r"(.+?) *: *(.+)", each)):
                first, last = sorted(map(self.column, ends.groups()))
                fitting = list(range(first, last + 1))
            chosen += fitting or [self.column(each)]
        return list(dict.fromkeys(chosen))

    def title(self, column: int) -> str:
        """Return a column's title for a message. One that is blank or a plain position is given by its number."""
        title = self.header[column]
        return f"column {column + 1}" if title in ("", str(column + 1)) else title

    def use(self, role: str, columns: Iterable[int | None]) -> None:
        if titles := [self.title(at) for at in columns if at is not None]:
            self.as_read.columns_used[role] = titles

    def leave_out(self, column: int, reason: str) -> None:
        self.as_read.columns_left_out[self.title(column)] = reason

    def leave_out_others(self, used: Iterable[int | None]) -> None:
        for at in sorted(set(range(len(self.header))).difference(used)):
            self.leave_out(at, "not needed")

    def decimal_marks(self, texts: Mapping[int, Iterable[str]], stated: str = "") -> dict[int, str | InputError]:
        """Return the decimal mark of each column from its texts, or the error to raise if its numbers are needed."""
        if stated not in ("", EITHER):
            require_choice("decimal mark", stated, DECIMALS)
        formats = {at: NumberFormat.of(cells) for at, cells in texts.items()}
        in_table = frozenset(mark for each in formats.values() if not each.has_text for mark in each.marks)
        marks: dict[int, str | InputError] = {}
        for at, each in formats.items():
            mark, text = each.decimal(stated, in_table), each.doubtful.get(",") or each.doubtful.get(".", "")
            if mark is None:
                marks[at] = InputError(
                    f"{self.name}: {text!r} in {self.title(at)} could be {parse_number(text, '.'):g} or "
                    f"{parse_number(text, ','):g}. Name the decimal mark with --decimal point or --decimal comma."
                )
                continue
            marks[at] = mark
            note = f"In {self.title(at)}, {text} was read as {parse_number(text, mark) or 0:g}."
            said = self.as_read.notes if each.marks or stated else self.as_read.warnings
            note += "" if said is self.as_read.notes else " Only the other columns show that. Set it with --decimal."
            if text and (mark == "," or "," in text) and note not in said:
                said.append(note)
        return marks

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}")

    def number(self, row: int, column: int, text: str, decimal: str = "") -> float | None:
        """Parse a cell as a number. Return None if it is blank or marks a missing value, such as NA."""
        if text.lower() in MISSING:
            return None
        value = parse_number(text, decimal)
        if value is None:
            raise self.error(row, f"{self.header[column]} is {text!r}, which is not a number.")
        return value


def read_file(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    [file] = files_at(path)
    try:
        return file.read()
    except InputError as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def read_table(
    name: str, data: bytes, *, known: Collection[str] = (), encoding: str = "", has_header: bool = True
) -> Table:
    """Read a CSV, TSV or xlsx file. `known` column names help to tell the header from a title above it.

    Without a header, the columns are titled by their numbers, from 1.
    """
    keys, as_read = {column_key(title) for title in known}, AsRead()

    def known_count(cells: list[str]) -> int:
        return len(keys.intersection(map(column_key, cells)))

    rows, delimiter = read_rows(name, data, known_count, encoding, as_read)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        raise InputError(f"{name} is empty.")
    if has_header:
        at = _header_position([cells for _, cells in top], [known_count(cells) for _, cells in top])
        header, below = _trimmed(top[at][1]), top[at + 1 :]
        # R's write.table gives the row names no title, so its header is one cell short.
        if delimiter in (" ", "\t") and {len(_trimmed(cells)) for _, cells in below} == {len(top[at][1]) + 1}:
            header = ["", *header]
    else:
        width = max(len(_trimmed(cells)) for _, cells in top)
        at = next((at for at, (_, cells) in enumerate(top) if len(cells) > 1 and not cells[0].startswith("#")), 0)
        header, below = [str(number) for number in range(1, width + 1)], top[at:]
    if at:
        as_read.notes.append(f"The table starts in row {top[at][0]}. What stands above it was not read.")
    return Table(name, header, _body(name, header, chain(below, rows)), as_read)


def settled(mark: str | InputError) -> str:
    """Return a decimal mark from `Table.decimal_marks`, or raise the error that stands in its place."""
    if isinstance(mark, InputError):
        raise mark
    return mark


def split_list(text: str) -> list[str]:
    """Split what a user typed at its commas. Quotation marks keep an entry that holds a comma whole."""
    try:
        parts = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{text[:40]!r} is not a list with commas between ({error}).") from error
    return [part.strip() for part in parts if part.strip()]


def column_key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


def as_text_cell(value: object) -> object:
    """Keep a spreadsheet from running a user's text as a formula. Numbers pass unchanged."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def from_text_cell(text: str) -> str:
    """Remove the apostrophe that `as_text_cell` puts before text that looks like a formula."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in rows:
        writer.writerow([as_text_cell(value) for value in row])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(at for at, cell in enumerate(cells) if cell) + 1]


def _header_position(top: list[list[str]], named: list[int]) -> int:
    """Find the header among the top rows, skipping any title above it.

    The header is the first row with the most known names, or else the first with about as many cells as the widest.
    """
    if max(named) > 1:
        return named.index(max(named))
    filled = [sum(map(bool, cells)) for cells in top]
    # A wide table's corner cell may be blank, so one cell short still counts.
    enough = max(max(filled) - 1, min(2, max(filled)))
    wide = [position for position, count in enumerate(filled) if count >= enough]
    return next((position for position in wide if named[position]), wide[0])


def _body(name: str, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    width = len(header)
    titled = any(parse_number(title) is None for title in header)
    for number, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise InputError(
                    f"{name}, row {number}: it has more cells than the header's {width}. "
                    "Put quotation marks around a value that holds the separator."
                )
            cells = (cells + [""] * width)[:width]
        if not (titled and cells == header):  # files that were joined repeat their header
            yield number, cells
