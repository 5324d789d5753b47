"""This module runs the whole engine on a device, compares its results with the CPU's, and measures its speed.

It needs no Django and no network: a model that cannot be had gets random weights, and the result says so.
"""

import copy
import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import click
import timm
import torch
from safetensors.torch import save_file

from benchmarks.checks import Check, Result, run_checks
from benchmarks.gpu_agreement import OracleChecks
from benchmarks.gpu_training import TrainingChecks
from benchmarks.inputs import MODEL, images_option, read_images
from benchmarks.timing import agreement, compare, timing
from evalsite.cli.model_options import device_option
from evalsite.cli.output import json_option, print_json, print_rows, warn
from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec, split_model_argument
from oracle.core.mutations import expand_names
from oracle.core.runs.plan import plan_rounds
from oracle.core.runs.settings import RunSettings
from oracle.engine.device_check import check_device
from oracle.engine.devices import describe_device, pick_device
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.mutations import style
from oracle.engine.runs.runner import Runner


def speed_checks(classifier: Classifier, files: Sequence[bytes], device: torch.device, tiny: bool) -> Iterator[Check]:
    def decisions() -> Result:
        with timing(classifier, device, files, 2 if tiny else None) as timer:
            return compare(timer, timer.decisions(), timer.baselines(), 1 if tiny else 5)

    def bfloat16() -> Result:
        with timing(classifier, device, files, 2 if tiny else None) as timer:
            decide = timer.decisions("bfloat16")
            found = agreement(decide(), timer.decisions()())
            return found | {"decisions_per_minute": 60 / timer.seconds_each(decide)}

    def pairs(precision: str) -> Result:
        """Time pairs with pixel and affine mutations, from image files to confirmed records. Nothing is stored."""
        settings = RunSettings(expand_names(["pixel", "affine"]), precision=precision)
        images = 2 if tiny else 16 if device.type == "cpu" else 768
        with Runner(copy.deepcopy(classifier), settings, device) as runner:
            cutoff = runner.cutoff(range(min(images, 30)), read := lambda at: files[at % len(files)])
            start = time.perf_counter()
            count = sum(1 for _ in runner.pairs(next(plan_rounds(images, settings)), read, cutoff))
            return {"pairs_per_minute": 60 * count / (time.perf_counter() - start)}

    yield "device", lambda: {"found": check_device(str(device))}
    yield "decisions", decisions
    yield "pairs", partial(pairs, "float32")
    yield "bfloat16 decisions", bfloat16
    yield "bfloat16 pairs", partial(pairs, "bfloat16")


def available(spec: ModelSpec, folder: Path, random: list[str]) -> Classifier:
    """Load a model. One that cannot be downloaded gets random weights, and its name is added to `random`."""
    try:
        return load_classifier(spec, allow_code=True)
    except InputError as error:
        if "could not be downloaded" not in str(error):
            raise
    torch.manual_seed(0)
    network = timm.create_model(spec.name).train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # left as they start, most blocks would give zeros
            layer.momentum = 1.0
            torch.nn.init.constant_(layer.weight, 0.5)
    with torch.no_grad():
        network(torch.randn(8, 3, 96, 96))
    save_file(network.state_dict(), path := folder / f"random-{len(random)}.safetensors")
    random.append(spec.name)
    return load_classifier(ModelSpec(spec.name, path, size=spec.size))


def summary(checks: dict[str, Result]) -> Result:
    overlaps = [check["mutated_iou"] for check in checks.values() if "mutated_iou" in check]
    halved = checks["bfloat16 decisions"] | checks["bfloat16 pairs"]
    return {
        **{key: value for key, value in (checks["decisions"] | checks["pairs"]).items() if key != "seconds"},
        **{f"bfloat16_{key}": value for key, value in halved.items() if key != "seconds"},
        "median_iou_with_cpu": median(overlaps) if overlaps else None,
        "failed": [name for name, check in checks.items() if "error" in check],
        "not_reached": [name for name, check in checks.items() if not check],
    }


@click.command(context_settings={"show_default": True})
@device_option
@click.option("--model", default=MODEL)
@images_option
@click.option("--compared", default=8, help="Images for each comparison with the CPU.")
@click.option("--tiny", is_flag=True, help="Do the least work that reaches every step. The figures then mean nothing.")
@click.option("--minutes", default=7.5, help="Report what is done by then, and stop.")
@json_option
def main(model: str, images: Path | None, tiny: bool, as_json: bool, **options: Any) -> None:
    started, device, files = time.monotonic(), pick_device(options["device"]), read_images(images, 128)
    result: dict[str, Any] = {"model": model, "device": describe_device(device), "torch": torch.__version__}
    scratch = tempfile.TemporaryDirectory()

    def report(checks: dict[str, Result]) -> None:
        result.update(summary(checks), seconds=time.monotonic() - started)
        if as_json:
            print_json(result | {"checks": checks})
        else:
            print_rows({key: f"{value:,.2f}" if isinstance(value, float) else value for key, value in result.items()})
        if result["not_reached"]:
            warn(f"Time ran out before {len(result['not_reached'])} checks were done. Allow more with --minutes.")
        scratch.cleanup()

    with ExitStack() as stack:
        load = partial(available, folder=Path(scratch.name), random=result.setdefault("random_weights", []))
        classifier = load(ModelSpec(*split_model_argument(model), size=32 if tiny else None))
        features = load(ModelSpec(style.FEATURE_MODEL))
        stack.enter_context(patch.object(style, "load_classifier", lambda spec: copy.deepcopy(features)))
        training = TrainingChecks(device, Path(scratch.name), count=200 if tiny else 1_797)
        every = chain(
            speed_checks(classifier, files, device, tiny),
            training,
            OracleChecks(classifier, files[: 2 if tiny else options["compared"]], device, stack),
            () if tiny else training.other_networks(),
        )
        left = started + 60 * options["minutes"] - time.monotonic()
        run_checks(every, left, lambda name, got: warn(f"{name}: {json.dumps(got)}"), report)
    sys.exit(1 if result["failed"] else 0)


if __name__ == "__main__":
    main()
