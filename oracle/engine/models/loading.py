"""This module loads a classifier from a model's name and perhaps a weights file, and checks that it runs."""

import importlib
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing
from oracle.core.model_spec import ModelSpec
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.libraries import Blueprint, blueprints, imagenet_names, timm_preprocessing
from oracle.engine.models.weights import Weights, misfit, read_weights

IMAGENET_CLASSES = 1000


def load_classifier(spec: ModelSpec, *, allow_code: bool = False, size_hint: int | None = None) -> Classifier:
    """Load the classifier that `spec` names. Only `allow_code` permits a factory.

    `size_hint` is the images' own size, which is tried first for a factory's network that states none.
    """
    weights = read_weights(spec.weights) if spec.weights else None
    if weights:
        spec = _with_stored_details(spec, weights)
    classifier = _load(spec, weights, allow_code, size_hint)
    classifier.about = {"architecture": spec.name, "training": weights.about.get("training") if weights else None}
    return classifier


def _load(spec: ModelSpec, weights: Weights | None, allow_code: bool, size_hint: int | None) -> Classifier:
    if not spec.is_factory:
        network, blueprint = _fitted(spec.name, weights) if weights else _pretrained(spec.name)
        return _checked(spec, network, blueprint.preprocessing, blueprint.imagenet_subset)
    if not allow_code:
        raise InputError("A Python factory runs code, so it can only be used from the command line.")
    network = from_factory(spec.name, weights)
    if config := getattr(network, "pretrained_cfg", None):
        return _checked(spec, network, timm_preprocessing(config), None)
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    channels = [first.in_channels] if first and first.in_channels in (1, 3) else [3, 1]
    framings = [Framing(side, side, count) for side in filter(None, (size_hint, 224)) for count in channels]
    for framing in framings[:-1]:
        with suppress(InputError):
            return _checked(spec, network, Preprocessing(framing), None)
    return _checked(spec, network, Preprocessing(framings[-1]), None)


def _with_stored_details(spec: ModelSpec, weights: Weights) -> ModelSpec:
    if "features" in weights.about:
        raise InputError(f"{weights.name} is a model for a feature table, not for images.")
    name = spec.name or str(weights.about.get("architecture", ""))
    if not name:
        raise InputError(f"{weights.name} does not say which network it is for. Name the architecture too.")
    stored = {key: tuple(weights.about.get(key) or ()) or None for key in ("mean", "std", "classes")}
    if ":" in name and not spec.name:  # otherwise an uploaded file could choose code to run
        raise InputError(f"{weights.name} names {name!r}, which is not an architecture.")
    return replace(
        spec,
        name=name,
        mean=spec.mean or stored["mean"],
        std=spec.std or stored["std"],
        classes=spec.classes or stored["classes"],
    )


def _pretrained(name: str) -> tuple[nn.Module, Blueprint]:
    for blueprint in blueprints(name):
        if blueprint.download:
            return blueprint.download(), blueprint
    raise InputError(f"{name} has no published weights. Train it, or give a weights file.")


def _fitted(name: str, weights: Weights) -> tuple[nn.Module, Blueprint]:
    causes = []
    for blueprint in blueprints(name):
        network = blueprint.build(IMAGENET_CLASSES)
        # Only the class scores differ in length, and they come last.
        for key, tensor in reversed(network.state_dict().items()):
            given = weights.tensors.get(key)
            if given is not None and given.dim() and tensor.shape[:1] == (IMAGENET_CLASSES,) != given.shape[:1]:
                network = blueprint.build(len(given))
                break
        if not (cause := misfit(network, weights)):
            return network, blueprint
        causes.append(cause)
    raise InputError(f"{weights.name} does not fit {name}: {causes[0]}.")


def from_factory(name: str, weights: Weights | None) -> nn.Module:
    module, _, attribute = name.partition(":")
    # The working directory goes last on the path, so that a file in it cannot shadow a package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        factory = getattr(importlib.import_module(module), attribute)
        network = factory if isinstance(factory, nn.Module) else factory()
    except Exception as error:
        raise InputError(f"The factory {name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(network, nn.Module):
        raise InputError(f"The factory {name} must return a torch.nn.Module, not {type(network).__name__}.")
    if weights and (cause := misfit(network, weights)):
        raise InputError(f"{weights.name} does not fit {name}: {cause}.")
    return network


def _checked(spec: ModelSpec, network: nn.Module, own: Preprocessing, imagenet_subset: str | None) -> Classifier:
    framing = replace(own.framing, height=spec.size, width=spec.size, crop=1.0) if spec.size else own.framing
    preprocessing = Preprocessing(framing, spec.mean or own.mean, spec.std or own.std)
    if framing.channels == 1 and max(len(preprocessing.mean or ()), len(preprocessing.std or ())) > 1:
        raise InputError(f"{spec.title} takes grey images, so its mean and standard deviation are one number each.")
    classifier = Classifier(network.float().cpu(), preprocessing).eval().requires_grad_(False)
    try:
        with torch.no_grad():
            logits = classifier(classifier.mean_image())
    except Exception as error:
        shape = f"{framing.width} × {framing.height}"
        raise InputError(f"{spec.title} does not run on a {shape} image; set its input size. ({error})") from error
    if logits.dim() != 2 or logits.shape[1] < 2:
        raise InputError(f"{spec.title} is not a classifier: it must give one score for each of two or more classes.")
    if not logits.isfinite().all():
        raise InputError(f"{spec.title} gives scores that are not finite. Check its weights.")
    count = logits.shape[1]
    if spec.classes and len(spec.classes) != count:
        raise InputError(f"{spec.title} has {count} classes, but {len(spec.classes)} class names were given.")
    subset = imagenet_subset or ("imagenet-1k" if count == IMAGENET_CLASSES else None)
    names = spec.classes or (imagenet_names(subset) if subset else ())
    classifier.classes = tuple(map(str, names)) if len(names) == count else ()
    return classifier
