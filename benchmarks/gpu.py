"""Runs the whole engine on a device, compares its results with the CPU's, and measures its speed.

It needs no Django. It needs no network either, once the model cache holds `--model` and, for style transfer, ResNet-18.
"""

import copy
import json
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path
from statistics import median

import click
import torch

from benchmarks.decisions import MODEL, DecisionTimer, compare
from benchmarks.gpu_agreement import OracleChecks, Result, TrainingChecks, run_checks
from evalsite.cli.output import json_option, print_json, print_rows, warn
from oracle.core.model_spec import ModelSpec, split_model_argument
from oracle.core.mutations import expand_names
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_crops
from oracle.core.runs.plan import plan_rounds
from oracle.core.runs.settings import RunSettings
from oracle.engine.devices import describe_device, pick_device
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.runs.runner import Runner


def pairs_per_minute(classifier: Classifier, files: list[bytes], device: torch.device, images: int) -> float:
    """Time finished pairs with pixel and affine mutations, from image files to PNG bytes. Nothing is stored."""
    settings = RunSettings(expand_names(["pixel", "affine"]))
    with Runner(copy.deepcopy(classifier), settings, device) as runner:
        start = time.perf_counter()
        count = sum(1 for _ in runner.pairs(next(plan_rounds(images, settings)), lambda at: files[at % len(files)]))
        return 60 * count / (time.perf_counter() - start)


def decision_speed(classifier: Classifier, device: torch.device, rounds: int) -> Result:
    timer = DecisionTimer(copy.deepcopy(classifier), device)
    try:
        return compare(timer, rounds)
    finally:
        timer.scheduler.close()


def read_images(path: Path | None) -> list[bytes]:
    if path is None:
        return list(sample_crops().values())
    with open_images(path) as found:
        return [found.read(entry) for entry in found.entries]


@click.command()
@click.option("--device", default="auto")
@click.option("--model", default=MODEL, show_default=True)
@click.option("--images", type=click.Path(exists=True, path_type=Path), help="[default: the sample photographs]")
@click.option("--compared", default=16, show_default=True, help="Images for each comparison with the CPU.")
@click.option("--tiny", is_flag=True, help="Do the least work that reaches every step. The figures then mean nothing.")
@json_option
def main(device: str, model: str, images: Path | None, compared: int, tiny: bool, as_json: bool) -> None:
    chosen, files = pick_device(device), read_images(images)
    classifier = load_classifier(ModelSpec(*split_model_argument(model), size=32 if tiny else None), allow_code=True)
    result: Result = {"model": model, "device": describe_device(chosen), "torch": torch.__version__}
    result |= decision_speed(classifier, chosen, rounds=1 if tiny else 5)
    result["pairs_per_minute"] = pairs_per_minute(classifier, files, chosen, images=2 if tiny else 768)
    warn(json.dumps(result))
    with tempfile.TemporaryDirectory() as folder:
        networks = ["lenet5"] if tiny else list(ARCHITECTURES)
        training = TrainingChecks(chosen, Path(folder), count=200 if tiny else 1_797, networks=networks)
        oracle = OracleChecks(classifier, files[: 2 if tiny else compared], chosen)
        checks = run_checks(chain(oracle, training), lambda name, found: warn(f"{name}: {json.dumps(found)}"))
    overlaps = [check["mutated_iou"] for check in checks.values() if "mutated_iou" in check]
    result["median_iou_with_cpu"] = median(overlaps) if overlaps else None
    result["failed"] = [name for name, check in checks.items() if "error" in check]
    if as_json:
        print_json(result | {"checks": checks})
    else:
        print_rows({key: f"{value:,.2f}" if isinstance(value, float) else value for key, value in result.items()})
    sys.exit(1 if result["failed"] else 0)


if __name__ == "__main__":
    main()
