"""This module writes results as plain text, for the commands and for the library's results in a terminal."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oracle.core.reporting.document import ReportTable

WIDTH = 100


def printable(text: str) -> str:
    """Replace control characters with "?", so that a user's text cannot send escape codes to the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)


def rows_as_text(rows: Mapping[str, object]) -> str:
    width = max(map(len, rows))
    return "\n".join(printable(f"{title:<{width}}  {value}") for title, value in rows.items())


def table_as_text(table: "ReportTable") -> str:
    rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows)
    return "\n".join([printable(table.title), *lines, _paragraph(table.notes)]).rstrip()


def finding_as_text(finding: str, tables: Iterable["ReportTable"]) -> str:
    return "\n\n".join([_paragraph(finding), *map(table_as_text, tables)])


def _paragraph(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH)
