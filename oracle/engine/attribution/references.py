"""These functions make the references that attribution methods compare their (N, C, H, W) images with."""

import torch
from torch import Tensor

from oracle.core.explanation import Reference
from oracle.engine.attribution.masks import blurred
from oracle.engine.definitions import function_of

BLUR_SIGMA = 10 / 224  # as a share of the image's side


class References:
    """This callable gives each image its reference, for one model's mean image `fill`."""

    def __init__(self, definition: Reference, fill: Tensor) -> None:
        self.constant = definition.constant
        self._function, self._fill = function_of(definition, "attribution"), fill

    def __call__(self, images: Tensor) -> Tensor:
        references: Tensor = self._function(images, self._fill)
        return references


def model_mean(images: Tensor, fill: Tensor) -> Tensor:
    return fill.expand_as(images).contiguous()


def black(images: Tensor, fill: Tensor) -> Tensor:
    return torch.zeros_like(images)


def image_mean(images: Tensor, fill: Tensor) -> Tensor:
    return images.mean((2, 3), keepdim=True).expand_as(images).contiguous()


def blurred_copy(images: Tensor, fill: Tensor) -> Tensor:
    return blurred(images, BLUR_SIGMA)
