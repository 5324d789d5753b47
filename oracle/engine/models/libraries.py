"""This module looks up an architecture's name in this package, timm, torchvision and the Hugging Face hub."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
import torchvision
from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset
from torch import nn

from oracle.core.errors import InputError
from oracle.core.imaging.images import INTERPOLATIONS, Framing
from oracle.core.model_spec import TIMM_HUB
from oracle.core.readers.classes import label_key
from oracle.engine.models.blueprint import Blueprint, hub_address
from oracle.engine.models.classifier import Preprocessing
from oracle.engine.models.hugging_face import from_transformers
from oracle.engine.models.small import ARCHITECTURES

# ImageNet calls two classes crane, and two maillot. A label with just that word still fits both.
NAMESAKES = {
    "n02012849": ("crane (bird)", "crane bird", "crane"),
    "n03126707": ("crane (machine)", "crane2", "construction crane", "crane"),
    "n03710637": ("maillot (tights)", "maillot"),
    "n03710721": ("maillot (tank suit)", "maillot tank suit", "maillot"),
}


def blueprints(name: str) -> list[Blueprint]:
    """Return a blueprint from each library that knows the name, best first.

    `torchvision/NAME` or `timm/NAME` asks for that library alone.
    """
    if name.startswith(TIMM_HUB):
        return [_from_timm_hub(name)]
    bare = name.removeprefix("torchvision/").removeprefix("timm/")
    in_torchvision = torchvision.models.list_models(module=torchvision.models)
    found = []
    if name in ARCHITECTURES:
        found.append(
            Blueprint(
                lambda classes, side=None: ARCHITECTURES[name].build(classes),
                None,
                Preprocessing(ARCHITECTURES[name].framing),
            )
        )
    if timm.is_model(bare) and not name.startswith("torchvision/"):
        found.append(_from_timm(bare))
    if bare in in_torchvision and not name.startswith("timm/"):
        found.append(_from_torchvision(bare))
    if not found and (folder := Path(name).expanduser()).is_dir():
        found.append(from_transformers(str(folder), name))
    elif not found and re.search(r"[/\\]", bare):
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            raise InputError(f"There is no folder {name}.")
        found.append(from_transformers(name))
    if not found:
        close = get_close_matches(bare.lower(), {*ARCHITECTURES, *timm.list_models(), *in_torchvision}, n=3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise InputError(f"Neither timm nor torchvision has a classifier called {name!r}.{hint}")
    return found


def timm_preprocessing(config: dict[str, Any]) -> Preprocessing:
    channels, height, width = config["input_size"]
    interpolation = config["interpolation"] if config.get("interpolation") in INTERPOLATIONS else "bilinear"
    squash = config.get("crop_mode") == "squash"
    framing = Framing(height, width, channels, min(1.0, config.get("crop_pct") or 0.875), interpolation, squash)
    return Preprocessing(framing, tuple(config["mean"]), tuple(config["std"]))


def imagenet_names(subset: str) -> list[str]:
    return [names[0] for names in imagenet_aliases(subset)]


def imagenet_aliases(subset: str) -> list[list[str]]:
    """Return each ImageNet class's names: ours first, then its synset id, its whole description and each synonym."""
    info = ImageNetInfo(subset)
    found = []
    for at in range(info.num_classes()):
        synset, description = info.index_to_label_name(at), info.index_to_description(at)
        synonyms = [each.strip() for each in description.split(",")]
        found.append([*NAMESAKES.get(synset, synonyms[:1]), synset, description])
    taken = {label_key(name) for names in found for name in names}
    return [[*names, *(each for each in names[-1].split(", ") if label_key(each) not in taken)] for names in found]


def _from_timm(name: str) -> Blueprint:
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        tags = ", ".join(timm.list_pretrained(f"{name.split('.')[0]}.*")[:8])
        raise InputError(f"timm has no weights called {name!r}. It has: {tags or 'none for that network'}.") from error
    config = config or timm.models.PretrainedCfg()
    repository = config.hf_hub_id
    source = f"{hub_address()}/{repository}" if repository else str(config.url)
    return Blueprint(
        build=_timm_builder(name, has_fixed_size=config.fixed_input_size),
        download=_download(name, source, lambda: timm.create_model(name, pretrained=True))
        if config.has_weights
        else None,
        preprocessing=timm_preprocessing(config.to_dict()),
        imagenet_subset=infer_imagenet_subset(config.to_dict()),
        takes_options=True,
    )


def _from_timm_hub(name: str) -> Blueprint:
    repository = name.partition(":")[2]
    try:
        config, _, _ = timm.models.load_model_config_from_hf(repository)
        preprocessing = timm_preprocessing(timm.models.PretrainedCfg().to_dict() | config)
    except Exception as error:  # the hub client and its HTTP library each have their own errors
        raise InputError(
            f"No timm model could be downloaded from {hub_address()}/{repository} ({type(error).__name__}). Check its "
            "spelling and the connection. Name a transformers model without hf-hub:."
        ) from error
    labels, meanings = config.get("label_names") or (), config.get("label_descriptions")
    return Blueprint(
        build=_timm_builder(name, has_fixed_size=bool(config.get("fixed_input_size"))),
        download=_download(name, f"{hub_address()}/{repository}", lambda: timm.create_model(name, pretrained=True)),
        preprocessing=preprocessing,
        imagenet_subset=infer_imagenet_subset(config),
        takes_options=True,
        classes=tuple(str(meanings.get(label, label) if isinstance(meanings, dict) else label) for label in labels),
    )


def _timm_builder(name: str, *, has_fixed_size: bool) -> Callable[..., nn.Module]:
    return lambda classes, side=None, **options: timm.create_model(
        name, num_classes=classes, **options, **({"img_size": side} if side and has_fixed_size else {})
    )


def _from_torchvision(name: str) -> Blueprint:
    weights = torchvision.models.get_model_weights(name).DEFAULT
    transform = weights.transforms()
    [side], [resized] = transform.crop_size, transform.resize_size
    # The small margin keeps side / crop from rounding down to one pixel under `resized`.
    framing = Framing(side, side, 3, side / (resized + 1e-6), transform.interpolation.value)
    # These two networks' published weights expect transformed input, and their initialiser takes many seconds.
    options = {"init_weights": False, "transform_input": True} if name in ("inception_v3", "googlenet") else {}
    return Blueprint(
        build=lambda classes, side=None: torchvision.models.get_model(
            name, num_classes=classes, **options, **({"image_size": side} if side and name.startswith("vit_") else {})
        ),
        download=_download(
            name, weights.url, lambda: torchvision.models.get_model(name, weights=weights, progress=False)
        ),
        preprocessing=Preprocessing(framing, tuple(transform.mean), tuple(transform.std)),
        imagenet_subset="imagenet-1k",
    )


def _download(name: str, source: str, fetch: Callable[[], nn.Module]) -> Callable[[], nn.Module]:
    def download() -> nn.Module:
        try:
            return fetch()
        except Exception as error:  # the hub client, its HTTP library and torch.hub each have their own errors
            raise InputError(
                f"The weights of {name} could not be downloaded from {source} ({type(error).__name__}). "
                "Check the connection and try again. Or fetch the weights file from there on another machine, and "
                "give it in --weights."
            ) from error

    return download
