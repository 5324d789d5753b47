"""This module writes the tables of report data as JSON and as a workbook, each with the codebook."""

import json
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from oracle.core.publishing.report_data import DataTable, ReportData, batched

FORMAT_VERSION = 1
SHEET_ROWS = 1_048_575  # Excel's limit, less the header
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_json(report_data: ReportData[Any]) -> Iterator[bytes]:
    def parts() -> Iterator[str]:
        head = {
            "format_version": FORMAT_VERSION,
            "name": report_data.about.name,
            "simulated": report_data.about.simulated,
        }
        yield json.dumps(head, ensure_ascii=False).removesuffix("}")
        for name, table in report_data.with_codebook.items():
            yield f',\n"{name}": ['
            for number, row in enumerate(table.rows()):
                record = json.dumps(dict(zip(table.columns, row, strict=True)), ensure_ascii=False, allow_nan=False)
                yield f",\n{record}" if number else f"\n{record}"
            yield "]"
        yield "}\n"

    return batched(parts())


def as_workbook(report_data: ReportData[Any]) -> Iterator[bytes]:
    """Stream the tables as an xlsx workbook. Rows go to a temporary file as they come, so memory use stays flat."""
    from openpyxl import Workbook  # slow to import
    from openpyxl.cell import WriteOnlyCell

    def cell(sheet: Any, value: object) -> object:
        if not isinstance(value, str):
            return ("yes" if value else "no") if isinstance(value, bool) else value
        text = UNWRITABLE.sub(" ", value)
        if not text.startswith(("=", "#")):
            return text
        literal = WriteOnlyCell(sheet, text)
        literal.data_type = "s"  # otherwise the text would be taken for a formula or an error value
        return literal

    def new_sheet(name: str, table: DataTable) -> Any:
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        sheet.append([cell(sheet, title) for title in table.columns])
        return sheet

    book = Workbook(write_only=True)
    for name, table in report_data.with_codebook.items():
        sheet = new_sheet(name, table)
        for number, row in enumerate(table.rows()):
            if number and not number % SHEET_ROWS:
                sheet = new_sheet(f"{name} {1 + number // SHEET_ROWS}", table)
            sheet.append([cell(sheet, value) for value in row])
    with tempfile.TemporaryFile() as file:
        book.save(file)
        file.seek(0)
        yield from iter(lambda: file.read(2**16), b"")
