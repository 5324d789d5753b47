"""This module measures steering: how often it gives a confirmed defect, and whether it fills a study's bins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.validity.running import rates, run
from oracle.core.imaging.images import decode_pixels
from oracle.core.mutations import MUTATIONS, expand_names
from oracle.core.runs.histogram import Histogram
from oracle.core.runs.settings import RunSettings
from oracle.engine.models.classifier import Classifier
from studies.design.presets import preset
from studies.design.sampling import Candidate, sample_pairs

STUDY_STRENGTH, STEERED_FOR_AN_IMAGE, ORDINARY_FOR_AN_IMAGE = (0.4, 1.0), 1.5, 3


def measure_steering(model: Classifier, photographs: Sequence[bytes]) -> dict[str, Any]:
    settings = RunSettings(("steer",), strength=(1, 1))
    pairs = run(model, photographs, settings)
    changes = (decode_pixels(pair.image).astype(int) - decode_pixels(pair.original.image) for pair in pairs)
    return rates(pairs, settings.threshold) | {"largest_change": int(max(np.abs(each).max() for each in changes))}


def measure_study(model: Classifier, photographs: Sequence[bytes]) -> dict[str, Any]:
    """Sample a recommended study from an ordinary run and a steered one, and count the pairs in each bin."""
    design, count = preset("recommended"), len(photographs)
    ordinary = run(
        model, photographs, RunSettings(expand_names(["pixel", "affine", "weather"]), ORDINARY_FOR_AN_IMAGE * count)
    )
    steered = run(
        model, photographs, RunSettings(("steer",), round(STEERED_FOR_AN_IMAGE * count), strength=STUDY_STRENGTH)
    )
    result: dict[str, Any] = {}
    for name, pairs in (("without_steering", ordinary), ("with_steering", [*ordinary, *steered])):
        usable = [
            Candidate("", MUTATIONS[pair.mutation].family, pair.iou)
            for pair in pairs
            if pair.same_label and pair.iou is not None
        ]
        chosen = (usable[at].value for at in sample_pairs(usable, design).chosen)
        result[name] = list(Histogram.of(chosen, design.sample.bins).counts)
    misses = [abs(pair.iou - pair.parameters["aim"]) for pair in steered if pair.same_label and pair.iou is not None]
    return result | {"steered_same_label": len(misses) / len(steered), "median_miss_of_aim": float(np.median(misses))}
