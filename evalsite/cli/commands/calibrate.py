from pathlib import Path
from typing import Any

import click

from evalsite.cli.output import print_json, print_rows
from evalsite.cli.ratings_options import mask_options, ratings_options, reading_options
from oracle.core.errors import InputError
from sightjury.folders import require_writable


@click.command("calibrate")
@click.option("--metric", default="iou", help="The numeric column to calibrate.")
@click.option(
    "--save", type=click.Path(dir_okay=False, path_type=Path), help="Write a file for `oracle --calibration`."
)
@mask_options
@ratings_options
def command(save: Path | None, as_json: bool, **options: Any) -> None:
    """Find the metric's thresholds at which raters' answers change.

    FILE has the columns item, rater, label and the metric, or any other layout that `agreement` reads except counts.
    """
    from sightjury.ratings import calibrate
    from studies.analysis.ratings_file import MASK_COLUMNS

    require_writable(save)
    choices = {name: options[name] for name in ("metric", *MASK_COLUMNS)}
    result = calibrate(options["file"], **choices, **reading_options(options))
    if save:
        try:
            result.save(save)
        except InputError as error:
            raise InputError(f"{options['file']}: {error}") from error
    if as_json:
        print_json(result.as_json())
    else:
        print_rows(result.in_words())
