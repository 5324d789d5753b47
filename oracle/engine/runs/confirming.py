"""This module asks the model about hidden images, for a pair under the threshold and for a run's control."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from oracle.core.errors import InputError
from oracle.core.imaging.images import Mask, Pixels, decode_mask, decode_pixels
from oracle.core.mutations import described
from oracle.core.runs.records import PairRecord
from oracle.core.runs.reliance import Answer, Moved, Reliance, hidden_images
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.host import on_host
from oracle.engine.models.outputs import lead_of
from oracle.engine.mutations.affine import Movement
from oracle.engine.runs.pairing import ExplainedOriginal
from oracle.engine.tensors import to_tensor

LEAST_LEAD = 1.0  # a label that barely leads would make any loss look total


@dataclass(frozen=True)
class Suspect:
    """A suspect is a pair to ask about. Each tuple holds the original's value, and then the mutated image's."""

    label: int
    images: tuple[Pixels, Pixels]
    masks: tuple[Mask, Mask]  # in the original's frame
    movement: Moved | None = None

    @classmethod
    def of(cls, pair: PairRecord, movement: Moved | None = None) -> Self:
        """Return the suspect for a pair. A user's own mutation has to give its `movement`, if it made one."""
        images = decode_pixels(pair.original.image), decode_pixels(pair.image)
        if pair.drawn_mask and not described(pair.mutation).geometric and not movement:
            raise InputError(f"Where {pair.mutation} moved pixels is no longer known. Make its pairs again.")
        if described(pair.mutation).geometric:
            back = Movement.of(pair.mutation, [pair.parameters], torch.empty(images[0].shape[:2])).back
            movement = tuple(back.flatten().tolist())
        return cls(pair.prediction.label, images, (decode_mask(pair.mask), decode_mask(pair.mutated_mask)), movement)

    @classmethod
    def control(cls, original: ExplainedOriginal, seed: int) -> Self:
        """Return a pair in which nothing moved: an image, and the same with noise of one grey level."""
        noise = np.random.default_rng(seed).choice((-1, 1), original.pixels.shape)
        noisy = (original.pixels + noise).clip(0, 255).astype(np.uint8)
        return cls(original.label, (original.pixels, noisy), (original.mask, ~original.mask))


def ask(explainer: Explainer, class_name: Callable[[int], str], suspects: Sequence[Suspect]) -> list[Reliance]:
    """Return the model's answers on each suspect's four hidden images."""
    device = explainer.fill.device
    labels = torch.tensor([suspect.label for suspect in suspects], device=device)

    def predict(images: Sequence[Pixels]) -> Tensor:
        return explainer.predict(to_tensor(images, device))

    def answers(images: Sequence[Pixels], whole: Tensor) -> list[Answer]:
        logits = predict(images)
        losses = ((whole - lead_of(logits, labels)) / whole.clamp(min=LEAST_LEAD)).clamp(0, 1)
        columns = logits.argmax(1), logits.softmax(1).gather(1, labels[:, None])[:, 0], losses
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Answer(class_name(label), round(probability, 4), round(loss, 4)) for label, probability, loss in rows]

    before, after = (lead_of(predict([each.images[side] for each in suspects]), labels) for side in (0, 1))
    views = zip(*on_host(lambda each: hidden_images(each.images, each.masks, each.movement), suspects), strict=True)
    by_suspect = zip(*map(answers, views, (before, before, after, after)), strict=True)
    return [Reliance(found, suspect.movement) for suspect, found in zip(suspects, by_suspect, strict=True)]
