"""This module makes and compares one batch of pairs, all on the device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from oracle.core.imaging.images import Mask, Pixels
from oracle.core.iou import iou_of_counts
from oracle.core.mutations import Parameters, draw_parameters
from oracle.core.runs.reliance import MovedRegions, own_regions
from oracle.core.runs.settings import RunSettings
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.mutations import Mutated, Mutator
from oracle.engine.mutations.own import Made, Own
from oracle.engine.runs.hunt import Attempt, Search
from oracle.engine.tensors import to_arrays, to_tensor


@dataclass(frozen=True)
class ExplainedOriginal:
    pixels: Pixels
    label: int
    confidence: float
    mask: Mask
    source: int = 0  # its position in the image set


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
    moved_regions: MovedRegions | None = None  # where a user's own mutation moved pixels


@dataclass(frozen=True)
class PairMaker:
    explainer: Explainer
    mutator: Mutator
    settings: RunSettings
    own: Mapping[str, Own] = field(default_factory=dict)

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
        labels = torch.tensor([original.label for original in originals], device=device)
        masks = torch.from_numpy(np.stack([original.mask for original in originals])).to(device)

        made, mutated = self._mutate(mutation, originals, labels, attempts)
        found = self.explainer.decide(mutated.images)
        mutated_masks, unmapped = found.masks, None
        if mutated.movement:
            masks, mutated_masks, unmapped = mutated.movement.shared_masks(masks, found.masks)
        elif any(each.moved for each in made):
            masks, mutated_masks, unmapped = _shared_masks(made, masks, found.masks)
        counts = torch.stack([masks & mutated_masks, masks | mutated_masks], 1).sum((2, 3))
        if not self.settings.explanation.recipe_definition.scores_one_empty:
            counts *= (masks.any((1, 2)) & mutated_masks.any((1, 2)))[:, None]
        overlaps = counts.tolist()

        remaining = found.probabilities.gather(1, labels[:, None])[:, 0].tolist()
        new_labels, confidences = found.labels.tolist(), found.probabilities.amax(1).tolist()
        own, others = masks.cpu().numpy(), mutated_masks.cpu().numpy()
        unmapped_masks = own if unmapped is None else unmapped.cpu().numpy()
        return [
            MaskComparison(
                strength=each.strength,
                parameters=each.parameters,
                pixels=each.pixels,
                label=new_labels[at],
                confidence=confidences[at],
                dp=original.confidence - remaining[at],
                mask=own[at],
                mutated_mask=others[at],
                drawn_mask=unmapped_masks[at] if mutated.movement or each.moved else None,
                iou=iou_of_counts(*overlaps[at]),
                moved_regions=_moved_regions(each, own[at], others[at]),
            )
            for at, (original, each) in enumerate(zip(originals, made, strict=True))
        ]

    def _mutate(
        self, mutation: str, originals: list[ExplainedOriginal], labels: Tensor, attempts: list[Attempt]
    ) -> tuple[list[Made], Mutated]:
        """Return the mutated images twice: one by one on the host, and as a batch on the device."""
        if own := self.own.get(mutation):
            tried = zip(originals, attempts, strict=True)
            made = [own.make(each.pixels, each.source, attempt.strength, attempt.seed) for each, attempt in tried]
            return made, Mutated(to_tensor([each.pixels for each in made], labels.device), None)
        styles = self.mutator.styles.names
        parameters = [draw_parameters(mutation, attempt.strength, attempt.seed, styles) for attempt in attempts]
        images = to_tensor([original.pixels for original in originals], labels.device)
        mutated = self.mutator.mutate(mutation, images, labels, parameters)
        rows = zip(to_arrays(mutated.images), attempts, parameters, strict=True)
        return [Made(pixels, attempt.strength, drawn, None) for pixels, attempt, drawn in rows], mutated


def _moved_regions(made: Made, mask: Mask, mutated_mask: Mask) -> MovedRegions | None:
    return MovedRegions.of(*map(made.moved.forward, own_regions(mask, mutated_mask))) if made.moved else None


def _shared_masks(made: Sequence[Made], masks: Tensor, mutated_masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Do what `Movement.shared_masks` does, for a user's own mutation that moved the pixels of some images."""
    rows = [
        each.moved.shared_masks(own, other) if each.moved else (own, other, other)
        for each, own, other in zip(made, masks.cpu().numpy(), mutated_masks.cpu().numpy(), strict=True)
    ]
    first, second, third = torch.from_numpy(np.array(rows)).to(masks.device).unbind(1)
    return first, second, third
