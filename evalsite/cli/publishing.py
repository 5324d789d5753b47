"""This module holds the helpers of the commands that print and write reports."""

import os
from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.output import print_json, warn
from evalsite.config import datadir
from oracle.core.errors import InputError
from sightjury.folders import require_writable
from sightjury.text import finding_as_text

if TYPE_CHECKING:
    from oracle.core.publishing.exports import Exporter
    from oracle.core.reporting.document import Document
    from studies.publishing.publication import Publication

OUT: dict[str, Any] = {
    "type": click.Path(dir_okay=False, path_type=Path),
    "multiple": True,
    "help": "By its ending: .zip (everything), .html, .pdf, .tex, .txt (methods), .bib; .csv, .xlsx or .json (data).",
}
PRINTED_TABLES = (
    "thresholds",
    "shares",
    "bradley-terry",
    "agreement",
    "models",
    "comparison",
    "detection",
    "sensitivity",
)
by_option = click.option(
    "--by", multiple=True, help="Slice by class, by prediction, or by a column of the label table."
)


def use_templates() -> None:
    """Set up Django so that templates can be rendered. No database is opened."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = datadir.SETTINGS
    django.setup()


def require_exportable(paths: tuple[Path, ...], runs: Sequence[Path] = (), inputs: Sequence[Path | None] = ()) -> None:
    """Refuse a path that cannot be written, whose ending selects no export, or that is an input or a run's own file."""
    from oracle.core.publishing.exports import usual_file

    kept = [*filter(None, inputs), *(run / name for run in runs for name in ("pairs.csv", "run.json"))]
    for path in paths:
        usual_file(path)
        if any(path.resolve() == each.resolve() for each in kept):
            raise InputError(f"That would overwrite {path}. Write to another name.")
    require_writable(*paths)


def write_export(exporter: "Exporter[Any]", path: Path) -> None:
    use_templates()
    from oracle.platform.documents import as_html

    exporter.write(path, as_html)


def print_document(document: "Document", tables: Container[str]) -> None:
    """Print a document's finding and the named tables."""
    click.echo(finding_as_text(document.finding, (each for each in document.tables if each.name in tables)))


def print_report(publication: "Publication", *, as_json: bool, **more_json: object) -> None:
    from oracle.core.reporting.document import SIMULATED_NOTICE

    if publication.document.simulated:
        warn(SIMULATED_NOTICE)
    if as_json:
        print_json(publication.numbers() | more_json)
    else:
        print_document(publication.document, PRINTED_TABLES)
