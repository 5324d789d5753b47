"""This module holds the helpers of the commands that print and write reports."""

import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.output import print_json, print_table, printable, warn
from evalsite.config import datadir
from oracle.core.errors import InputError
from sightjury.folders import require_writable

if TYPE_CHECKING:
    from studies.publishing.exports import Exporter
    from studies.publishing.publication import Publication

OUT: dict[str, Any] = {
    "type": click.Path(dir_okay=False, path_type=Path),
    "multiple": True,
    "help": "By its ending: .zip (everything), .html, .pdf, .tex, .txt (methods), or .csv, .xlsx or .json (data).",
}


def use_templates() -> None:
    """Set up Django so that templates can be rendered. No database is opened."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = datadir.SETTINGS
    django.setup()


def require_exportable(paths: tuple[Path, ...]) -> None:
    """Refuse a path that cannot be written, or whose ending selects no export."""
    from studies.publishing.exports import USUAL

    for path in paths:
        if path.suffix.lower().removeprefix(".") not in USUAL:
            raise InputError(f"{path} has to end in one of: {', '.join(f'.{each}' for each in USUAL)}.")
    require_writable(*paths)


def write_export(exporter: "Exporter", path: Path) -> None:
    """Write the export that the path's extension selects. An existing file is replaced only by a complete one."""
    from studies.publishing.exports import USUAL

    ending = path.suffix.lower().removeprefix(".")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(exporter.export(USUAL[ending]))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def print_report(publication: "Publication", *, as_json: bool, **more_json: object) -> None:
    from studies.publishing.prose import SIMULATED_NOTICE

    document = publication.document
    if document.simulated:
        warn(SIMULATED_NOTICE)
    if as_json:
        print_json(publication.numbers() | more_json)
        return
    click.echo(textwrap.fill(printable(document.finding), 100))
    for table in document.tables:
        if table.name in ("thresholds", "agreement", "comparison", "detection", "sensitivity"):
            print_table(table)
