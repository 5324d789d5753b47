"""Every file that a data set can be exported as, by name."""

from collections.abc import Callable, Iterable

from oracle.core.errors import require_choice
from studies.analysis import figures
from studies.publishing import data_files
from studies.publishing.archive import as_archive
from studies.publishing.dataset import Dataset
from studies.publishing.latex import as_latex
from studies.publishing.pdf import as_pdf
from studies.publishing.publication import Publication

MEDIA_TYPES = figures.MEDIA_TYPES | {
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


def export(dataset: Dataset, name: str) -> Iterable[bytes]:
    """One of `USUAL`, report.json, any table as CSV, or any figure as SVG, PDF or PNG."""
    stem, _, kind = name.rpartition(".")
    if kind == "csv":
        tables = dataset.tables | {"codebook": dataset.codebook}
        return tables[require_choice("table", stem, tables)].csv()
    streams = {"report.zip": as_archive, "data.xlsx": data_files.as_workbook, "data.json": data_files.as_json}
    if name in streams:
        return streams[name](dataset)
    publication = Publication.of(dataset.about, dataset.written())
    document = publication.document
    texts: dict[str, Callable[[], str]] = {
        "report.html": publication.as_html,
        "report.json": publication.as_json,
        "tables.tex": lambda: as_latex(document),
        "methods.txt": lambda: document.methods + "\n",
    }
    if name in texts:
        return [texts[name]().encode()]
    if name == "report.pdf":
        return [as_pdf(document)]
    charts = {chart.name: chart for chart in document.charts}
    return [
        figures.render(
            charts[require_choice("figure", stem, charts)].draw, require_choice("format", kind, figures.MEDIA_TYPES)
        )
    ]
