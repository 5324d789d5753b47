"""This module is the one reader of tables. It reads CSV, TSV and xlsx as people really save them."""

import codecs
import csv
import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from oracle.core.errors import InputError
from oracle.core.readers.archives import files_at
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes

DELIMITERS = ",;\t|"
END_MARK = "\uffff"  # a Unicode noncharacter, so no text contains it
HEADER_SEARCH_ROWS = 30
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
INVISIBLE = " \t\r\n\u00a0\u200b\ufeff"
# This matches a thousands separator only where it cannot be a decimal mark: 1,250.5 and 1 250, but not 1,250.
GROUPED = re.compile(r"[-+]?\d{1,3}([,. '\u00a0\u202f])\d{3}(?:(?:\1\d{3})*(?!\1)[.,]\d+|(?:\1\d{3})+|(?<![.,]\d{3}))")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = tuple[int, list[str]]  # the row's number in the file, counting from 1, and its cells


@dataclass(frozen=True)
class Table:
    """A table is the header and the rows of a file. The rows are streamed, so they can be read only once."""

    name: str
    header: list[str]
    rows: Iterator[Row]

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
            present = ", ".join(self.header[:12]) + (", ..." if len(self.header) > 12 else "")
            raise InputError(f"{self.name} has no column called {names[0]!r}. Its columns are: {present}.")
        return column

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}")

    def number(self, row: int, column: int, text: str) -> float | None:
        """Parse a cell as a number. Return None if it is blank or marks a missing value, such as NA."""
        if text.lower() in MISSING:
            return None
        value = parse_number(text)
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


def read_table(name: str, data: bytes, *, known: Collection[str] = ()) -> Table:
    """Read a CSV, TSV or xlsx file. `known` column names help to tell the header from a title above it."""
    keys = {column_key(title) for title in known}
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old-style or protected Excel file. Save it as .xlsx or CSV.")
    raw = _sheet_rows(name, data, keys) if data.startswith(b"PK\x03\x04") else _text_rows(name, data, keys)
    rows = _filled(raw)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        raise InputError(f"{name} is empty.")
    at = _header_position([cells for _, cells in top], keys)
    header = top[at][1]
    while not header[-1]:
        header.pop()
    return Table(name, header, _body(name, header, chain(top[at + 1 :], rows)))


def column_key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


def parse_number(text: str) -> float | None:
    """Parse a finite number, or return None. A decimal comma, a Unicode minus and a percent sign are accepted."""
    plain = text.replace("\u2212", "-").removeprefix("'")
    if grouped := GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    plain = plain.replace(",", ".")
    try:
        value = float(plain.removesuffix("%"))
    except ValueError:
        return None
    if not math.isfinite(value) or "_" in plain:
        return None
    return value / 100 if plain.endswith("%") else value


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


def decode_text(data: bytes) -> str:
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _text_rows(name: str, data: bytes, keys: set[str]) -> Iterator[Row]:
    text = decode_text(data)
    if "\0" in text:
        raise InputError(f"{name} is not a text table. Save it as CSV (UTF-8) or .xlsx.")
    declared = re.match(r'"?sep=(.)"?\s*$', text[:12].splitlines()[0]) if text else None
    delimiter = declared[1] if declared else max(DELIMITERS, key=lambda mark: _fit(text[:100_000], mark, keys))
    # The end mark reveals an unclosed quote, which swallows it. Strict parsing would too, but refuses stray spaces.
    reader = csv.reader(io.StringIO(f"{text}\n{END_MARK}", newline=""), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if cells == [END_MARK]:
                return
            if cells and cells[-1].endswith(END_MARK):
                raise csv.Error("a quotation mark is opened and never closed")
            if not (declared and start == 1):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, row {start}: {error}.") from error


def _fit(sample: str, delimiter: str, keys: set[str]) -> tuple[int, int, int]:
    """Score how well a delimiter splits the first rows. csv.Sniffer fails on ragged and one-column files."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [cells for _, cells in islice(_filled(enumerate(reader)), HEADER_SEARCH_ROWS)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return max((_known_count(cells, keys) for cells in rows), default=0), count, width


def _sheet_rows(name: str, data: bytes, keys: set[str]) -> Iterator[Row]:
    import openpyxl  # slow to import, and most tables are CSV

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {gigabytes(MAX_FILE_BYTES)}")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)

        def rows_of(position: int) -> Iterator[Row]:
            sheet = book.worksheets[position]
            sheet.reset_dimensions()  # some writers state a wrong size
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                yield number, ["" if value is None else str(value) for value in values]

        def fit(position: int) -> tuple[int, bool]:
            top = [cells for _, cells in islice(_filled(rows_of(position)), HEADER_SEARCH_ROWS)]
            return max((_known_count(cells, keys) for cells in top), default=0), any(len(cells) > 1 for cells in top)

        yield from rows_of(max(range(len(book.worksheets)), key=fit))
    except Exception as error:  # openpyxl lets its zip and XML readers' errors through
        raise InputError(f"{name} is not a readable .xlsx file: {error}") from error


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    for number, raw in rows:
        cells = [cell.strip(INVISIBLE) for cell in raw]
        if any(cells):
            yield number, cells


def _known_count(cells: list[str], keys: set[str]) -> int:
    return len(keys.intersection(map(column_key, cells)))


def _header_position(top: list[list[str]], keys: set[str]) -> int:
    """Find the header among the top rows, skipping any title above it.

    The header is the first row with the most known names, or else the first with about as many cells as the widest.
    """
    named = [_known_count(cells, keys) for cells in top]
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
