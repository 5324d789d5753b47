from typing import Any

import click

from evalsite.cli.model_options import accuracy_row, mask_choices, model_options
from evalsite.cli.output import Terminal, print_json, print_rows
from oracle.core.runs.settings import MAX_CONTROL_IMAGES, RunSettings
from oracle.core.runs.summary import faithfulness
from sightjury.choices import masks_of
from sightjury.subjects import open_subject


@click.command("faithfulness")
@model_options
@click.option(
    "--limit", type=click.IntRange(1, MAX_CONTROL_IMAGES), default=1000, help="The most images to use, drawn at random."
)
def command(limit: int, **options: Any) -> None:
    """Check decision masks against the model.

    Keep is how often the label survives when only the mask is shown. Remove is how often it changes when the mask is
    hidden. A large mask passes both tests trivially, so compare them with the area and with the control, which uses
    another image's mask.
    """
    masks = masks_of(**mask_choices(options))
    with open_subject(options["model"], options["images"], options, Terminal(), options["seed"]) as subject:
        # The settings require a mutation, but it is unused because no pair is made.
        given = {name: options[name] for name in ("seed", "precision")}
        settings = RunSettings(("blur",), explanation=masks.explanation, controls=limit, **given)
        with subject.runner(settings, own_method=masks.own_method) as runner:
            check = subject.check_labels(runner)
            provenance = runner.provenance(subject.images.digest)
            result = faithfulness(subject.check_masks(runner, settings, pairs=0))
    assert result is not None  # an image set is never empty
    if options["as_json"]:
        used = {"method": runner.facts.method, "recipe": settings.explanation.recipe, "layers": runner.facts.layers}
        used["precision"] = settings.precision
        print_json(
            result.as_json()
            | used
            | ({"accuracy": check.accuracy.as_json()} if check else {})
            | subject.readings()
            | {"provenance": provenance.as_json()}
        )
        return
    baselines = {"Noise floor": result.noise_floor, "One-pixel shift": result.shift_floor, "Chance": result.chance_iou}
    print_rows(
        {
            **accuracy_row(check),
            "Images": result.images,
            "Area": f"{result.area:.1%}",
            "Keep": result.keep.in_words(".1%"),
            "Remove": result.remove.in_words(".1%"),
            "Control keep": result.control_keep.in_words(".1%"),
            "Control remove": result.control_remove.in_words(".1%"),
            "Keep, blurred fill": result.keep_blurred.in_words(".1%"),
            "Remove, blurred fill": result.remove_blurred.in_words(".1%"),
            **{f"{title} IoU": "undefined" if iou is None else f"{iou:.2f}" for title, iou in baselines.items()},
        }
    )
