"""This module loads a classifier from a model's name and perhaps a weights file, and checks that it runs."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.as_read import AsRead
from oracle.engine.models.architectures import IMAGENET_CLASSES, first_convolution, fitted, input_size_of
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.libraries import Blueprint, blueprints, imagenet_aliases, timm_preprocessing
from oracle.engine.models.probing import DoesNotRunError, probe
from oracle.engine.models.weights import Weights, misfit, read_weights


def load_classifier(spec: ModelSpec, *, allow_code: bool = False, size_hint: int | None = None) -> Classifier:
    """Load the classifier that `spec` names. Only `allow_code` permits a factory.

    `size_hint` is the images' own size, which is tried first for a factory's network that states none.
    """
    weights = read_weights(spec.weights, spec.weights_key) if spec.weights else None
    if weights:
        spec = _with_stored_details(spec, weights)
    classifier = _load(spec, weights, allow_code, size_hint)
    classifier.about = {"architecture": spec.name, "training": weights.about.get("training") if weights else None}
    if weights:
        classifier.as_read.notes[:0], classifier.as_read.warnings[:0] = weights.as_read.notes, weights.as_read.warnings
    return classifier


def _load(spec: ModelSpec, weights: Weights | None, allow_code: bool, size_hint: int | None) -> Classifier:
    if not spec.is_factory:
        network, blueprint = fitted(spec, weights) if weights else _pretrained(spec.name)
        return _first_that_runs(spec, network, [blueprint.preprocessing], blueprint.imagenet_subset)
    if not allow_code:
        raise InputError("A Python factory runs code, so it can only be used from the command line.")
    network = from_factory(spec.name, weights)
    first, config = first_convolution(network), getattr(network, "pretrained_cfg", None)
    channels = [first.in_channels] if first and first.in_channels in (1, 3) else [3, 1]
    if config:
        own = timm_preprocessing(config)
        height, width = input_size_of(network) or (own.framing.height, own.framing.width)
        options = [replace(own, framing=replace(own.framing, height=height, width=width, channels=n)) for n in channels]
    else:
        options = [Preprocessing(Framing(side, side, n)) for side in filter(None, (size_hint, 224)) for n in channels]
    return _first_that_runs(spec, network, options, None)


def _with_stored_details(spec: ModelSpec, weights: Weights) -> ModelSpec:
    if "features" in weights.about:
        raise InputError(f"{weights.name} is a model for a feature table, not for images.")
    stated = weights.about.get("architecture") or weights.arguments.get("arch")
    name = spec.name or (stated if isinstance(stated, str) else "")
    if not name:
        raise InputError(f"{weights.name} does not say which network it is for. Name the architecture too.")
    stored = {key: _stored(weights, key) for key in ("mean", "std", "classes")}
    numbers = weights.arguments.get("class_to_idx")
    if isinstance(numbers, dict) and {each for each in numbers.values() if isinstance(each, int)} == set(
        range(len(numbers))
    ):
        stored["classes"] = tuple(map(str, sorted(numbers, key=numbers.__getitem__))) or None
    if ":" in name and not spec.name:  # otherwise an uploaded file could choose code to run
        raise InputError(f"{weights.name} names {name!r}, which is not an architecture.")
    return replace(
        spec,
        name=name,
        mean=spec.mean or stored["mean"],
        std=spec.std or stored["std"],
        classes=spec.classes or stored["classes"],
    )


def _stored(weights: Weights, key: str) -> tuple[Any, ...] | None:
    values = weights.about.get(key) or []
    kinds = (str, int) if key == "classes" else (int, float)
    if not isinstance(values, list) or not all(isinstance(value, kinds) for value in values):
        raise InputError(f"{weights.name} is damaged: its {key} is not a list of the right kind.")
    return tuple(values) or None


def _pretrained(name: str) -> tuple[nn.Module, Blueprint]:
    for blueprint in blueprints(name):
        if blueprint.download:
            return blueprint.download(), blueprint
    raise InputError(f"{name} has no published weights. Train it, or give a weights file.")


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
    # These wrappers change nothing but the keys, and get in the way of reading inner layers.
    while isinstance(
        inner := network.module if isinstance(network, nn.DataParallel) else getattr(network, "_orig_mod", None),
        nn.Module,
    ):
        network = inner
    if weights and (cause := misfit(network, weights)):
        raise InputError(f"{weights.name} does not fit {name}: {cause}.")
    return network


def _first_that_runs(
    spec: ModelSpec, network: nn.Module, options: list[Preprocessing], imagenet_subset: str | None
) -> Classifier:
    """Return the classifier with the first preprocessing on which the network runs. The spec overrides each."""
    network, failures = network.float().cpu(), {}
    for own in options:
        as_read = AsRead()
        preprocessing = _overridden(own, spec, as_read)
        framing = preprocessing.framing
        try:
            classifier = Classifier(network, preprocessing).eval().requires_grad_(False)
        except (NotImplementedError, ValueError) as error:  # an exported program, or a lazy layer with no weights yet
            raise InputError(f"{spec.title} cannot be put into evaluation mode ({error}).") from error
        classifier.as_read = as_read
        try:
            count = probe(classifier, spec.title, output=spec.output, class_count=len(spec.classes or ()))
        except DoesNotRunError as error:
            failures[f"a {framing.width} × {framing.height} image{' in grey' if framing.channels == 1 else ''}"] = error
            continue
        _name_classes(classifier, spec, count, imagenet_subset)
        as_read.layout += f", on images of {preprocessing}"
        return classifier
    causes = ", nor on ".join(f"{image} ({error})" for image, error in failures.items())
    raise InputError(f"{spec.title} does not run on {causes}. If it takes another input, set --size or --channels.")


def _overridden(own: Preprocessing, spec: ModelSpec, as_read: AsRead) -> Preprocessing:
    framing = replace(own.framing, height=spec.size, width=spec.size, crop=1.0) if spec.size else own.framing
    framing = replace(framing, channels=spec.channels or framing.channels)
    if framing.channels not in (1, 3):
        raise InputError(f"{spec.title} takes {framing.channels} channels. Only grey and RGB images can be tested.")
    if framing.channels == 3:
        return Preprocessing(framing, spec.mean or own.mean, spec.std or own.std)
    if max(len(spec.mean or ()), len(spec.std or ())) > 1:
        raise InputError(f"{spec.title} takes grey images, so its mean and standard deviation are one number each.")
    mean, std = (
        given or (usual and (sum(usual) / len(usual),)) for given, usual in ((spec.mean, own.mean), (spec.std, own.std))
    )
    if not (spec.mean and spec.std) and len(own.mean or ()) > 1:
        as_read.notes.append(
            "It takes grey images, so the usual mean and deviation were averaged. Set --mean and --std."
        )
    return Preprocessing(framing, mean, std)


def _name_classes(classifier: Classifier, spec: ModelSpec, count: int, imagenet_subset: str | None) -> None:
    if spec.classes and len(spec.classes) != count:
        raise InputError(f"{spec.title} has {count} classes, but {len(spec.classes)} class names were given.")
    subset = "imagenet-1k" if count == IMAGENET_CLASSES else imagenet_subset
    aliases = imagenet_aliases(subset) if subset else []
    names = [own[0] for own in aliases] if len(aliases) == count else []
    classifier.classes = tuple(map(str, spec.classes or names))
    # A hardened model's file lists ImageNet's names as its own.
    if names and 2 * sum(map(str.__eq__, classifier.classes, names)) > count:
        classifier.aliases = aliases
        classifier.as_read.notes += [] if spec.classes else ["Its classes were taken to be ImageNet's."]
