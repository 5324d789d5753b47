"""This module shows results as HTML, in a notebook and in the files that the library writes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from oracle.core.imaging.overlays import data_url, encode_jpeg
from oracle.core.mutations import described
from oracle.core.reporting.document import Document, ReportTable
from sightjury import figures

if TYPE_CHECKING:
    from oracle.core.imaging.images import Pixels
    from sightjury.runs import Run

SHOWN_IN_A_NOTEBOOK, SHOWN_ON_A_PAGE = 3, 24
_templates = Environment(loader=PackageLoader("sightjury", "."), autoescape=True, undefined=StrictUndefined)


def run_as_html(run: "Run", *, as_page: bool = False) -> str:
    report, curves = run.report, run.report.summary.strengths
    plots = {"Histogram of the IoUs": figures.histogram(report)}
    if as_page and curves:
        plots["Rates against strength"] = figures.strengths(curves)
    cards = []
    for stored in run.likeliest_defects()[: SHOWN_ON_A_PAGE if as_page else SHOWN_IN_A_NOTEBOOK]:
        pair, urls = stored.pair, run.pictures_of(stored.pair).card_urls()
        about = {"mutation": described(pair.mutation).title, "verdict": figures.verdict_of(pair)}
        cards.append({"pair": pair, "source": stored.source, "urls": urls, **about})
    return _templates.get_template("run.html").render(
        run=run,
        report=report,
        as_page=as_page,
        cards=cards,
        plots={title: data_url(plot._repr_png_(), "image/png") for title, plot in plots.items()},
    )


def document_as_html(document: Document, *, as_page: bool = False) -> str:
    return _templates.get_template("document.html").render(document=document.for_a_page(), as_page=as_page)


def rows_as_html(title: str, rows: Mapping[str, str]) -> str:
    return _templates.get_template("rows.html").render(title=title, rows=rows, as_page=False)


def decisions_as_html(table: ReportTable, pictures: Sequence["Pixels"]) -> str:
    urls = [data_url(encode_jpeg(each), "image/jpeg") for each in pictures]
    return _templates.get_template("decisions.html").render(table=table, urls=urls, as_page=False)
