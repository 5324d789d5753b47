"""This module times decisions beside their baselines, on the same images and in alternation."""

import copy
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from statistics import median
from typing import Any

import torch
from captum.attr import DeepLift
from torch import Tensor, nn

from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.precision import FULL
from oracle.core.readers.samples import sample_crops
from oracle.engine.attribution.explainer import Decisions, Explainer
from oracle.engine.models.classifier import Classifier
from oracle.engine.precision import full_precision
from oracle.engine.runs.scheduling import Scheduler
from oracle.engine.tensors import to_tensor

CPU_IMAGES, GPU_IMAGES = 16, 768
CPU_BATCHES, GPU_BATCHES = (1, 4, 8, 16), (32, 128)
Contender = Callable[[], object]


class DecisionTimer:
    """A timer holds one model and its images, which are already decoded and on the device."""

    def __init__(self, classifier: Classifier, device: torch.device, files: Sequence[bytes], count: int | None) -> None:
        self.classifier, self.device = copy.deepcopy(classifier).to(device), device
        pixels = [classifier.framing.frame(data) for data in files or sample_crops().values()]
        count = count or (CPU_IMAGES if device.type == "cpu" else GPU_IMAGES)
        self.images = to_tensor([pixels[at % len(pixels)] for at in range(count)], device)
        self.scheduler = Scheduler(device)

    def decisions(self, precision: str = FULL) -> Callable[[], list[Decisions]]:
        """Return a contender that makes each image's label, map and mask, in batches scheduled as in a run."""
        scheduler, model = self.scheduler, copy.deepcopy(self.classifier)
        model.precision = precision

        def in_turn(work: Callable[[], Any]) -> Any:
            with scheduler.turn():
                return work()

        explainer = scheduler.submit(partial(in_turn, partial(Explainer, model, DEFAULT_EXPLANATION))).result()

        def decide() -> list[Decisions]:
            work = (partial(explainer.decide, batch) for batch in self.images.split(scheduler.batch_size))
            return list(scheduler.in_order(scheduler.submit(partial(in_turn, each)) for each in work))

        return decide

    def inference(self) -> Contender:
        return self.at_best_batch(torch.no_grad()(self.classifier))

    def captum(self) -> Contender:
        model, fill = copy.deepcopy(self.classifier), self.classifier.mean_image()
        for layer in model.modules():
            if hasattr(layer, "inplace"):
                layer.inplace = False  # type: ignore[assignment]  # Captum cannot hook an in-place activation

        def attribute(batch: Tensor) -> None:
            with torch.no_grad():
                labels = model(batch).argmax(1)
            with warnings.catch_warnings(action="ignore"):
                DeepLift(model).attribute(batch, fill, labels)

        return self.at_best_batch(attribute)

    def grad_cam(self) -> Contender:
        """Return pytorch-grad-cam's Grad-CAM at a ResNet's last block, used as its documentation shows."""
        from pytorch_grad_cam import GradCAM

        model = copy.deepcopy(self.classifier).requires_grad_(True)
        return self.at_best_batch(partial(GradCAM(model, [model.network.get_submodule("layer4")]), targets=None))

    def baselines(self) -> dict[str, Contender]:
        """Return the baselines that apply. Captum's DeepLift and Grad-CAM are timed on ResNets."""
        found = {"inference": self.inference()}
        if isinstance(getattr(self.classifier.network, "layer4", None), nn.Module):
            found["captum"] = self.captum()
            found |= {"grad_cam": self.grad_cam()} if find_spec("pytorch_grad_cam") else {}
        return found

    def at_best_batch(self, work: Callable[[Tensor], object]) -> Contender:
        def run(size: int) -> None:
            with full_precision():
                for batch in self.images.split(size):
                    work(batch)

        def seconds_when_warm(size: int) -> float:
            with full_precision():
                work(self.images[:size])
            return self.seconds_each(partial(run, size))

        return partial(run, min(CPU_BATCHES if self.device.type == "cpu" else GPU_BATCHES, key=seconds_when_warm))

    def seconds_each(self, work: Contender) -> float:
        self.images.sum().item()  # reading a result waits for whatever the device still has to do
        start = time.perf_counter()
        work()
        self.images.sum().item()
        return (time.perf_counter() - start) / len(self.images)

    def alternate(self, contenders: Mapping[str, Contender], rounds: int) -> "Rounds":
        return Rounds([{name: self.seconds_each(work) for name, work in contenders.items()} for _ in range(rounds)])


class Rounds(list[dict[str, float]]):
    """Rounds hold each contender's seconds for an image. Ratios are taken within a round, as other load varies."""

    def ratio(self, first: str, second: str) -> float | None:
        return median(times[first] / times[second] for times in self) if first in self[0] else None

    def milliseconds(self, name: str) -> float:
        return 1000 * median(times[name] for times in self)


@contextmanager
def timing(
    classifier: Classifier, device: torch.device, files: Sequence[bytes] = (), count: int | None = None
) -> Iterator[DecisionTimer]:
    timer = DecisionTimer(classifier, device, files, count)
    try:
        yield timer
    finally:
        timer.scheduler.close()


def compare(timer: DecisionTimer, decide: Contender, baselines: Mapping[str, Contender], rounds: int) -> dict[str, Any]:
    decide()
    timed = timer.alternate({"decision": decide, **baselines}, rounds)
    costs = [times["decision"] / times["inference"] for times in timed]
    return {
        "cost_over_inference": median(costs),
        "cost_over_inference_range": [min(costs), max(costs)],
        "speedup_over_captum": timed.ratio("captum", "decision"),
        "speedup_over_grad_cam": timed.ratio("grad_cam", "decision"),
        "decisions_per_minute": 60_000 / timed.milliseconds("decision"),
        **{f"{name}_ms": timed.milliseconds(name) for name in timed[0]},
    }


def agreement(ours: Sequence[Decisions], theirs: Sequence[Decisions]) -> dict[str, float]:
    """Compare two sets of decisions on the same images. Two empty masks agree fully."""
    first, second = (torch.cat([each.masks.cpu() for each in side]) for side in (ours, theirs))
    overlaps = ((first & second).sum((1, 2)) / (first | second).sum((1, 2))).nan_to_num(1)
    labels = [torch.cat([each.labels.cpu() for each in side]) for side in (ours, theirs)]
    return {
        "median_iou": float(overlaps.median()),
        "lowest_iou": float(overlaps.min()),
        "same_label": float((labels[0] == labels[1]).float().mean()),
    }
