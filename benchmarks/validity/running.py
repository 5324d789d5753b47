"""This module runs the oracle on images in memory, as the command does on files."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import torch

from oracle.core.explanation import DEFAULT_EXPLANATION, Explanation
from oracle.core.imaging.images import Pixels, encode_png
from oracle.core.runs.plan import cutoff_sources, plan_rounds
from oracle.core.runs.records import PairRecord
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Outcome, findings
from oracle.engine.models.classifier import Classifier
from oracle.engine.runs.runner import Runner

EXPLANATIONS = {"default": DEFAULT_EXPLANATION, "paper": Explanation()}
CPU = torch.device("cpu")


def run(model: Classifier, images: Sequence[bytes], settings: RunSettings, method: str = "") -> list[PairRecord]:
    """Return the run's pairs. `method` is the one that the model is expected to fall back on, if any."""
    with Runner(model, settings, CPU) as runner:
        if runner.facts.note and runner.facts.method != method:
            raise RuntimeError(f"The benchmark would measure another method: {runner.facts.note}")
        cutoff = runner.cutoff(cutoff_sources(len(images), settings), images.__getitem__)
        return list(runner.pairs(next(plan_rounds(len(images), settings)), images.__getitem__, cutoff))


def as_files(images: Sequence[Pixels]) -> list[bytes]:
    return [encode_png(image) for image in images]


def rates(pairs: Sequence[PairRecord], threshold: float) -> dict[str, Any]:
    """Summarise the pairs that kept their label. Those with no IoU count as not flagged."""
    found = findings([Outcome.of(pair) for pair in pairs], threshold)
    kept = sum(pair.same_label for pair in pairs)
    ious = [pair.iou for pair in pairs if pair.same_label and pair.iou is not None]
    return {
        "pairs": len(pairs),
        "same_label": kept,
        "under_threshold": found.verdicts["hidden_defect"],
        "confirmed": found.confirmed_defects,
        "confirmed_share": found.confirmed_defects / kept if kept else None,
        "median_iou": median(ious) if ious else None,
        "lowest_iou": min(ious, default=None),
    }


def pooled(results: Sequence[dict[str, Any]]) -> float:
    return float(sum(each["confirmed"] for each in results) / sum(each["same_label"] for each in results))
