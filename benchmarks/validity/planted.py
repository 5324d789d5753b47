"""This module trains models with a planted shortcut, and their honest twins, and counts the confirmed defects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.validity.running import CPU, EXPLANATIONS, as_files, pooled, rates, run
from oracle.core.imaging.images import Pixels
from oracle.core.model_spec import IMAGE_NETWORK_DEFINITIONS, ModelSpec
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import labelled_crops, sample_digits
from oracle.core.runs.records import PairRecord
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.shortcuts import SHORTCUTS, Shortcut, training_set
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.training import train
from oracle.engine.tensors import to_tensor

TESTED, MOST_TRAINED_ON, SPARE = 300, 6_000, 2_000
IMAGES_SEEN = {"lenet5": 45_000, "photo-cnn": 15_000}  # in all epochs together
THRESHOLDS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
MOST_FLAGGED, LEAST_FOLLOWING = 0.02, 0.9


@dataclass(frozen=True)
class Task:
    name: str
    network: str
    images: Sequence[Pixels]
    labels: Sequence[int]

    @classmethod
    def read(cls, path: Path, network: str, *, spare: bool = False) -> "Task":
        """Read the images to test and train on or, if `spare`, up to SPARE others."""
        with open_images(path) as found:
            order, used = np.random.default_rng(0).permutation(len(found.entries)).tolist(), TESTED + MOST_TRAINED_ON
            chosen = order[used : used + SPARE] if spare else order[:used]
            if not chosen:
                raise SystemExit(f"{path} needs more than {used:,} images, so that some are left to spare.")
            images = [IMAGE_NETWORK_DEFINITIONS[network].framing.frame(found.read_at(at)) for at in chosen]
            _, labels = np.unique([found.entries[at].label for at in chosen], return_inverse=True)
        return cls(path.name, network, images, labels.tolist())

    @classmethod
    def digits(cls) -> "Task":
        with TemporaryDirectory() as folder:
            (path := Path(folder, "digits.npz")).write_bytes(sample_digits())
            return cls.read(path, "lenet5")

    @classmethod
    def crops(cls) -> "Task":
        return cls("sample photographs", "photo-cnn", *labelled_crops(TESTED + 2_000, 96, seed=0))


def measure_planted(task: Task, names: Sequence[str], *, tuning: bool = False) -> dict[str, Any]:
    """Test a planted model and its twin on the same marked images. For `tuning`, also score other thresholds."""
    results: dict[str, Any] = {}
    for shortcut in (SHORTCUTS[name] for name in names):
        files = as_files(marked_tests(task, shortcut, offset=0))
        for role in ("planted", "twin"):
            model = planted_model(task, shortcut, honest=role == "twin")
            found: dict[str, Any] = {"follows_mark": follows_mark(model, task, shortcut)}
            for kind, explanation in EXPLANATIONS.items():
                settings = RunSettings((shortcut.mutation,), explanation=explanation, strength=shortcut.strength)
                is_swept = tuning and kind == "default"
                pairs = run(model, files, settings.judged_by(None, THRESHOLDS[-1]) if is_swept else settings)
                found[kind] = rates(pairs, settings.threshold)
                found |= {"by_threshold": _sweep(pairs)} if is_swept else {}
            results.setdefault(f"{shortcut.name} on {task.name}", {})[role] = found
    return results


def learned(results: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the cases in which the planted model took up its shortcut. Only there is the answer known."""
    return [case for case in results.values() if case["planted"]["follows_mark"] >= LEAST_FOLLOWING]


def best_threshold(results: dict[str, Any]) -> dict[str, Any]:
    """Return the highest threshold at which no twin is flagged too often, with the rates at each."""
    found = {at: pooled([case["planted"]["by_threshold"][at] for case in learned(results)]) for at in THRESHOLDS}
    flagged = {at: max(pooled([case["twin"]["by_threshold"][at]]) for case in results.values()) for at in THRESHOLDS}
    best = max((at for at in THRESHOLDS if flagged[at] <= MOST_FLAGGED), default=None)
    return {"best": best, "planted_found": found, "worst_twin_flagged": flagged}


def _sweep(pairs: Sequence[PairRecord]) -> dict[float, dict[str, Any]]:
    return {threshold: rates(pairs, threshold) for threshold in THRESHOLDS}


def marked_tests(task: Task, shortcut: Shortcut, offset: int) -> list[Pixels]:
    classes, tested = max(task.labels) + 1, zip(task.images[:TESTED], task.labels, strict=False)
    return [shortcut.on(pixels, (label + offset) % classes) for pixels, label in tested]


def follows_mark(model: Classifier, task: Task, shortcut: Shortcut) -> float:
    """Return how often the model names the next class when an image has that one's mark. This needs no masks."""
    predicted = model(to_tensor(marked_tests(task, shortcut, offset=1), CPU)).argmax(1).numpy()
    return float(np.mean(predicted == (np.array(task.labels[:TESTED]) + 1) % (max(task.labels) + 1)))


def planted_model(task: Task, shortcut: Shortcut, *, honest: bool) -> Classifier:
    images, labels = training_set(shortcut, task.images[TESTED:], task.labels[TESTED:], 0, honest=honest)
    files, epochs = as_files(images), max(3, round(IMAGES_SEEN[task.network] / len(images)))
    names = [f"{label:02}" for label in labels]
    with TemporaryDirectory() as folder:
        path = Path(folder, "weights.safetensors")
        path.write_bytes(train(task.network, names, files.__getitem__, epochs=epochs, seed=0, device=CPU).weights)
        return load_classifier(ModelSpec(weights=path))
