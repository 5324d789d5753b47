from pathlib import Path

import click

from evalsite.cli.output import in_words, print_json, print_rows
from evalsite.cli.ratings_options import load_ratings, ratings_options
from oracle.core.errors import InputError


@click.command("calibrate")
@click.option("--metric", default="iou", help="The numeric column to calibrate.")
@click.option("--categories", default="", help="Labels other than yes, no and not sure, from 'different' to 'same'.")
@ratings_options
def command(file: Path, metric: str, categories: str, repeats: str, as_json: bool) -> None:
    """Find the thresholds at which raters' answers turn.

    FILE is CSV, TSV or xlsx, with the columns item, rater, label and the metric.
    """
    from studies.analysis.calibration import LEVELS, calibrate, category_scores

    found = load_ratings(file, categories, repeats=repeats, metric=metric)
    assert found.ratings is not None  # asking for a metric reads a long table
    try:
        scores = category_scores(found.categories, ordered=bool(categories))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    result = calibrate(found.ratings, scores)
    if as_json:
        print_json(result.as_json() | {"metric": metric, "simulated": found.simulated})
        return
    raters = f"{result.raters:,} {'simulated ' if found.simulated else ''}raters"
    print_rows(
        {
            "Answers": f"{result.ratings:,} on {result.items:,} items, from {raters}",
            **{f"{name} (score {LEVELS[name]:g})": in_words(each) for name, each in result.thresholds.items()},
        }
    )
