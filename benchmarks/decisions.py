"""This module times decisions: against plain inference, Captum and Grad-CAM, and inside whole runs."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import torch

from benchmarks.inputs import MODEL, images_option, read_images
from benchmarks.release_run import against_the_release
from benchmarks.timing import agreement, compare, timing
from evalsite.cli.model_options import device_option, precision_option
from evalsite.cli.output import json_option, print_json, print_rows, warn
from oracle.core.model_spec import ModelSpec
from oracle.core.precision import FULL
from oracle.engine.devices import describe_device, pick_device
from oracle.engine.models.loading import load_classifier
from oracle.engine.precision import is_native

OTHER_MODELS = {"vit_s": "vit_small_patch16_224.augreg_in21k_ft_in1k", "convnext_t": "convnext_tiny.fb_in1k"}


def measure(
    model: str, device: torch.device, files: Sequence[bytes], precision: str, rounds: int, pairs: int = 0
) -> dict[str, Any]:
    """Time one model's decisions in a precision. The baselines always compute in 32 bits."""
    warn(f"Timing {model}...")
    with timing(load_classifier(ModelSpec(model)), device, files, len(files) or None) as timer:
        decide = timer.decisions(precision)
        result = compare(timer, decide, timer.baselines(), rounds)
        if precision != FULL:
            result |= {f"{key}_with_32_bits": each for key, each in agreement(decide(), timer.decisions()()).items()}
        if pairs:
            warn("Timing a worker's run...")
            before = timer.seconds_each(decide)
            run = worker_run(model, pairs, device)
            bare = (before + timer.seconds_each(decide)) / 2
            result |= {
                "run_decisions_per_minute": 60 * run["decisions"] / run["seconds"],
                "run_share_of_rate": bare * run["decisions"] / run["seconds"],
                "worker_peak_mb": run["peak_mb"],
            }
    return result


def worker_run(*arguments: object) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.worker_run", *map(str, arguments)]
    measured: dict[str, float] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return measured


@click.command(context_settings={"show_default": True})
@click.option("--model", default=MODEL)
@images_option
@device_option
@precision_option
@click.option("--rounds", default=5)
@click.option("--others/--no-others", default=True, help="Also time ViT-S and ConvNeXt-T.")
@click.option("--pairs", default=420, help="The size of a worker's run, in 32 bits; 0 leaves it out.")
@click.option("--release-images", default=8, help="Images in the run that release 1 makes too; 0 leaves it out.")
@click.option("--memory", is_flag=True, help="Also compare a worker's memory at 1,000 and 10,000 pairs.")
@json_option
def main(model: str, images: Path | None, precision: str, rounds: int, as_json: bool, **options: Any) -> None:
    device, files = pick_device(options["device"]), read_images(images, 100) if images else []
    result: dict[str, Any] = {"model": model, "device": describe_device(device), "cores": torch.get_num_threads()}
    result |= {"precision": precision, "bfloat16_is_native": is_native(torch.bfloat16, device)}
    result |= measure(model, device, files, precision, rounds, options["pairs"] if precision == FULL else 0)
    for name, other in OTHER_MODELS.items() if options["others"] else ():
        found = measure(other, device, files, precision, rounds)
        result |= {f"{name}_{key}": value for key, value in found.items() if value is not None}
    if options["release_images"]:
        warn("Timing a run with all the released mutations...")
        result |= against_the_release(model, read_images(images, options["release_images"]), device, precision)
    if options["memory"]:
        warn("Measuring memory...")
        result |= {f"lenet_peak_mb_at_{size}": worker_run("lenet5", size, device)["peak_mb"] for size in (1000, 10_000)}
    if as_json:
        print_json(result)
    else:
        print_rows({key: f"{value:.2f}" if isinstance(value, float) else value for key, value in result.items()})


if __name__ == "__main__":
    main()
