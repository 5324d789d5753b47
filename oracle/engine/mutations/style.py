"""This module applies colour transfer, and Gatys's neural style transfer on the first two stages of a ResNet-18."""

import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from oracle.core.imaging.images import Framing
from oracle.core.model_spec import ModelSpec
from oracle.core.mutations import Parameters
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.host import on_host
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.tensors import per_image, to_tensor

FEATURE_MODEL = "resnet18.a1_in1k"
STEPS, STEP_SIZE, CONTENT_WEIGHT = 20, 0.03, 0.3


class Styles:
    def __init__(self, images: Mapping[str, bytes], framing: Framing, device: torch.device) -> None:
        self.names = tuple(images)
        self._device, self._framing = device, Framing(framing.height, framing.width, interpolation="bicubic")
        self._pixels = cache(lambda name: self._framing.frame(images[name]))
        self._lock = threading.Lock()
        self._loss: _StyleLoss | None = None

    def framed(self, parameters: Sequence[Parameters]) -> Tensor:
        """Return each image's style image at the model's input size, as (N, 3, H, W)."""
        return to_tensor(on_host(self._pixels, [each["style"] for each in parameters]), self._device)

    def loss(self) -> "_StyleLoss":
        """Return the style loss. Its network is loaded on first use, since only style transfer needs the download."""
        with self._lock:
            if self._loss is None:
                self._loss = _StyleLoss(self._framing, self._device)
            return self._loss


def colour_transfer(images: Tensor, parameters: Sequence[Parameters], *, styles: Styles) -> Tensor:
    recoloured = match_colours(images, styles.framed(parameters)).clamp(0, 1)
    return torch.lerp(images, recoloured, per_image(parameters, "blend", images))


def style_transfer(
    images: Tensor, parameters: Sequence[Parameters], *, styles: Styles, style_loss: "_StyleLoss"
) -> Tensor:
    """Transfer each style's colours, and then its texture."""
    style_images = styles.framed(parameters)
    painted = style_loss.minimise(match_colours(images, style_images).clamp(0, 1), style_images)
    return torch.lerp(images, painted, per_image(parameters, "blend", images))


def match_colours(images: Tensor, styles: Tensor) -> Tensor:
    """Give each image its style's mean colour and colour covariance. No pixel moves."""
    pixels, wanted = images.flatten(2), styles.flatten(2)
    recolour = _covariance_power(wanted, 0.5) @ _covariance_power(pixels, -0.5)
    return (recolour @ (pixels - pixels.mean(2, keepdim=True)) + wanted.mean(2, keepdim=True)).view_as(images)


def _covariance_power(pixels: Tensor, power: float) -> Tensor:
    centred = pixels - pixels.mean(2, keepdim=True)
    values, vectors = torch.linalg.eigh((centred @ centred.mT / pixels.shape[2]).cpu())  # not every GPU has it
    # The floor keeps a grey image's rounding noise from being stretched into colour.
    result: Tensor = vectors * (values.clamp(min=0) + 1e-4).pow(power)[:, None] @ vectors.mT
    return result.to(pixels.device)


class _Gram(torch.autograd.Function):
    """This function gives the Gram matrices of (N, C, H, W) features. Their symmetry halves the backward pass."""

    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        context.save_for_backward(features)
        flat = features.flatten(2)
        return flat @ flat.mT / flat.shape[2]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        [features] = context.saved_tensors
        cells = features.flatten(2).mT
        back: Tensor = (cells @ ((gradient + gradient.mT) / cells.shape[1])).mT.unflatten(2, features.shape[2:])
        return back


class _Stages(nn.Module):
    """This network returns each stage's Gram matrix and the last stage's features, flattened side by side.

    After a pass, `widths` holds the length of each part.
    """

    def __init__(self, resnet: Classifier) -> None:
        super().__init__()
        self.register_buffer("mean", resnet.mean)
        self.register_buffer("std", resnet.std)
        part = resnet.network.get_submodule
        stem = nn.Sequential(part("conv1"), part("bn1"), part("act1"))
        self.stages = nn.ModuleList([stem, nn.Sequential(part("maxpool"), part("layer1")), part("layer2")])
        self.widths: list[int] = []

    def forward(self, images: Tensor) -> Tensor:
        features, parts = (images - self.get_buffer("mean")) / self.get_buffer("std"), []
        for stage in self.stages:
            features = stage(features)
            parts.append(_Gram.apply(features).flatten(1))
        parts.append(features.flatten(1))
        self.widths = [part.shape[1] for part in parts]
        return torch.cat(parts, 1)


class _StyleLoss:
    def __init__(self, framing: Framing, device: torch.device) -> None:
        self._stages = _Stages(load_classifier(ModelSpec(FEATURE_MODEL))).eval().to(device)
        self._model = FastModel(self._stages, torch.zeros(1, 3, framing.height, framing.width, device=device))

    def minimise(self, start: Tensor, styles: Tensor) -> Tensor:
        with torch.no_grad():
            targets = [*self._describe(styles)[:-1], self._describe(start)[-1]]
        weights = [1.0] * (len(targets) - 1) + [CONTENT_WEIGHT]
        painted = start.clone().requires_grad_()
        optimiser = torch.optim.Adam([painted], lr=STEP_SIZE)
        for _ in range(STEPS):
            with torch.enable_grad():
                errors = [
                    weight * (found - target).square().sum(1) / (target.square().sum(1) + 1e-12)
                    for weight, found, target in zip(weights, self._describe(painted), targets, strict=True)
                ]
                [painted.grad] = torch.autograd.grad(torch.stack(errors).sum(), painted)
            optimiser.step()
            painted.data.clamp_(0, 1)
        return painted.detach()

    def _describe(self, images: Tensor) -> tuple[Tensor, ...]:
        parts: tuple[Tensor, ...] = self._model(images).split(self._stages.widths, 1)
        return parts
