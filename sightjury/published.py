"""This module gives the library's reports what they have in common: their words, their figures and their files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from oracle.core.errors import require_choice
from oracle.core.publishing.exports import Exporter, Published, usual_file
from oracle.core.reporting.document import Document
from oracle.core.reporting.sources import as_bibtex
from sightjury.display import document_as_html
from sightjury.figures import styled
from sightjury.folders import require_writable
from sightjury.options import PathName, path_of
from sightjury.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reported(Generic[Published]):
    """A reported result shows itself in a notebook, and can be exported for a paper."""

    def __init__(self, exporter: Exporter[Published]) -> None:
        self.exporter, self._found = exporter, exporter.publication

    @property
    def document(self) -> Document:
        return self._found.document

    @property
    def finding(self) -> str:
        return self.document.finding

    @property
    def cautions(self) -> list[str]:
        return self.document.cautions

    @property
    def methods(self) -> str:
        """This paragraph for a paper cites the sources in `bibtex`."""
        return self.document.methods

    @property
    def bibtex(self) -> str:
        return as_bibtex(self.document.sources)

    def plot(self, name: str) -> "Figure":
        """Draw one of the report's figures. An unknown name is refused with the list of names."""
        charts = {chart.name: chart for chart in self.document.charts}
        return styled(charts[require_choice("figure", name, charts)].draw)()

    def export(self, path: PathName) -> Path:
        """Write the file that the ending selects: .zip for everything, .pdf, .html, .tex, .txt, .bib, .csv or .xlsx."""
        usual_file(target := path_of(path))
        require_writable(target)
        self.exporter.write(target, lambda document: document_as_html(document, as_page=True))
        return target

    def as_json(self) -> dict[str, Any]:
        """Return every number, as the command of the same name prints them."""
        return self._found.numbers()

    def __repr__(self) -> str:
        return printable(f"<{type(self).__name__}: {self.finding}>")

    def _repr_html_(self) -> str:
        return document_as_html(self.document)
