"""This module checks that each mutation and attribution method runs on a device, and agrees with the CPU."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import mean, median
from typing import Any

import numpy as np
import torch
from captum.attr import Saliency

from benchmarks.checks import Check, Result
from benchmarks.timing import agreement
from oracle.core.explanation import DEFAULT_EXPLANATION, METHODS, RECIPES, REFERENCES, Explanation
from oracle.core.imaging.images import decode_mask, decode_pixels
from oracle.core.iou import iou
from oracle.core.mutations import MUTATIONS
from oracle.core.runs.plan import ImageTask, PlannedPair
from oracle.core.runs.records import PairRecord
from oracle.core.runs.reliance import Cutoff
from oracle.core.runs.settings import RunSettings
from oracle.engine.attribution.explainer import Decisions
from oracle.engine.devices import memory_of
from oracle.engine.models.classifier import Classifier
from oracle.engine.pixel_victim import NetworkVictim
from oracle.engine.runs.runner import Runner
from oracle.engine.runs.scheduling import GPU_BATCH
from sightjury.choices import masks_of, mutations_of

CPU = torch.device("cpu")


@dataclass(frozen=True)
class OracleChecks:
    """These checks make the same pairs on the device and on the CPU. The slowest come last."""

    classifier: Classifier
    images: Sequence[bytes]
    device: torch.device
    stack: ExitStack  # it closes the runners that the checks share

    def __iter__(self) -> Iterator[Check]:
        # One pair of runners serves every mutation. At a threshold of 1, each kept label is put to the model.
        settings = RunSettings(tuple(MUTATIONS), explanation=DEFAULT_EXPLANATION, threshold=1)
        runners = cache(lambda: [self.stack.enter_context(self._runner(settings, at)) for at in (self.device, CPU)])
        yield "confirming", lambda: self._confirming(runners())
        yield "controls", lambda: self._controls(runners())
        for name in MUTATIONS:
            yield f"mutation {name}", partial(lambda mutation: self._compare(runners(), mutation), name)
        yield "own mutation and method", self._own
        yield "hunt", partial(self._compare_anew, RunSettings(("rotation",), hunt=3))
        yield "workbench", self._workbench
        if self.device.type == "cuda":
            yield "low memory", self._low_memory
        for setting, names in (("recipe", RECIPES), ("reference", REFERENCES), ("method", METHODS)):
            for name in names:
                explanation = replace(
                    DEFAULT_EXPLANATION if setting == "reference" else Explanation(), **{setting: name}
                )
                if explanation != DEFAULT_EXPLANATION and (setting == "recipe" or explanation != Explanation()):
                    yield (
                        f"{setting} {name}",
                        partial(self._compare_anew, RunSettings(("blur",), explanation=explanation)),
                    )

    def _runner(self, settings: RunSettings, device: torch.device, **more: Any) -> Runner:
        return Runner(copy.deepcopy(self.classifier), settings, device, **more)

    def _pairs(self, runner: Runner, mutation: str, cutoff: Cutoff | None = None) -> list[PairRecord]:
        tasks = [ImageTask(at, (PlannedPair(at + 1, mutation, 0),)) for at in range(len(self.images))]
        return sorted(runner.pairs(tasks, self.images.__getitem__, cutoff), key=lambda pair: pair.number)

    def _compare_anew(self, settings: RunSettings, **more: Any) -> Result:
        with self._runner(settings, self.device, **more) as ours, self._runner(settings, CPU, **more) as theirs:
            return self._compare([ours, theirs], settings.mutations[0])

    def _compare(self, runners: Sequence[Runner], mutation: str) -> Result:
        both = list(zip(*(self._pairs(runner, mutation) for runner in runners), strict=True))
        overlaps = [_mask_iou(ours.mutated_mask, theirs.mutated_mask) for ours, theirs in both]
        return {
            "same_pixels": mean(
                float((decode_pixels(ours.image) == decode_pixels(theirs.image)).mean()) for ours, theirs in both
            ),
            "same_label": mean(ours.prediction.label == theirs.prediction.label for ours, theirs in both),
            "widest_iou_gap": max(abs((ours.iou or 0) - (theirs.iou or 0)) for ours, theirs in both),
            "original_iou": median(_mask_iou(ours.mask, theirs.mask) for ours, theirs in both),
            "mutated_iou": median(overlaps),
            "lowest_mutated_iou": min(overlaps),
        }

    def _own(self) -> Result:
        def mirror(images: torch.Tensor) -> torch.Tensor:
            return images.flip(3)

        masks, (_, own) = masks_of(Saliency, None, None, None), mutations_of([mirror])
        settings = RunSettings(tuple(own), own_mutations=tuple(own), explanation=masks.explanation)
        return self._compare_anew(settings, own_mutations=own, own_method=masks.own_method)

    def _confirming(self, runners: Sequence[Runner]) -> Result:
        def shifts(runner: Runner) -> list[float]:
            cutoff = runner.cutoff(range(len(self.images)), self.images.__getitem__)
            pairs = self._pairs(runner, "rotation", cutoff)
            return [cutoff.value, *(pair.reliance.shift if pair.reliance else 0 for pair in pairs)]

        ours, theirs = map(shifts, runners)
        return {"shift_gap": float(np.abs(np.subtract(ours, theirs)).max())}

    def _controls(self, runners: Sequence[Runner]) -> Result:
        sources, read = range(len(self.images)), self.images.__getitem__
        ours, theirs = ([(each.keep, each.remove) for each in runner.controls(sources, read)] for runner in runners)
        accuracy, cpu_accuracy = (runner.check_labels(["0"] * len(sources), read) for runner in runners)
        return {"same_result": float(np.equal(ours, theirs).mean()), "same_accuracy": accuracy == cpu_accuracy}

    def _workbench(self) -> Result:
        pixels = np.stack([self.classifier.framing.frame(data) for data in self.images])
        ours, theirs = (NetworkVictim(copy.deepcopy(self.classifier), device) for device in (self.device, CPU))
        return {
            "probability_gap": float(np.abs(ours.look(pixels).probabilities - theirs.look(pixels).probabilities).max()),
            "original_iou": iou(ours.mask(pixels[0]), theirs.mask(pixels[0])),
        }

    def _low_memory(self) -> Result:
        """Allow this process half of what a batch took, and see the same decisions come from smaller batches."""

        def decide() -> list[Decisions]:
            return list(runner.decisions(range(GPU_BATCH), lambda at: self.images[at % len(self.images)]))

        with self._runner(RunSettings(("blur",)), self.device) as runner:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self.device)
            resting, roomy = torch.cuda.memory_reserved(self.device), decide()
            allowed = (resting + torch.cuda.max_memory_allocated(self.device)) / 2
            torch.cuda.empty_cache()
            torch.cuda.set_per_process_memory_fraction(allowed / (memory_of(self.device) or 1), self.device.index)
            try:
                return agreement(decide(), roomy) | {"batch_size": runner.batch_size}
            finally:
                torch.cuda.set_per_process_memory_fraction(1.0, self.device.index)


def _mask_iou(first: bytes, second: bytes) -> float:
    """Return the IoU of two stored masks. Two empty masks agree fully."""
    overlap = iou(decode_mask(first), decode_mask(second))
    return 1.0 if overlap is None else overlap
