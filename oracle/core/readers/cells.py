"""This module splits a CSV, TSV or xlsx file into rows of text cells."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from oracle.core.errors import InputError, LimitError
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes
from oracle.core.readers.numbers import DOUBTFUL
from oracle.core.readers.text import decode

DELIMITERS = ",;\t|"
END_MARK = "\uffff"  # a Unicode noncharacter, so no text contains it
HEADER_SEARCH_ROWS = 30
INVISIBLE = " \t\r\n\u00a0\u200b\ufeff"
SHEET_ROWS = 1_048_576  # the most that the format allows
MOST_SHEET_CELLS = 50_000_000
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

Row = tuple[int, list[str]]  # the row's number in the file, counting from 1, and its cells
KnownCount = Callable[[list[str]], int]  # counts the cells of a row that are column titles known to the caller


def read_rows(name: str, data: bytes, known: KnownCount, encoding: str, as_read: AsRead) -> tuple[Iterator[Row], str]:
    """Return the rows that are not empty, and the delimiter, which is blank for a workbook."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old-style or protected Excel file. Save it as .xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        return _filled(_sheet_rows(name, data, known, as_read)), ""
    text, as_read.encoding = decode(name, data, encoding)
    if "\0" in text:
        raise InputError(
            f"{name} is not a text table. Save it as CSV (UTF-8) or .xlsx, or name its encoding in --encoding."
        )
    declared = re.match(r'"?sep=([^"\r\n])"? *(?:[\r\n]|$)', text)
    delimiter = declared[1] if declared else _delimiter(text[:100_000], known)
    if delimiter == " ":
        as_read.notes.append("Cells are separated by spaces.")
        text = text.replace("\t", " ")
    return _filled(islice(_text_rows(name, text, delimiter), 1 if declared else 0, None)), delimiter


def _text_rows(name: str, text: str, delimiter: str) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        yield from map(re.Match.group, LINE.finditer(text))  # StringIO would copy the text at four bytes a character
        yield END_MARK

    # The end mark reveals an unclosed quote, which swallows it. Strict parsing would too, but refuses stray spaces.
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if cells == [END_MARK]:
                return
            if cells and cells[-1].endswith(END_MARK):
                raise csv.Error("a quotation mark is opened and never closed")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, row {start}: {error}.") from error


def _delimiter(sample: str, known: KnownCount) -> str:
    """Choose the delimiter that splits the first rows best. csv.Sniffer fails on ragged and one-column files."""

    def fit(text: str, delimiter: str) -> tuple[int, int, int]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [cells for _, cells in islice(_filled(enumerate(reader)), HEADER_SEARCH_ROWS)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        return max(map(known, rows), default=0), count, width

    fits = {mark: fit(sample, mark) for mark in DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    # Spaces also occur inside cells, so they separate only a table whose first row no other mark splits.
    spaced = re.sub(r"(?m)[ \t]+(?=\r?$)", "", sample.replace("\t", " "))
    by_spaces, (named, count, _) = fit(spaced, " "), fits[best]
    return " " if named < 2 and by_spaces[0] >= named and by_spaces[1] > count and _is_spaced(spaced, count) else best


def _is_spaced(sample: str, split_otherwise: int) -> bool:
    first = sample.lstrip().partition("\n")[0]
    return not split_otherwise or not any(mark in first for mark in DELIMITERS)


def _sheet_rows(name: str, data: bytes, known: KnownCount, as_read: AsRead) -> Iterator[Row]:
    import openpyxl  # slow to import, and most tables are CSV

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {gigabytes(MAX_FILE_BYTES)}")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)

        def rows_of(position: int) -> Iterator[Row]:
            sheet, cells = book.worksheets[position], 0
            sheet.reset_dimensions()  # some writers state a wrong size
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if number > SHEET_ROWS or (cells := cells + len(values)) > MOST_SHEET_CELLS:
                    raise LimitError(f"{name} goes past {SHEET_ROWS:,} rows or {MOST_SHEET_CELLS:,} cells, the limits.")
                if values:
                    yield number, [_cell_text(value) for value in values]

        def fit(position: int) -> tuple[int, bool]:
            top = [cells for _, cells in islice(_filled(rows_of(position)), HEADER_SEARCH_ROWS)]
            return max(map(known, top), default=0), any(len(cells) > 1 for cells in top)

        chosen = max(range(len(book.worksheets)), key=fit)
        if len(book.worksheets) > 1:
            as_read.notes.append(f"Of {len(book.worksheets)} sheets, only {book.worksheets[chosen].title!r} was read.")
        yield from rows_of(chosen)
    except LimitError:
        raise
    except Exception as error:  # openpyxl lets its zip and XML readers' errors through
        raise InputError(f"{name} is not a readable .xlsx file: {error}") from error


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # A workbook knows that its 1.125 is no thousand, and a fourth decimal keeps that so.
    return f"{text}0" if isinstance(value, float) and DOUBTFUL.fullmatch(text) else text


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    for number, raw in rows:
        cells = [cell.strip(INVISIBLE) for cell in raw]
        if any(cells) and not (len(cells) == 1 and cells[0].startswith("```")):  # pasted from a chat or Markdown
            yield number, cells
