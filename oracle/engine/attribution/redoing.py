"""This module explains an image again in higher precision, when rounding made it miss the completeness check."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from oracle.core.errors import InputError


@dataclass(frozen=True)
class Attribution:
    maps: Tensor  # (N, C, H, W)
    logits: Tensor  # (N, classes)


class IncompleteAttributionError(InputError):
    """The attributions would not add up to the change in the logit, so none are given."""

    title = "DeepLIFT"
    # Where the passes themselves ran: what they gave, and which of the images failed the check.
    found: Attribution | None = None
    missed: list[bool] | None = None

    def __init__(self, cause: str) -> None:
        super().__init__(f"{self.title} cannot explain this model: {cause}. Use Integrated Gradients for it.")
        self.cause = cause


Attribute = Callable[..., Attribution]  # takes images, and perhaps other tensors with a row for each


def joined(parts: list[Attribution]) -> Attribution:
    return Attribution(torch.cat([part.maps for part in parts]), torch.cat([part.logits for part in parts]))


def completed(attribute: Attribute, finer: Attribute, images: Tensor, *others: Tensor) -> Attribution:
    """Explain the images. One that misses the check is tried alone, and then by `finer`, whose verdict stands."""
    try:
        return attribute(images, *others)
    except IncompleteAttributionError as error:
        if error.missed is None:
            raise
        found, missed = error.found, error.missed
        if len(images) == 1:
            try:
                again = finer(images, *others)
            except (RuntimeError, TypeError):  # the model's own code insists on its usual type or device
                raise error from None
            return Attribution(again.maps.to(images), again.logits.to(images))
    parts = []
    for at in range(len(images)):
        row = slice(at, at + 1)
        if found and len(missed) == len(images) and not missed[at]:
            parts.append(Attribution(found.maps[row], found.logits[row]))
        else:
            parts.append(completed(attribute, finer, images[row], *(each[row] for each in others)))
    return joined(parts)
