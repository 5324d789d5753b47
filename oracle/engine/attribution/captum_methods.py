"""This module prepares the attribution methods that Captum supplies."""

import copy
import threading
from collections import Counter
from collections.abc import Callable
from math import ceil

import torch
from captum.attr import IntegratedGradients, LayerGradCam, Occlusion, Saliency
from torch import Tensor, nn
from torch.nn import functional as F

from oracle.core.errors import InputError
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.models.outputs import lead_of

Method = Callable[[Tensor, Tensor, Tensor], Tensor]  # images, references, targets -> maps
PATH_STEPS = 32
OCCLUSION_STEPS = 7  # along a side; a window is two steps wide, which gives 36 windows


def integrated_gradients(model: FastModel) -> Method:
    def attribute(images: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        maps: Tensor = IntegratedGradients(model.logits).attribute(
            images, references, targets, n_steps=PATH_STEPS, internal_batch_size=len(images)
        )
        return maps.detach().to(images.dtype)

    return attribute


def saliency(model: FastModel) -> Method:
    def attribute(images: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        maps: Tensor = Saliency(model.logits).attribute(images.detach().requires_grad_(), targets)
        return maps

    return attribute


def occlusion(model: FastModel) -> Method:
    """Give each pixel the mean loss of the label's lead when a window over it shows the reference instead."""

    def lead(images: Tensor, targets: Tensor) -> Tensor:
        return lead_of(model.logits(images), targets)

    def attribute(images: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        channels, steps = images.shape[1], [ceil(side / OCCLUSION_STEPS) for side in images.shape[2:]]
        window = channels, *(2 * step for step in steps)
        with torch.no_grad():
            maps: Tensor = Occlusion(lead).attribute(
                images, window, (channels, *steps), references, additional_forward_args=(targets,)
            )
        return maps[:, :1]

    return attribute


def grad_cam(model: FastModel, example: Tensor) -> Method:
    layer = _last_feature_map(model.module, example)
    own = threading.local()

    def attribute(images: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        if not hasattr(own, "module"):  # Captum hooks the layer, and would record other threads' passes
            own.module = copy.deepcopy(model.module)
        method = LayerGradCam(own.module, own.module.get_submodule(layer))
        coarse = method.attribute(images.detach().requires_grad_(), targets, relu_attributions=True)
        return F.interpolate(coarse.detach(), images.shape[-2:], mode="bilinear")

    return attribute


def _last_feature_map(module: nn.Module, example: Tensor) -> str:
    """Name the last layer whose output has the shape of the last convolution that is larger than 1 x 1.

    A layer that runs only once in a pass is preferred.
    """
    seen: list[tuple[str, nn.Module, torch.Size]] = []
    names = {layer: name for name, layer in module.named_modules()}

    def note(layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.dim() == 4 and min(output.shape[2:]) > 1:
            seen.append((names[layer], layer, output.shape))

    hooks = [layer.register_forward_hook(note) for layer in names]
    with torch.no_grad():
        module(example)
    for hook in hooks:
        hook.remove()
    shapes = [shape for _, layer, shape in seen if isinstance(layer, nn.Conv2d)]
    if len(shapes) < 2:
        raise InputError("Grad-CAM needs a convolutional network. Use Integrated Gradients for this model.")
    calls = Counter(name for name, _, _ in seen)
    fitting = [name for name, _, shape in seen if shape == shapes[-1]]
    return next((name for name in reversed(fitting) if calls[name] == 1), fitting[-1])
