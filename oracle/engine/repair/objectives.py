"""This module defines the two losses of a repair: plain augmentation, and the one that holds evidence in place."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from oracle.core.mutations import draw_parameters
from oracle.engine.attribution.layer_search import Layer
from oracle.engine.calls import tensors_in
from oracle.engine.models.classifier import Classifier
from oracle.engine.mutations import Mutator
from oracle.engine.mutations.affine import Movement
from oracle.engine.mutations.own import Own
from oracle.engine.tensors import to_arrays, to_tensor

# Chosen on Fashion-MNIST. With either term alone, the default masks stay put while occlusion's still move.
EVIDENCE_WEIGHT, SCORE_WEIGHT = 3.0, 4.0
TINY = 1e-6


@dataclass(frozen=True)
class Part:
    """A part is a run of a batch's images that got one mutation."""

    images: Tensor
    movement: Movement | None = None
    lines_up: bool = True  # false where a user's own mutation moved pixels

    def aligned(self, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N, 1, H, W) maps of the originals and of the mutated images in one frame, cut to what both show."""
        if not self.movement:
            return before * self.lines_up, after * self.lines_up
        return before * self.movement.backward(torch.ones_like(after)), self.movement.backward(after)


class Augmentation:
    """This loss is the cross-entropy on each image and on a fresh mutation of it."""

    def __init__(
        self,
        model: Classifier,
        mutator: Mutator,
        own: Mapping[str, Own],
        names: Sequence[str],
        strength: tuple[float, float],
        seed: int,
    ) -> None:
        self._model, self._mutator, self._own, self._names, self._strength = model, mutator, own, names, strength
        self._rng = np.random.default_rng(seed)

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        both = torch.cat([images, *(part.images for part in self.mutated(images, labels))])
        return F.cross_entropy(self._model(both), labels.repeat(2))

    def mutated(self, images: Tensor, labels: Tensor) -> list[Part]:
        names = self._rng.permutation(self._names)[: len(images)].tolist()
        shares = zip(names, images.tensor_split(len(names)), labels.tensor_split(len(names)), strict=True)
        return [self._part(*share) for share in shares]

    def _part(self, name: str, images: Tensor, labels: Tensor) -> Part:
        draws = [(self._rng.uniform(*self._strength), int(self._rng.integers(2**31))) for _ in images]
        if own := self._own.get(name):
            made = [own.make(pixels, 0, *draw) for pixels, draw in zip(to_arrays(images), draws, strict=True)]
            return Part(
                to_tensor([each.pixels for each in made], images.device), None, not any(each.moved for each in made)
            )
        parameters = [draw_parameters(name, *draw, self._mutator.styles.names) for draw in draws]
        found = self._mutator.mutate(name, images.contiguous(), labels, parameters)
        return Part(found.images.detach(), found.movement)


class SteadyEvidence:
    """This loss adds two terms to augmentation's: how far the evidence moves, and how far the class scores do.

    Evidence is the gradient times each cell's difference from the median cell, as for the default masks. Both terms are
    relative, from 0 to about 1, so that the model gains nothing by scaling its scores down.

    A pair's label counts only if the `old` model gave it on the mutated image. Elsewhere the easiest way to it is to
    read what the mutation left of a shortcut, which would keep the evidence in place and the shortcut too.
    """

    def __init__(self, model: Classifier, old: Classifier, augmentation: Augmentation, layers: Sequence[Layer]) -> None:
        self._model, self._old, self._augmentation, self._layers = model, old, augmentation, layers

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        parts, count = self._augmentation.mutated(images, labels), len(images)
        both, labels = torch.cat([images, *(part.images for part in parts)]), labels.repeat(2)
        with torch.no_grad():
            is_earned = (self._old(both[count:]).argmax(1) == labels[count:]).repeat(2)
        with sdpa_kernel(SDPBackend.MATH):  # the fused kernels have no second derivative
            logits, maps = self._evidence(both, labels)
        moved = []
        for evidence in maps:
            sides = (each.split([len(part.images) for part in parts]) for each in evidence.split(count))
            aligned = [part.aligned(*own) for part, *own in zip(parts, *sides, strict=True)]
            before, after = (torch.cat(side).flatten(1) for side in zip(*aligned, strict=True))
            moved.append((before - after).abs().sum(1) / (before.abs().sum(1) + after.abs().sum(1) + TINY))
        before, after = (logits - logits.mean(1, keepdim=True)).split(count)
        changed = (before - after).square().sum(1) / (before.square().sum(1) + after.square().sum(1) + TINY)
        error = (F.cross_entropy(logits, labels, reduction="none") * is_earned).mean()
        loss: Tensor = error + EVIDENCE_WEIGHT * torch.stack(moved).mean() + SCORE_WEIGHT * changed.mean()
        return loss

    def _evidence(self, images: Tensor, labels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and each layer's evidence for the labels as (N, 1, H, W) maps that can be trained."""
        outputs: dict[str, Tensor] = {}

        def keep(name: str, layer: object, inputs: object, output: object) -> None:
            outputs[name] = tensors_in(output)[0]

        with ExitStack() as hooks:
            for layer in self._layers:
                hooks.enter_context(
                    self._model.network.get_submodule(layer.name).register_forward_hook(partial(keep, layer.name))
                )
            logits = self._model(images.requires_grad_(not self._layers))
        values = [outputs[layer.name] for layer in self._layers] or [images]
        gradients = torch.autograd.grad(logits.gather(1, labels[:, None]).sum(), values, create_graph=True)
        if not self._layers:
            return logits, [(gradients[0] * (images - images.mean((2, 3), keepdim=True))).sum(1, keepdim=True)]
        maps = []
        for layer, value, gradient in zip(self._layers, values, gradients, strict=True):
            cells = layer.grid.cells(value).float()
            usual = cells.flatten(1, 2).median(1).values[:, None, None]
            down, across = layer.placement.drawing(layer.grid.size, images)
            maps.append((down @ ((cells - usual) * layer.grid.cells(gradient)).sum(3) @ across)[:, None])
        return logits, maps
