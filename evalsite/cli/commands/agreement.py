from typing import Any

import click

from evalsite.cli.output import Terminal, print_json, print_rows
from evalsite.cli.ratings_options import ratings_options, reading_options


@click.command("agreement")
@ratings_options
def command(as_json: bool, **options: Any) -> None:
    """Measure how far raters agree, from a file of their answers.

    FILE is CSV, TSV or xlsx, or an export of MTurk, Label Studio, Qualtrics or Google Forms. A long table has the
    columns item, rater and label. A wide table has a column, or a row, for each rater. A table of counts has a column
    for each category.
    """
    from sightjury.ratings import agreement

    result = agreement(options["file"], **reading_options(options))
    if as_json:
        print_json(result.as_json())
    else:
        print_rows(result.in_words(Terminal().worded))
