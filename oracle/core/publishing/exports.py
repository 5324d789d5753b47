"""This module exports a report as any of its files, by file name."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from oracle.core.errors import InputError, require_choice
from oracle.core.publishing import archive, data_files
from oracle.core.publishing.latex import as_latex, methods_as_latex
from oracle.core.publishing.publication import BasePublication
from oracle.core.publishing.report_data import ReportData
from oracle.core.reporting import drawing
from oracle.core.reporting.document import Document
from oracle.core.reporting.sources import as_bibtex

MEDIA_TYPES = drawing.MEDIA_TYPES | {
    "zip": "application/zip",
    "html": "text/html; charset=utf-8",
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "tex": "application/x-tex; charset=utf-8",
    "bib": "application/x-bibtex; charset=utf-8",
    "txt": "text/plain; charset=utf-8",
}
USUAL = {
    "zip": "report.zip",
    "html": "report.html",
    "pdf": "report.pdf",
    "tex": "tables.tex",
    "txt": "methods.txt",
    "bib": "references.bib",
    "csv": "",  # the main table
    "xlsx": "data.xlsx",
    "json": "data.json",
}
Published = TypeVar("Published", bound=BasePublication)
AsHtml = Callable[[Document], str]


def document_files(document: Callable[[], Document], as_html: AsHtml) -> dict[str, Callable[[], bytes]]:
    """Return a function for each file that a document alone gives, apart from its figures."""

    def pdf() -> bytes:
        from oracle.core.publishing.pdf import as_pdf  # imported late, to spare most web processes reportlab's memory

        return as_pdf(document())

    return {
        "methods.txt": lambda: "\n\n".join([document().methods, *document().references]).encode() + b"\n",
        "methods.tex": lambda: methods_as_latex(document()).encode(),
        "references.bib": lambda: as_bibtex(document().sources).encode(),
        "tables.tex": lambda: as_latex(document()).encode(),
        "report.html": lambda: as_html(document()).encode(),
        "report.pdf": pdf,
    }


def figure_file(document: Document, name: str, kind: str) -> bytes:
    charts = {chart.name: chart for chart in document.charts}
    return charts[require_choice("figure", name, charts)].file(require_choice("format", kind, drawing.MEDIA_TYPES))


def usual_file(path: Path) -> str:
    """Return the name of the file that a path's ending selects."""
    if (ending := path.suffix.lower().removeprefix(".")) not in USUAL:
        raise InputError(f"{path} has to end in one of: {', '.join(f'.{each}' for each in USUAL)}.")
    return USUAL[ending]


@dataclass
class Exporter(Generic[Published]):
    """An exporter makes the files of one report. It reads the data and computes the report at most once.

    `publish` computes the report from the tables that `kind` names, as CSV.
    """

    report_data: ReportData[Any]
    kind: type[Published]
    publish: Callable[[Mapping[str, bytes]], Published]

    @cached_property
    def tables(self) -> dict[str, bytes]:
        return self.report_data.written(self.kind.TABLES)

    @cached_property
    def publication(self) -> Published:
        return self.publish(self.tables)

    def export(self, name: str, as_html: AsHtml) -> Iterable[bytes]:
        """Return the bytes of the named file: one of `USUAL`, report.json, methods.tex, any table, or any figure.

        Any refusal is raised before the first byte is produced.
        """
        report_data, (stem, _, kind) = self.report_data, name.rpartition(".")
        if kind == "csv":
            tables = report_data.with_codebook
            return tables[require_choice("table", stem, tables)].csv()
        whole = self._whole_files(as_html)
        streamed: dict[str, Callable[[], Iterable[bytes]]] = {
            "data.xlsx": lambda: data_files.as_workbook(report_data),
            "data.json": lambda: data_files.as_json(report_data),
            "report.zip": lambda: archive.zipped(self._members(self.publication, whole)),
        }
        if name in streamed:
            return streamed[name]()
        if name in whole:
            return [whole[name]()]
        if stem not in (chart.name for chart in self.publication.document.charts) and kind not in drawing.MEDIA_TYPES:
            require_choice("file", name, [*streamed, *whole])
        return [figure_file(self.publication.document, stem, kind)]

    def write(self, path: Path, as_html: AsHtml) -> None:
        """Write the file that the path's ending selects. An existing file is replaced only by a complete one."""
        parts = self.export(usual_file(path) or f"{next(iter(self.report_data.tables))}.csv", as_html)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines(parts)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _whole_files(self, as_html: AsHtml) -> dict[str, Callable[[], bytes]]:
        numbers = {"report.json": lambda: self.publication.as_json().encode()}
        return numbers | document_files(lambda: self.publication.document, as_html)

    def _members(
        self, publication: Published, whole: Mapping[str, Callable[[], bytes]]
    ) -> Iterator[tuple[str, Iterable[bytes]]]:
        yield archive.MANIFEST, [archive.manifest(self.kind.KIND, self.report_data.about)]
        for name, table in self.report_data.with_codebook.items():
            # What the report was computed from is not written again, because people who are still rating change it.
            yield f"data/{name}.csv", [self.tables[name]] if name in self.tables else table.csv()
        for name, text in (publication.more_files() | self.report_data.files).items():
            yield name, [text.encode()]
        for name, make in whole.items():
            yield name, [make()]
        for chart in publication.document.charts:
            yield from ((f"figures/{chart.name}.{kind}", [chart.file(kind)]) for kind in drawing.MEDIA_TYPES)
