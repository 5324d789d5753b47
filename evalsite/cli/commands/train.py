from pathlib import Path
from typing import Any

import click

from evalsite.cli.model_options import device_option, image_options, precision_option, reading
from evalsite.cli.output import json_option, print_json, print_rows, progress, seed_option, warn
from oracle.core.model_spec import TRAINABLE
from sightjury.folders import require_weights_file


@click.command("train")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--model", type=click.Choice(list(TRAINABLE)), required=True, help="The network to train.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A .safetensors file.")
@click.option("--epochs", type=click.IntRange(1, 1000), default=10, help="Passes over the training images.")
@image_options
@device_option
@precision_option
@seed_option
@json_option
def command(
    data: Path,
    model: str,
    out: Path,
    epochs: int,
    device: str,
    precision: str,
    seed: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a small-image classifier to test.

    DATA is labelled images: class folders, a label table, MNIST, CIFAR or npz. A tenth is held out to measure
    accuracy.
    """
    require_weights_file(out)
    with reading(data, options) as images, progress("Training") as report:
        from oracle.engine.devices import pick_device
        from oracle.engine.models.training import train
        from oracle.engine.precision import slowness_of

        if warning := slowness_of(precision, chosen := pick_device(device, warn)):
            warn(warning)
        trained = train(
            model,
            [entry.label for entry in images.entries],
            images.read_at,
            epochs=epochs,
            seed=seed,
            device=chosen,
            precision=precision,
            on_progress=report,
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(trained.weights)
    if as_json:
        print_json({"model": model, "weights": str(out), **trained.as_json(), "reading": images.as_read.as_json()})
        return
    print_rows(
        {
            "Trained on": f"{trained.training_images:,} images in {len(trained.classes)} classes",
            "Accuracy": f"{trained.accuracy.in_words('.1%')} on {trained.held_out_images:,} held-out images",
            "Use it with": f"--model {out}",
        }
    )
