"""This module builds a named architecture to fit a file's weights: their classes, channels and input size."""

import math
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.core.imaging.images import INTERPOLATIONS
from oracle.core.model_spec import LARGEST_SIDE, SMALLEST_SIDE, ModelSpec
from oracle.core.readers.as_read import AsRead, listed
from oracle.engine.models.blueprint import Blueprint
from oracle.engine.models.classifier import Preprocessing
from oracle.engine.models.fitting import MisfitError, own_tensors
from oracle.engine.models.libraries import blueprints
from oracle.engine.models.weights import Weights, misfit

IMAGENET_CLASSES = 1000
HARMLESS = ("global_pool", "act_layer")


def fitted(spec: ModelSpec, weights: Weights) -> tuple[nn.Module, Blueprint]:
    """Return the network with the weights loaded, and its blueprint with the preprocessing that those imply."""
    causes = []
    for blueprint in blueprints(spec.name):
        try:
            network, preprocessing = _built(blueprint, spec, weights)
        except MisfitError as cause:
            causes.append((0, str(cause)))
            continue
        if not (reason := misfit(network, weights)):
            if preprocessing != blueprint.preprocessing:
                weights.as_read.notes.append("Its input differs from the architecture's usual one, as the file shows.")
            return network, replace(blueprint, preprocessing=preprocessing)
        # Two libraries may know the name, and the one that shares more keys has the telling error.
        shared = own_tensors(network.state_dict(), weights.tensors, AsRead()).keys() & network.state_dict().keys()
        causes.append((-len(shared), reason))
    raise InputError(f"{weights.name} does not fit {spec.name}: {min(causes, key=lambda cause: cause[0])[1]}.")


def first_convolution(network: nn.Module) -> nn.Conv2d | None:
    return next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)


def input_size_of(network: nn.Module) -> tuple[int, int] | None:
    """Return the height and width that a timm transformer was built for, or None for any other network."""
    size = getattr(getattr(network, "patch_embed", None), "img_size", None)
    return (size[0], size[1]) if isinstance(size, tuple) else None


def _built(blueprint: Blueprint, spec: ModelSpec, weights: Weights) -> tuple[nn.Module, Preprocessing]:
    network = blueprint.build(IMAGENET_CLASSES)
    wanted, own = network.state_dict(), _as_trained(blueprint.preprocessing, weights.arguments)
    given = own_tensors(wanted, weights.tensors, AsRead())
    head = [key for key, tensor in wanted.items() if tensor.shape[:1] == (IMAGENET_CLASSES,)]
    if (
        head
        and not given.keys() & head
        and 2 * len(given.keys() & wanted.keys()) > len(wanted)
        and given.keys() <= wanted.keys()
    ):
        raise MisfitError(f"it has no class head, as {head[-1]} is missing; it holds a backbone that gives features")
    # Only the class scores differ in length, and they come last.
    classes = next((len(given[key]) for key in reversed(head) if key in given and given[key].dim()), IMAGENET_CLASSES)
    usual, stated = ((each.framing.height, each.framing.width) for each in (blueprint.preprocessing, own))
    shown = _size_by_positions(wanted, given, usual[1], [stated, spec.shape or stated])
    if shown:
        own = replace(own, framing=replace(own.framing, height=shown[0], width=shown[1]))
    shape = shown or spec.shape or stated
    options, ignored = _options(weights.arguments) if blueprint.takes_options else ({}, [])
    if options or (classes, shape) != (IMAGENET_CLASSES, usual):
        size = shape[0] if shape[0] == shape[1] else shape
        try:
            network = blueprint.build(classes, None if shape == usual else size, **options)
        except (AssertionError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise MisfitError(
                f"it cannot be built for {classes} classes, a size of {size} and {options} ({error})"
            ) from error
    if ignored:
        weights.as_read.warnings.append(
            f"It was trained with {listed(ignored)}, which was not applied. A factory can do that."
        )
    first = first_convolution(network)
    key = next((f"{name}.weight" for name, layer in network.named_modules() if layer is first), "")
    if (
        first
        and key in given
        and given[key].dim() == 4
        and given[key].shape[1] != first.weight.shape[1]
        and first.groups == 1
    ):
        first.in_channels = channels = given[key].shape[1]
        first.weight = nn.Parameter(first.weight.new_empty(len(first.weight), channels, *first.weight.shape[2:]))
        own = replace(own, framing=replace(own.framing, channels=channels))
    return network, own


def _options(arguments: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the keywords with which timm's script built the network, and the names of those that are not passed on.

    A file may choose only among harmless ones. Others could name a path to load, or a size without end.
    """
    stated = arguments.get("model_kwargs")
    given = {"global_pool": arguments.get("gp"), "bn_eps": arguments.get("bn_eps")} | (
        stated if isinstance(stated, dict) else {}
    )
    given = {name: value for name, value in given.items() if value is not None}
    options = {name: value for name, value in given.items() if name in HARMLESS and isinstance(value, str)}
    return options, [str(name) for name in given if name not in options]


def _size_by_positions(
    wanted: dict[str, Tensor], given: dict[str, Tensor], usual: int, likely: list[tuple[int, int]]
) -> tuple[int, int] | None:
    """Return the input size that a transformer's position embedding shows: a `likely` one, or else a square."""
    key = next((key for key in wanted if key.endswith(("pos_embed", "pos_embedding"))), "")
    if key not in given or given[key].dim() != 3:
        return None
    grid = math.isqrt(wanted[key].shape[1])
    patch, patches = max(1, usual // grid), max(0, given[key].shape[1] - (wanted[key].shape[1] - grid**2))
    for height, width in likely:
        if (height // patch) * (width // patch) == patches:
            return height, width
    side = math.isqrt(patches) * patch
    return (side, side) if SMALLEST_SIDE <= side <= LARGEST_SIDE else None


def _as_trained(own: Preprocessing, arguments: dict[str, Any]) -> Preprocessing:
    """Apply the arguments of timm's or torchvision's training script, where they make sense."""

    def numbers(name: str, low: float, high: float) -> tuple[Any, ...] | None:
        values = arguments.get(name)
        values = tuple(values) if isinstance(values, list | tuple) else (values,)
        is_sound = all(isinstance(value, int | float) and low <= value <= high for value in values)
        return values if is_sound and len(values) in (1, 3) else None

    framing = own.framing
    if (size := numbers("input_size", 1, LARGEST_SIDE) or numbers("img_size", 1, LARGEST_SIDE)) and min(
        size[-2:]
    ) >= SMALLEST_SIDE:
        framing = replace(framing, height=int(size[-2:][0]), width=int(size[-1]))
    if (side := numbers("val_crop_size", SMALLEST_SIDE, LARGEST_SIDE)) and (
        outer := numbers("val_resize_size", side[0], LARGEST_SIDE)
    ):
        framing = replace(framing, height=int(side[0]), width=int(side[0]), crop=side[0] / (outer[0] + 1e-6))
    if crop := numbers("crop_pct", 0.1, 1):
        framing = replace(framing, crop=crop[0])
    if arguments.get("interpolation") in INTERPOLATIONS:
        framing = replace(framing, interpolation=arguments["interpolation"])
    return Preprocessing(framing, numbers("mean", 0, 1) or own.mean, numbers("std", 1e-6, 1e6) or own.std)
