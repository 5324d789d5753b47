"""This module prepares an attribution method that a user brings: a function, or any of Captum's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from captum.attr import Attribution, Deconvolution, DeepLiftShap, GuidedBackprop, GuidedGradCam
from torch import Tensor, nn
from torch.nn import functional as F

from oracle.core.errors import InputError, require_choice
from oracle.engine.attribution.captum_methods import Method
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.copies import own_copy
from oracle.engine.models.evaluation_mode import in_evaluation_mode
from oracle.engine.user_code import as_tensor, blamed_on, name_of, parameters_of, required_of, run_alone

Explain = Callable[[Tensor, Tensor], object]  # from one image and its label to its attribution map
UNSIGNED = (Deconvolution, GuidedBackprop, GuidedGradCam)  # their sign says which way a pixel points, not its class


def title_of(method: object) -> str:
    return name_of(_captum_parts(method)[0] or method)


def prepare(method: Callable[..., Any] | Attribution, classifier: Classifier, layers: Sequence[str]) -> Method:
    """Return the method in the engine's form. It gets one image at a time, with the same seed for every image."""
    captum, options = _captum_parts(method)
    what, model = f"The attribution {title_of(method)}", own_copy(classifier, classifier)
    is_unsigned = issubclass(captum if isinstance(captum, type) else type(captum), UNSIGNED)
    needs_layer = isinstance(captum, type) and "layer" in required_of(captum)
    if len(layers) != needs_layer:
        raise InputError(f"{what} needs one layer, named in --layers." if needs_layer else f"{what} takes no --layers.")
    with blamed_on(what):
        if isinstance(captum, type):
            known = dict(model.network.named_modules())
            chosen = [known[require_choice("layer", name, filter(None, known))] for name in layers]
            explain = _on_pixels(captum(model, *chosen), model, options)
        elif captum:
            explain = _on_the_users_network(captum, model, options)
        else:
            explain = _plain(method, model)
    explain = in_evaluation_mode(explain)

    def attribute(images: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        with blamed_on(what):
            each = zip(images.split(1), targets.split(1), strict=True)
            found = [run_alone(partial(explain, image.clone().requires_grad_(), label), 0) for image, label in each]
        found = [_first(result).abs() for result in found] if is_unsigned else found
        return torch.cat([_as_map(result, what, images) for result in found])

    return attribute


def _captum_parts(method: object) -> tuple[Any, dict[str, Any]]:
    """Return the Captum class or object in a method, or None, and the options that a `partial` gives `attribute`."""
    options = method.keywords if isinstance(method, partial) else {}
    method = method.func if isinstance(method, partial) else method
    method = getattr(method, "__self__", method)
    is_captum = issubclass(method if isinstance(method, type) else type(method), Attribution)
    return method if is_captum else None, options


def _on_pixels(method: Any, model: Classifier, options: dict[str, Any]) -> Explain:
    options = _baselines(method, model.mean_image()) | options
    return lambda image, label: method.attribute(image, **options | {"target": label})


def _on_the_users_network(method: Any, model: Classifier, options: dict[str, Any]) -> Explain:
    """Prepare a Captum object. It holds the user's own network, which takes normalised images."""
    held = [
        each for each in vars(getattr(method, "attribution_method", method)).values() if isinstance(each, nn.Module)
    ]
    method, held = own_copy((method, held), *held)
    for network in held:
        network.float().to(model.mean.device)
    if _is_another_model(getattr(method, "forward_func", None), model.network):
        raise InputError(f"{title_of(method)} was built on another model. Build it on this one, or give its class.")
    options = _baselines(method, (model.mean_image() - model.mean) / model.std) | options
    column = 0 if model.outputs == 1 else model.scores.column

    def explain(image: Tensor, label: Tensor) -> object:
        inputs = (image - model.mean) / model.std
        if column is None:
            return method.attribute(inputs, **options | {"target": label})
        target = None if model.outputs == 1 else column
        return _first(method.attribute(inputs, **options | {"target": target})) * (1 if label else -1)

    return explain


def _is_another_model(held: object, network: nn.Module) -> bool:
    """Tell whether a module is another checkpoint of the network, or has none of its weights. A wrapper is neither."""
    own, others = list(network.parameters()), list(held.parameters()) if isinstance(held, nn.Module) else []
    if [each.shape for each in own] == [each.shape for each in others]:
        return not all(map(torch.equal, own, others))
    return bool(own and others) and not any(torch.equal(one, other) for one in own for other in others)


def _baselines(method: Any, mean_image: Tensor) -> dict[str, Any]:
    count = 2 if isinstance(method, DeepLiftShap) else 1  # it refuses a single one
    takes_one = "baselines" in parameters_of(getattr(method, "attribution_method", method).attribute)
    return {"baselines": mean_image.repeat(count, 1, 1, 1)} if takes_one else {}


def _plain(function: Any, model: Classifier) -> Explain:
    required = required_of(function)
    if len(required) == 3 or required[:1] == ["model"]:
        function = partial(function, model)
        required = required[1:]
    return (lambda image, label: function(image)) if len(required) == 1 else function


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def _as_map(result: object, what: str, images: Tensor) -> Tensor:
    """Return one image's attribution as (1, 1, H, W). A coarser grid is stretched over the image."""
    values = as_tensor(_first(result), what).to(images)
    if values.dim() == 3 and len(values) == 1:
        values = values[None]
    is_last = values.dim() == 4 and values.shape[1:3] == images.shape[2:] and values.shape[2:] != images.shape[2:]
    values = values.permute(0, 3, 1, 2) if is_last else values
    if values.dim() != 4 or len(values) != 1 or not _covers(values.shape[2:], images.shape[2:]):
        raise InputError(
            f"{what} must return a map over the image, as (1, C, h, w) or (1, h, w), and not {tuple(values.shape)}."
        )
    return F.interpolate(values.sum(1, keepdim=True), images.shape[2:], mode="bilinear")


def _covers(grid: Sequence[int], image: Sequence[int]) -> bool:
    """Tell whether a grid has about the image's proportions, which a list of tokens and their channels has not."""
    return min(grid) > 1 and 2 / 3 <= grid[0] * image[1] / (grid[1] * image[0]) <= 3 / 2
