"""This module measures pretrained models: their defect rates, what a defect predicts, and their masks' sanity."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.validity.running import CPU, EXPLANATIONS, rates, run
from oracle.core.estimate import share
from oracle.core.imaging.images import decode_pixels
from oracle.core.iou import iou
from oracle.core.mutations import draw_parameters, expand_names
from oracle.core.readers.samples import built_in_styles
from oracle.core.runs.records import PairRecord
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Outcome, findings
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.models.classifier import Classifier
from oracle.engine.mutations import Mutator
from oracle.engine.mutations.style import Styles
from oracle.engine.tensors import to_tensor

MUTATIONS = expand_names(["pixel", "affine", "weather", "colour", "fgsm"])
LATER_MUTATIONS = expand_names(["pixel", "affine", "weather"])
PAIRS_FOR_AN_IMAGE, LATER_TRIES, RESAMPLES = 4, 2, 500


@dataclass(frozen=True)
class Followed:
    """A followed pair kept its label. `changes` says whether a further mutation then changed it."""

    pair: PairRecord
    changes: bool


def measure_rates(
    model: Classifier, photographs: Sequence[bytes], kind: str
) -> tuple[dict[str, Any], list[PairRecord]]:
    settings = RunSettings(MUTATIONS, PAIRS_FOR_AN_IMAGE * len(photographs), explanation=EXPLANATIONS[kind])
    pairs = run(model, photographs, settings)
    found = findings([Outcome.of(pair) for pair in pairs], settings.threshold)
    both = {"confirmed_rate": found.confirmed_defect_rate.as_json(), "hidden_rate": found.defect_rate.as_json()}
    return rates(pairs, settings.threshold) | both, pairs


@torch.no_grad()
def follow(model: Classifier, pairs: Sequence[PairRecord]) -> list[Followed]:
    """Mutate each same-label pair's mutated image again, at random, and note whether any try changes the label."""
    mutator = Mutator(model, model.mean_image(), Styles(built_in_styles(), model.framing, CPU))
    rng, followed = np.random.default_rng(0), []
    for pair in (pair for pair in pairs if pair.same_label and pair.iou is not None):
        image, label = to_tensor([decode_pixels(pair.image)], CPU), torch.tensor([pair.prediction.label])
        tries = [
            mutator.mutate(name, image, label, [draw_parameters(name, rng.random(), int(rng.integers(2**31)))]).images
            for name in map(str, rng.choice(LATER_MUTATIONS, LATER_TRIES))
        ]
        followed.append(Followed(pair, bool((model(torch.cat(tries)).argmax(1) != label).any())))
    return followed


def measure_prediction(by_model: Sequence[Sequence[Followed]]) -> dict[str, Any]:
    """Compare signs of a later label change. Each sign flags, for each model, as many pairs as are confirmed defects.

    The areas under the ROC curve are means over models, with intervals from resampling photographs.
    """
    signs: dict[str, Callable[[PairRecord], float]] = {
        "low_iou": lambda pair: -(pair.iou or 0),
        "fall_in_confidence": lambda pair: pair.sars.dp,
        "low_confidence": lambda pair: -pair.prediction.confidence,
    }

    def changed(groups: Sequence[Sequence[Followed]]) -> dict[str, Any]:
        flagged = [each.changes for group in groups for each in group]
        return {"pairs": len(flagged)} | share(sum(flagged), len(flagged)).as_json()

    confirmed = [[each for each in group if each.pair.confirmed] for group in by_model]
    result = {"all": changed(by_model), "confirmed_defect": changed(confirmed)}
    for name, sign in signs.items():
        ranked = (sorted(group, key=lambda each: -sign(each.pair)) for group in by_model)
        result[name] = changed([group[: len(like)] for group, like in zip(ranked, confirmed, strict=True)])
        result[name]["auc"] = _auc(by_model, sign)
    return result


def _auc(by_model: Sequence[Sequence[Followed]], sign: Callable[[PairRecord], float]) -> dict[str, Any] | None:
    columns = [
        np.array([(each.pair.original.source, each.changes, sign(each.pair)) for each in group]).T for group in by_model
    ]
    if any(len(set(changes)) < 2 for _, changes, _ in columns):
        return None
    photographs, rng = 1 + int(max(sources.max() for sources, _, _ in columns)), np.random.default_rng(0)

    def weighted(counts: Any) -> float:
        areas = [
            roc_auc_score(changes, values, sample_weight=counts[sources.astype(int)])
            for sources, changes, values in columns
        ]
        return float(np.mean(areas))

    resampled = [weighted(rng.exponential(size=photographs)) for _ in range(RESAMPLES)]
    return {"value": weighted(np.ones(photographs)), "ci": np.percentile(resampled, [2.5, 97.5]).tolist()}


def measure_randomised(model: Classifier, photographs: Sequence[bytes], kind: str) -> dict[str, float]:
    """Return the median IoU of each mask with the mask after the weights are shuffled, and with another image's.

    Each tensor is shuffled within itself, which keeps its scale. The first figure should be as low as the second.
    """
    shuffled, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for weight in (each for each in shuffled.parameters() if each.dim() > 1):
        weight.copy_(weight.flatten()[torch.randperm(weight.numel(), generator=generator)].view_as(weight))
    images = to_tensor([model.framing.frame(data) for data in photographs], CPU).split(1)
    before, after = (
        [explainer.decide(image).masks[0].numpy() for image in images]
        for explainer in (Explainer(each, EXPLANATIONS[kind]) for each in (model, shuffled))
    )
    return {
        name: median(iou(one, other) or 0 for one, other in zip(before, others, strict=True))
        for name, others in (("iou_after_shuffling", after), ("chance_iou", [*before[1:], before[0]]))
    }
