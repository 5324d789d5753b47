"""This module turns a network into a classifier: it finds the input on which the network runs, and probes it."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing
from oracle.core.model_spec import LARGEST_SIDE, SMALLEST_SIDE, InputHint, ModelSpec
from oracle.core.readers.as_read import AsRead
from oracle.engine.models import hugging_face
from oracle.engine.models.architectures import IMAGENET_CLASSES, first_convolution
from oracle.engine.models.black_boxes import OnnxModel
from oracle.engine.models.blueprint import Blueprint
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.libraries import timm_preprocessing
from oracle.engine.models.naming import name_classes
from oracle.engine.models.probing import DoesNotRunError, probe
from oracle.engine.models.resizing import built_for, resize
from oracle.engine.user_code import blamed_on

USUAL_SIDE = 224
NORMALISING_LIBRARIES = ("timm", "torchvision", "transformers")


def prepare_published(spec: ModelSpec, network: nn.Module, blueprint: Blueprint) -> Classifier:
    classifier, count = _first_that_runs(spec, network, [blueprint.preprocessing], blueprint.multi_label)
    name_classes(classifier, spec, count, blueprint.classes, blueprint.imagenet_subset)
    return classifier


def prepare_unknown(
    spec: ModelSpec, network: nn.Module, size_hint: int | None, hint: InputHint | None, *, is_live: bool = False
) -> Classifier:
    """Prepare a network from a factory, or a live one. Only a factory's timm model has its normalising applied."""
    first, config = first_convolution(network), getattr(network, "pretrained_cfg", None)
    channels = [first.in_channels] if first and first.in_channels in (1, 3) else [3, 1]
    own = timm_preprocessing(config) if config else Preprocessing(Framing())
    stated = built_for(network) or (config and (own.framing.height, own.framing.width))
    framings = [
        *([Framing(hint.height, hint.width, hint.channels)] if hint and hint.is_model_input else []),
        *(
            replace(own.framing, height=height, width=width, channels=count)
            for height, width in _sizes(stated, size_hint, hint)
            for count in channels
        ),
    ]
    options = [Preprocessing(each) if is_live else replace(own, framing=each) for each in dict.fromkeys(framings)]
    settings = getattr(network, "config", None)
    classifier, count = _first_that_runs(spec, network, options, hugging_face.is_multi_label(settings))
    if not (classifier.preprocessing.mean or classifier.preprocessing.std) and (library := _unnormalised(classifier)):
        usual = f" Its own are {own.mean} and {own.std}." if config else ""
        classifier.as_read.warnings.append(
            f"It gets pixels from 0 to 1, but {library}'s models are trained on normalised ones. "
            f"Give --mean and --std.{usual}"
        )
    name_classes(classifier, spec, count, hugging_face.class_names(settings), None)
    return classifier


def prepare_onnx(spec: ModelSpec, network: OnnxModel, size_hint: int | None, hint: InputHint | None) -> Classifier:
    channels, height, width = network.shape
    if network.takes_grey_levels and (spec.mean or spec.std):
        raise InputError(f"{spec.title} takes whole grey levels, so --mean and --std do not apply.")
    options = [
        Preprocessing(Framing(height or size[0], width or size[1], count))
        for size in _sizes(None, size_hint, hint)
        for count in ([channels] if channels else [3, 1])
    ]
    if max(options[0].framing.height, options[0].framing.width) > LARGEST_SIDE:
        raise InputError(f"{spec.title} takes images with a side over the limit of {LARGEST_SIDE:,} pixels.")
    classifier, count = _first_that_runs(spec, network, list(dict.fromkeys(options)), None)
    if network.channels_last:
        classifier.as_read.notes.append("It takes its channels last.")
    if not (network.takes_grey_levels or spec.mean or spec.std):
        as_read = classifier.as_read
        (as_read.warnings if count == IMAGENET_CLASSES else as_read.notes).append(
            "An ONNX file does not say how to normalise, so it gets pixels from 0 to 1. If it needs others, give "
            "--mean and --std."
        )
    name_classes(classifier, spec, count, (), None)
    return classifier


def _unnormalised(classifier: Classifier) -> str:
    """Return the library whose model this is, or is inside it and gets pixels that nothing has normalised."""
    seen: list[Tensor] = []
    for layer in classifier.network.modules():
        library = type(layer).__module__.partition(".")[0]
        if library in NORMALISING_LIBRARIES and layer is classifier.network:
            return library
        if library in NORMALISING_LIBRARIES and (first := first_convolution(layer)):
            if first is not first_convolution(classifier.network):  # the user's own layers come before it
                return ""
            with torch.no_grad(), first.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
                classifier(torch.zeros_like(classifier.mean_image()))
            return library if seen and not seen[0].any() else ""
    return ""


def _sizes(stated: tuple[int, int] | None, size_hint: int | None, hint: InputHint | None) -> list[tuple[int, int]]:
    """Return the heights and widths to try, likeliest first."""
    likely = [stated] if stated else [(side, side) for side in (size_hint, USUAL_SIDE) if side]
    if not hint or not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in (hint.height, hint.width)):
        return likely
    return [(hint.height, hint.width), *likely] if hint.is_model_input else [*likely, (hint.height, hint.width)]


def _first_that_runs(
    spec: ModelSpec, network: nn.Module, options: list[Preprocessing], multi_label: bool | None
) -> tuple[Classifier, int]:
    """Return the classifier with the first preprocessing on which the network runs, and its number of classes.

    The spec overrides each preprocessing.
    """
    network, failures = network.float().cpu(), {}
    for own in options:
        as_read = AsRead()
        preprocessing = _overridden(own, spec, as_read)
        framing = preprocessing.framing
        # A transformer is resized only to a size that was asked for, and never to one that is merely tried.
        with blamed_on(f"Resizing {spec.title} to {framing.width} × {framing.height}"):
            if own is options[0] and resize(network, (framing.height, framing.width)):
                as_read.notes.append("Its position embedding was interpolated to this input size.")
        try:
            classifier = Classifier(network, preprocessing).eval().requires_grad_(False)
        except (NotImplementedError, ValueError) as error:  # an exported program, or a lazy layer with no weights yet
            raise InputError(f"{spec.title} cannot be put into evaluation mode ({error}).") from error
        classifier.as_read, classifier.multi_label = as_read, multi_label
        try:
            count = probe(classifier, spec.title, output=spec.output, class_count=len(spec.classes or ()))
        except DoesNotRunError as error:
            failures[f"a {framing.width} × {framing.height} image{' in grey' if framing.channels == 1 else ''}"] = error
            continue
        return classifier, count
    causes = ", nor on ".join(f"{image} ({error})" for image, error in list(failures.items())[:2])
    raise InputError(
        f"{spec.title} does not run on {causes}. If it takes another input, set --size or --channels."
    ) from next(iter(failures.values()))


def _overridden(own: Preprocessing, spec: ModelSpec, as_read: AsRead) -> Preprocessing:
    framing = replace(own.framing, height=spec.shape[0], width=spec.shape[1], crop=1.0) if spec.shape else own.framing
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
