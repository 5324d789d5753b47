"""This module holds the options and helpers of the commands that read a ratings file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.output import Terminal, decimal_option, encoding_option, json_option
from evalsite.cli.site_options import Command
from oracle.core.explanation import METHODS, RECIPES, REFERENCES

if TYPE_CHECKING:
    from studies.analysis.ratings_file import RatingsFile, Reading


def ratings_options(command: Command) -> Command:
    for option in (
        json_option,
        # The intervals are analytic, so --seed is ignored. It is accepted for scripts that pass it to every command.
        click.option("--seed", type=int, hidden=True, expose_value=False),
        decimal_option,
        encoding_option,
        click.option(
            "--missing", multiple=True, help="Labels that stand for no answer, with commas between: None,-99."
        ),
        click.option(
            "--columns",
            multiple=True,
            help="The columns that hold answers, with commas between: titles, numbers, Q1:Q8 or Q*.",
        ),
        click.option("--raters-in-columns", is_flag=True, help="Each row is an item, where that is unclear."),
        click.option("--raters-in-rows", is_flag=True, help="Each row is a rater, and each column an item."),
        click.option("--header", is_flag=True, help="The first row holds titles, though it looks like ratings."),
        click.option(
            "--no-header", is_flag=True, help="The first row holds ratings. Columns are then numbered from 1."
        ),
        click.option(
            "--truth", help="A column of right answers. A label is then yes where it matches, and no where not."
        ),
        click.option("--label", help="The column, MTurk answer or Label Studio field that holds the labels."),
        click.option("--rater", help="The column that names raters, if it has no usual name."),
        click.option("--item", help="The column that names items, if it has no usual name."),
        click.option(
            "--repeats",
            type=click.Choice(["refuse", "first", "last", "keep"]),
            default="refuse",
            help="What to do where a rater gives one item different labels.",
        ),
        click.option("--scale", help="The lowest and the highest rating, as in 1:7 or 0:100, for ratings on a scale."),
        click.option("--categories", help="Every label that raters could choose, lowest first, with commas between."),
        click.option(
            "--layout", type=click.Choice(["long", "wide", "counts"]), help="Needed only where a file is unclear."
        ),
        click.argument("file", type=click.Path(path_type=Path)),
    ):
        command = option(command)
    return command


def mask_options(command: Command) -> Command:
    """Add the options that say how the rated masks were made. A study's export states this, so it needs none."""
    command = click.option("--layers", help="The inner layers that were named for those masks, if any.")(command)
    for name, choices in (("reference", REFERENCES), ("method", METHODS), ("recipe", RECIPES)):
        hint = f"The {name} of the masks that were rated, for a calibration file."
        command = click.option(f"--{name}", type=click.Choice(list(choices)), help=hint)(command)
    return command


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the flags as the library's arguments, and have it speak as a command does."""
    from oracle.core.readers.tables import split_list
    from sightjury.ratings import RatingOptions

    lists = {name: [part for each in options[name] for part in split_list(each)] for name in ("columns", "missing")}
    given = {name: options[name] for name in RatingOptions.__annotations__ if name in options}
    return given | lists | {"categories": split_list(options["categories"] or ""), "feedback": Terminal()}


def load_ratings(options: dict[str, Any], *, whole: bool = False) -> tuple["RatingsFile", "Reading"]:
    from sightjury.ratings import read
    from studies.analysis.reading import Reading

    reading = Reading.of(options | reading_options(options))
    return read(options["file"], reading, Terminal(), whole=whole), reading
