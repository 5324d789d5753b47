"""What the commands that read ratings share."""

from pathlib import Path
from typing import Any

import click

from evalsite.cli.output import json_option, warn
from evalsite.cli.site_options import Command
from oracle.core.errors import InputError
from studies.analysis.ratings_file import REPEATS, RatingsFile, label_key, read_ratings


def ratings_options(command: Command) -> Command:
    for option in (
        json_option,
        # The intervals are analytic. Scripts that pass a seed to every command should still work.
        click.option("--seed", type=int, hidden=True, expose_value=False),
        click.option(
            "--repeats",
            type=click.Choice(REPEATS),
            default="refuse",
            help="What to do where a rater gives one item different labels.",
        ),
        click.argument("file", type=click.Path(path_type=Path)),
    ):
        command = option(command)
    return command


def load_ratings(file: Path, categories: str, **options: Any) -> RatingsFile:
    names = [name.strip() for name in categories.split(",") if name.strip()]
    if len(set(map(label_key, names))) < len(names):
        raise InputError("--categories names one category twice.")
    found = read_ratings(file, categories=names, **options)
    for warning in found.warnings:
        warn(f"{file}: {warning}")
    if found.simulated:
        warn(f"{file}: these answers come from simulated raters.")
    return found
