"""This module times decisions: against plain inference, against Captum, and inside a whole run."""

import copy
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import click
import torch
from captum.attr import DeepLift

from evalsite.cli.output import json_option, print_json, print_rows, warn
from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.samples import sample_crops
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.devices import describe_device, pick_device
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.precision import full_precision
from oracle.engine.runs.scheduling import Scheduler
from oracle.engine.tensors import to_tensor

MODEL = "resnet50.a1_in1k"
CPU_IMAGES, GPU_IMAGES = 16, 512
CPU_BATCHES, GPU_BATCHES = (1, 4, 8), (32, 128)


@dataclass
class DecisionTimer:
    """A DecisionTimer times each contender on the same images, which are already decoded and on the device."""

    classifier: Classifier
    device: torch.device

    def __post_init__(self) -> None:
        crops = [self.classifier.framing.frame(data) for data in sample_crops().values()]
        count = CPU_IMAGES if self.device.type == "cpu" else GPU_IMAGES
        self.images = to_tensor([crops[at % len(crops)] for at in range(count)], self.device)
        self.scheduler = Scheduler(self.device)
        self.explainer = self.scheduler.submit(self._prepare).result()

    def _prepare(self) -> Explainer:
        with self.scheduler.turn():
            return Explainer(self.classifier.to(self.device), DEFAULT_EXPLANATION)

    def seconds_each(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / len(self.images)

    def decide(self) -> None:
        """Compute each image's label, attribution map and mask, with batches scheduled as they are in a run."""

        def one(batch: torch.Tensor) -> None:
            with self.scheduler.turn():
                self.explainer.decide(batch)

        batches = self.images.split(self.scheduler.batch_size)
        list(self.scheduler.in_order(self.scheduler.submit(partial(one, batch)) for batch in batches))

    @torch.no_grad()
    def infer(self, model: Callable[[torch.Tensor], torch.Tensor], size: int) -> None:
        for batch in self.images.split(size):
            model(batch)

    def captum(self, model: Classifier, size: int) -> None:
        with warnings.catch_warnings(action="ignore"):
            for batch in self.images.split(size):
                with torch.no_grad():
                    labels = model(batch).argmax(1)
                DeepLift(model).attribute(batch, self.explainer.fill, labels)

    def at_best_batch(self, work: Callable[[int], None]) -> Callable[[], None]:
        sizes = CPU_BATCHES if self.device.type == "cpu" else GPU_BATCHES
        return partial(work, min(sizes, key=lambda size: self.seconds_each(partial(work, size))))


def compare(timer: DecisionTimer, rounds: int) -> dict[str, Any]:
    """Time the contenders in alternation. Ratios are taken within a round, so that other load affects all alike."""
    plain = copy.deepcopy(timer.classifier)
    for layer in plain.modules():
        if hasattr(layer, "inplace"):
            layer.inplace = False  # type: ignore[assignment]  # Captum cannot hook an in-place activation
    folded = FastModel(timer.classifier, timer.explainer.fill)
    timer.decide()
    with full_precision():
        contenders = {
            "inference": timer.at_best_batch(partial(timer.infer, timer.classifier)),
            "decision": timer.decide,
            "folded_inference": timer.at_best_batch(partial(timer.infer, folded)),
            "captum": timer.at_best_batch(partial(timer.captum, plain)),
        }
        timed = [{name: timer.seconds_each(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {
        "speedup_over_captum": median(times["captum"] / times["decision"] for times in timed),
        "cost_over_inference": median(times["decision"] / times["inference"] for times in timed),
        "cost_over_folded_inference": median(times["decision"] / times["folded_inference"] for times in timed),
        "decisions_per_minute": 60 / median(times["decision"] for times in timed),
        **{f"{name}_ms": 1000 * median(times[name] for times in timed) for name in contenders},
    }


def worker_run(*arguments: object) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.worker_run", *map(str, arguments)]
    measured: dict[str, float] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return measured


@click.command()
@click.option("--device", default="auto")
@click.option("--rounds", default=5, show_default=True)
@click.option("--pairs", default=420, show_default=True, help="The size of the whole run; 0 leaves it out.")
@click.option("--memory", is_flag=True, help="Also compare a worker's memory at 1,000 and 10,000 pairs.")
@json_option
def main(device: str, rounds: int, pairs: int, memory: bool, as_json: bool) -> None:
    timer = DecisionTimer(load_classifier(ModelSpec(MODEL)), pick_device(device))
    warn("Timing decisions...")
    result = {"model": MODEL, "device": describe_device(timer.device), "cores": torch.get_num_threads()}
    result |= compare(timer, rounds)
    if pairs:
        warn("Timing a whole run...")
        before = timer.seconds_each(timer.decide)
        run = worker_run(MODEL, pairs, device)
        bare = (before + timer.seconds_each(timer.decide)) / 2
        result |= {
            "run_decisions_per_minute": 60 * run["decisions"] / run["seconds"],
            "run_share_of_rate": bare * run["decisions"] / run["seconds"],
            "worker_peak_mb": run["peak_mb"],
        }
    if memory:
        warn("Measuring memory...")
        result |= {f"lenet_peak_mb_at_{size}": worker_run("lenet5", size, device)["peak_mb"] for size in (1000, 10_000)}
    timer.scheduler.close()
    if as_json:
        print_json(result)
    else:
        print_rows({key: f"{value:.2f}" if isinstance(value, float) else value for key, value in result.items()})


if __name__ == "__main__":
    main()
