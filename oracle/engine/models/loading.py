"""This module loads a classifier from a model's name and perhaps a weights file, or wraps a live model."""

from dataclasses import replace
from inspect import isfunction
from typing import Any

from torch import nn

from oracle.core.errors import InputError
from oracle.core.model_spec import WHOLE_MODEL_ENDINGS, InputHint, ModelSpec
from oracle.engine.models.architectures import IMAGENET_CLASSES as IMAGENET_CLASSES
from oracle.engine.models.architectures import fitted
from oracle.engine.models.black_boxes import FunctionModel, OnnxModel
from oracle.engine.models.blueprint import Blueprint
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.copies import own_copy, unwrapped
from oracle.engine.models.hugging_face import from_transformers, unzipped
from oracle.engine.models.libraries import blueprints
from oracle.engine.models.preparing import prepare_onnx, prepare_published, prepare_unknown
from oracle.engine.models.weights import Weights, misfit, read_weights
from oracle.engine.user_code import blamed_on, imported, required_of


def load_classifier(
    spec: ModelSpec, *, allow_code: bool = False, size_hint: int | None = None, hint: InputHint | None = None
) -> Classifier:
    """Load the classifier that `spec` names. Only `allow_code` permits a factory.

    `size_hint` is the images' own size, which is tried first for a factory's network that states none.
    """
    if spec.weights and spec.ending in WHOLE_MODEL_ENDINGS and not spec.name:
        return _whole_model(spec, size_hint, hint)
    if spec.ending == ".onnx":
        raise InputError(f"{spec.title}: an ONNX file holds a whole model, so name no architecture for it.")
    weights = read_weights(spec.weights, spec.weights_key) if spec.weights else None
    if weights:
        spec = _with_stored_details(spec, weights)
    if not spec.is_factory:
        classifier = prepare_published(spec, *(fitted(spec, weights) if weights else _pretrained(spec.name)))
    elif allow_code:
        classifier = prepare_unknown(spec, from_factory(spec.name, weights), size_hint, hint)
    else:
        raise InputError("A Python factory runs code, so it can only be used from the command line.")
    classifier.about = {"architecture": spec.name, "training": weights.about.get("training") if weights else None}
    if weights:
        classifier.as_read.notes[:0], classifier.as_read.warnings[:0] = weights.as_read.notes, weights.as_read.warnings
    return classifier


def wrap_model(
    model: object, spec: ModelSpec, *, size_hint: int | None = None, hint: InputHint | None = None
) -> Classifier:
    """Return a classifier for a live module or function, which is left as it is. `spec.name` is only its title."""
    if isinstance(model, Classifier) and spec == ModelSpec(spec.name):
        return own_copy(model, model)
    classifier = prepare_unknown(spec, live_network(model, spec), size_hint, hint, is_live=True)
    classifier.about = {"architecture": "", "training": None}
    return classifier


def live_network(model: object, spec: ModelSpec) -> nn.Module:
    """Return a copy of a live module, or a black box around a function."""
    if isinstance(model, type) or not callable(model):
        given = f"the class {model.__name__}" if isinstance(model, type) else f"a {type(model).__name__}"
        raise InputError(f"A model is a name, a path, a torch module or a function from images to scores, not {given}.")
    if spec.weights:
        raise InputError("A live model has its weights already, so give no weights file.")
    if not isinstance(model, nn.Module):
        if str(getattr(model, "__module__", "")).startswith(("torchvision.models", "timm.models")) and isfunction(
            model
        ):
            raise InputError(f"{spec.title} builds a model. Call it, and give what it returns.")
        return FunctionModel(model)
    with blamed_on(f"Copying {spec.title}, to leave it as it is,"):
        return own_copy(network := unwrapped(model), network)


def from_factory(name: str, weights: Weights | None) -> nn.Module:
    """Return the module that `package.module:name` is or makes, or a black box if that is a function of images."""
    found = imported(name, "The factory")
    if callable(found) and not isinstance(found, nn.Module) and (isinstance(found, type) or not required_of(found)):
        with blamed_on(f"The factory {name}"):
            found = found()
    if not callable(found):
        raise InputError(f"The factory {name} must return a torch.nn.Module, not {type(found).__name__}.")
    network = unwrapped(found) if isinstance(found, nn.Module) else FunctionModel(found)
    if weights and (cause := misfit(network, weights)):
        raise InputError(f"{weights.name} does not fit {name}: {cause}.")
    return network


def _whole_model(spec: ModelSpec, size_hint: int | None, hint: InputHint | None) -> Classifier:
    assert spec.weights
    if spec.ending == ".onnx":
        return prepare_onnx(spec, OnnxModel(spec.weights), size_hint, hint)
    with unzipped(spec.weights) as folder:
        blueprint = from_transformers(str(folder), spec.title)
        assert blueprint.download
        classifier = prepare_published(spec, blueprint.download(), blueprint)
    classifier.cannot_harden = "new weights could not be loaded without its zip. Name its folder or its id on the hub"
    return classifier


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
    if ModelSpec(name).is_factory and not spec.name:  # otherwise an uploaded file could choose code to run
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
