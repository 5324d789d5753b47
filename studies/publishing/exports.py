"""This module exports report data as any of its files, by file name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from oracle.core.errors import require_choice
from oracle.core.reporting import drawing
from studies.publishing import data_files
from studies.publishing.archive import as_archive
from studies.publishing.latex import as_latex
from studies.publishing.publication import Publication
from studies.publishing.report_data import ReportData

MEDIA_TYPES = drawing.MEDIA_TYPES | {
    "zip": "application/zip",
    "html": "text/html; charset=utf-8",
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "tex": "application/x-tex; charset=utf-8",
    "txt": "text/plain; charset=utf-8",
}
USUAL = {
    "zip": "report.zip",
    "html": "report.html",
    "pdf": "report.pdf",
    "tex": "tables.tex",
    "txt": "methods.txt",
    "csv": "answers.csv",
    "xlsx": "data.xlsx",
    "json": "data.json",
}


@dataclass
class Exporter:
    """An exporter makes the files of one report. It reads the answers and computes the report at most once."""

    report_data: ReportData

    @cached_property
    def tables(self) -> dict[str, bytes]:
        return self.report_data.written()

    @cached_property
    def publication(self) -> Publication:
        return Publication.of(self.report_data.about, self.tables)

    def export(self, name: str) -> Iterable[bytes]:
        """Return the bytes of the named file: one of `USUAL`, report.json, any table as CSV, or any figure.

        Any refusal is raised before the first byte is produced.
        """
        report_data, (stem, _, kind) = self.report_data, name.rpartition(".")
        if kind == "csv":
            tables = report_data.tables | {"codebook": report_data.codebook}
            return tables[require_choice("table", stem, tables)].csv()
        files: dict[str, Callable[[], Iterable[bytes]]] = {
            "data.xlsx": lambda: data_files.as_workbook(report_data),
            "data.json": lambda: data_files.as_json(report_data),
            "report.zip": lambda: as_archive(report_data, self.tables, self.publication),
            "report.pdf": lambda: [self.publication.as_pdf()],
            "report.html": lambda: [self.publication.as_html().encode()],
            "report.json": lambda: [self.publication.as_json().encode()],
            "tables.tex": lambda: [as_latex(self.publication.document).encode()],
            "methods.txt": lambda: [f"{self.publication.document.methods}\n".encode()],
        }
        if name in files:
            return files[name]()
        charts = {chart.name: chart for chart in self.publication.document.charts}
        if stem not in charts and kind not in drawing.MEDIA_TYPES:
            require_choice("file", name, files)
        return [
            charts[require_choice("figure", stem, charts)].file(require_choice("format", kind, drawing.MEDIA_TYPES))
        ]
