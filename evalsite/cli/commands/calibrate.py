import json
from pathlib import Path
from typing import Any

import click

from evalsite.cli.destinations import require_writable
from evalsite.cli.output import in_words, print_json, print_rows
from evalsite.cli.ratings_options import load_ratings, mask_options, ratings_options
from oracle.core.errors import InputError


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
    from oracle.core.runs.calibration import CalibratedThreshold
    from studies.analysis.calibration import LEVELS, bin_edges, calibrate
    from studies.analysis.labels import category_scores
    from studies.analysis.ratings_file import MASK_COLUMNS
    from studies.publishing.outside import explanation_for

    require_writable(save)
    (found, reading), file = load_ratings(options), options["file"]
    if found.ratings is None or not reading.metric:
        raise InputError("--metric has to name a column.")
    try:
        scores = category_scores(found.categories, ordered=bool(reading.categories))
        explanation = explanation_for(found, {name: options[name] for name in MASK_COLUMNS})
        result = calibrate(found.ratings, scores, edges=bin_edges(found.ratings.measured()[1], reading.metric))
        about = {"name": file.stem, "metric": reading.metric, "explanation": explanation, "simulated": found.simulated}
        stored = result.as_json() | about | ({"question": found.question} if found.question else {})
        if save:
            CalibratedThreshold.from_json(stored)  # raises if a run could not use this calibration
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    if save:
        save.parent.mkdir(parents=True, exist_ok=True)
        save.write_text(json.dumps(stored, indent=1), encoding="utf-8")
    if as_json:
        print_json(stored | {"reading": found.as_read.as_json()})
        return
    raters = f"{result.raters:,} {'simulated ' if found.simulated else ''}raters"
    print_rows(
        {
            "Answers": f"{result.ratings:,} on {result.items:,} items, from {raters}",
            **{f"{name} (score {LEVELS[name]:g})": in_words(each, "#.3g") for name, each in result.thresholds.items()},
        }
    )
