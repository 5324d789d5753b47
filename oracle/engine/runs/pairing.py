"""This module makes and compares one batch of pairs, all on the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from oracle.core.imaging.images import Mask, Pixels
from oracle.core.iou import iou_of_counts
from oracle.core.mutations import Parameters, draw_parameters
from oracle.core.runs.settings import RunSettings
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.mutations import Mutator
from oracle.engine.runs.hunt import Attempt, Search
from oracle.engine.tensors import to_arrays, to_tensor


@dataclass(frozen=True)
class ExplainedOriginal:
    pixels: Pixels
    label: int
    confidence: float
    mask: Mask


@dataclass(frozen=True)
class MaskComparison:
    strength: float
    parameters: Parameters
    pixels: Pixels
    label: int
    confidence: float
    dp: float  # the fall in the probability of the original's label
    mask: Mask
    mutated_mask: Mask  # the mutated image's mask, in the original's frame
    drawn_mask: Mask | None  # the same mask in the mutated image's own frame, if the mutation moved pixels
    iou: float | None


@dataclass(frozen=True)
class PairMaker:
    explainer: Explainer
    mutator: Mutator
    settings: RunSettings

    def explain(self, images: Sequence[Pixels]) -> list[ExplainedOriginal]:
        found = self.explainer.decide(to_tensor(images, self.explainer.fill.device))
        columns = images, found.labels.tolist(), found.probabilities.amax(1).tolist(), found.masks.cpu().numpy()
        return [ExplainedOriginal(*row) for row in zip(*columns, strict=True)]

    def make(self, mutation: str, seeded: Sequence[tuple[ExplainedOriginal, int]]) -> list[MaskComparison]:
        originals = [original for original, _ in seeded]
        searches = [Search(seed, self.settings.strength) for _, seed in seeded]
        kept: dict[int, MaskComparison] = {}
        for _ in range(max(1, self.settings.hunt)):
            attempts = [search.propose() for search in searches]
            for at, found in enumerate(self._compare(mutation, originals, attempts)):
                if searches[at].record(attempts[at], same_label=found.label == originals[at].label, iou=found.iou):
                    kept[at] = found
        return list(kept.values())

    def _compare(
        self, mutation: str, originals: list[ExplainedOriginal], attempts: list[Attempt]
    ) -> list[MaskComparison]:
        device = self.explainer.fill.device
        styles = self.mutator.styles.names
        parameters = [draw_parameters(mutation, attempt.strength, attempt.seed, styles) for attempt in attempts]
        images = to_tensor([original.pixels for original in originals], device)
        labels = torch.tensor([original.label for original in originals], device=device)
        masks = torch.from_numpy(np.stack([original.mask for original in originals])).to(device)

        mutated = self.mutator.mutate(mutation, images, labels, parameters)
        found = self.explainer.decide(mutated.images)
        mutated_masks, unmapped = found.masks, None
        if mutated.movement:
            masks, mutated_masks, unmapped = mutated.movement.shared_masks(masks, found.masks)
        counts = torch.stack([masks & mutated_masks, masks | mutated_masks], 1).sum((2, 3))
        if not self.settings.explanation.recipe_definition.scores_one_empty:
            counts *= (masks.any((1, 2)) & mutated_masks.any((1, 2)))[:, None]
        overlaps = counts.tolist()

        remaining = found.probabilities.gather(1, labels[:, None])[:, 0].tolist()
        new_labels, confidences = found.labels.tolist(), found.probabilities.amax(1).tolist()
        pixels, own, others = to_arrays(mutated.images), masks.cpu().numpy(), mutated_masks.cpu().numpy()
        unmapped_masks = None if unmapped is None else unmapped.cpu().numpy()
        return [
            MaskComparison(
                strength=attempts[at].strength,
                parameters=parameters[at],
                pixels=pixels[at],
                label=new_labels[at],
                confidence=confidences[at],
                dp=original.confidence - remaining[at],
                mask=own[at],
                mutated_mask=others[at],
                drawn_mask=None if unmapped_masks is None else unmapped_masks[at],
                iou=iou_of_counts(*overlaps[at]),
            )
            for at, original in enumerate(originals)
        ]
