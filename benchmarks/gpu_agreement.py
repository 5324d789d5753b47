"""Checks that each mutation, attribution method, attack and training step runs on a device and agrees with the CPU."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import torch

from oracle.core.explanation import DEFAULT_EXPLANATION, METHODS, RECIPES, REFERENCES, Explanation
from oracle.core.imaging.images import decode_mask, decode_pixels
from oracle.core.iou import iou
from oracle.core.model_spec import TABLE_NETWORKS, ModelSpec
from oracle.core.mutations import MUTATIONS
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_digits
from oracle.core.robustness.features import read_features
from oracle.core.robustness.settings import ATTACKS, AttackSettings
from oracle.core.runs.plan import plan_rounds
from oracle.core.runs.records import PairRecord
from oracle.core.runs.settings import RunSettings
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.models.tables import load_table_model, train_on_table
from oracle.engine.models.training import train
from oracle.engine.pixel_victim import NetworkVictim
from oracle.engine.robustness.evaluation import evaluate
from oracle.engine.robustness.hardening import harden
from oracle.engine.robustness.targets import Target, image_target, table_target
from oracle.engine.runs.runner import Runner

CPU = torch.device("cpu")
Result = dict[str, Any]
Check = tuple[str, Callable[[], Result]]


def run_checks(checks: Iterator[Check], on_result: Callable[[str, Result], None]) -> dict[str, Result]:
    """Run every check. One that raises is recorded under `error`, so that a single run shows every fault."""
    results = {}
    for name, check in checks:
        start = time.perf_counter()
        try:
            result = check()
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}"}
        results[name] = result | {"seconds": round(time.perf_counter() - start, 1)}
        on_result(name, results[name])
    return results


@dataclass(frozen=True)
class OracleChecks:
    """Makes the same pairs on the device and on the CPU."""

    classifier: Classifier
    images: Sequence[bytes]
    device: torch.device

    def __iter__(self) -> Iterator[Check]:
        for name in MUTATIONS:
            yield f"mutation {name}", partial(self._compare, RunSettings((name,)))
        for setting, names in (("method", METHODS), ("recipe", RECIPES), ("reference", REFERENCES)):
            for name in names:
                explanation = Explanation(**{setting: name})
                if explanation != Explanation() or setting == "recipe":
                    yield f"{setting} {name}", partial(self._compare, RunSettings(("blur",), explanation=explanation))
        yield "confirming", self._confirming
        yield "hunt", partial(self._compare, RunSettings(("rotation",), hunt=3))
        yield "controls", self._controls
        yield "workbench", self._workbench

    def _compare(self, settings: RunSettings) -> Result:
        both = list(zip(self._pairs(settings, self.device), self._pairs(settings, CPU), strict=True))
        overlaps = [_mask_iou(ours.mutated_mask, theirs.mutated_mask) for ours, theirs in both]
        return {
            "same_pixels": mean(
                float((decode_pixels(ours.image) == decode_pixels(theirs.image)).mean()) for ours, theirs in both
            ),
            "same_label": mean(ours.prediction.label == theirs.prediction.label for ours, theirs in both),
            "same_verdict": mean(ours.verdict == theirs.verdict for ours, theirs in both),
            "original_iou": median(_mask_iou(ours.mask, theirs.mask) for ours, theirs in both),
            "mutated_iou": median(overlaps),
            "lowest_mutated_iou": min(overlaps),
        }

    def _pairs(self, settings: RunSettings, device: torch.device) -> list[PairRecord]:
        with Runner(copy.deepcopy(self.classifier), settings, device) as runner:
            pairs = runner.pairs(next(plan_rounds(len(self.images), settings)), self.images.__getitem__)
            return sorted(pairs, key=lambda pair: pair.number)

    def _confirming(self) -> Result:
        def shifts(device: torch.device) -> list[float]:
            settings = RunSettings(("rotation",), explanation=DEFAULT_EXPLANATION, threshold=1)
            sources, read = range(len(self.images)), self.images.__getitem__
            with Runner(copy.deepcopy(self.classifier), settings, device) as runner:
                cutoff = runner.cutoff(sources, read)
                pairs = runner.pairs(next(plan_rounds(len(sources), settings)), read, cutoff)
                ordered = sorted(pairs, key=lambda pair: pair.number)
            return [cutoff.value, *(pair.reliance.shift if pair.reliance else 0 for pair in ordered)]

        return {"shift_gap": float(np.abs(np.subtract(shifts(self.device), shifts(CPU))).max())}

    def _controls(self) -> Result:
        def keep_and_remove(device: torch.device) -> list[tuple[bool, bool]]:
            with Runner(copy.deepcopy(self.classifier), RunSettings(("blur",)), device) as runner:
                records = runner.controls(range(len(self.images)), self.images.__getitem__)
                return [(record.keep, record.remove) for record in records]

        return {"same_result": float(np.equal(keep_and_remove(self.device), keep_and_remove(CPU)).mean())}

    def _workbench(self) -> Result:
        pixels = np.stack([self.classifier.framing.frame(data) for data in self.images])
        ours, theirs = (NetworkVictim(copy.deepcopy(self.classifier), device) for device in (self.device, CPU))
        return {
            "probability_gap": float(np.abs(ours.look(pixels).probabilities - theirs.look(pixels).probabilities).max()),
            "original_iou": iou(ours.mask(pixels[0]), theirs.mask(pixels[0])),
        }


class TrainingChecks:
    """Trains, attacks and hardens small networks on scikit-learn's digits, as images and as a feature table."""

    def __init__(self, device: torch.device, folder: Path, *, count: int, networks: Sequence[str]) -> None:
        self._device, self._folder, self._count, self._networks = device, folder, count, networks
        (folder / "digits.npz").write_bytes(sample_digits())
        with open_images(folder / "digits.npz") as digits:
            self._labels = [entry.label for entry in digits.entries[:count]]
            self._files = [digits.read_at(at) for at in range(len(self._labels))]
        rows = [[*decode_pixels(file).ravel(), label] for file, label in zip(self._files, self._labels, strict=True)]
        lines = [",".join(map(str, row)) for row in ([*(f"p{at}" for at in range(64)), "label"], *rows)]
        self._table = read_features(("digits.csv", "\n".join(lines).encode()))

    def __iter__(self) -> Iterator[Check]:
        for network in (*self._networks, *TABLE_NETWORKS):
            yield f"train {network}", partial(self._train, network)
        for network in ("lenet5", "mlp"):
            for attack in ATTACKS:
                yield f"attack {network} {attack}", partial(self._attack, network, attack)
            yield f"harden {network}", partial(self._harden, network, fresh=False)
            yield f"harden {network} fresh", partial(self._harden, network, fresh=True)

    def _train(self, network: str) -> Result:
        options: Result = {"epochs": 5, "seed": 0, "device": self._device, "on_progress": lambda done, total: None}
        first, second = (
            train(network, self._labels, self._files.__getitem__, **options)
            if network in ARCHITECTURES
            else train_on_table(network, self._table, **options)
            for _ in range(2)
        )
        (self._folder / f"{network}.safetensors").write_bytes(first.weights)
        return {"accuracy": first.accuracy.value, "repeatable": first.weights == second.weights}

    def _attack(self, network: str, attack: str) -> Result:
        ours, theirs = (
            evaluate(self._target(network, device), self._settings(attack)).trial.attempts.success.mean()
            for device in (self._device, CPU)
        )
        return {"success_rate": float(ours), "cpu_success_rate": float(theirs)}

    def _harden(self, network: str, *, fresh: bool) -> Result:
        target = self._target(network, self._device)
        return {"accuracy": harden(target, ["8", "9"], self._settings("pgd"), fresh=fresh).trained.accuracy.value}

    def _settings(self, attack: str) -> AttackSettings:
        return AttackSettings(attack, epsilon=0.1, steps=5, repeats=1, inputs=min(200, self._count // 5))

    def _target(self, network: str, device: torch.device) -> Target:
        spec = ModelSpec(weights=self._folder / f"{network}.safetensors")
        if network in TABLE_NETWORKS:
            return table_target(load_table_model(spec, self._table), device, self._table)
        names = [str(at) for at in range(len(self._files))]
        return image_target(load_classifier(spec), device, names, self._labels, self._files.__getitem__)


def _mask_iou(first: bytes, second: bytes) -> float:
    """Return the IoU of two stored masks. Two empty masks agree fully."""
    overlap = iou(decode_mask(first), decode_mask(second))
    return 1.0 if overlap is None else overlap
