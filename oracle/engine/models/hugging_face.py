"""This module loads image classifiers that were saved by transformers. No code that comes with a model is run."""

import copy
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.core.readers.archives import READ_ERRORS, check_totals, is_hidden
from oracle.core.readers.as_read import listed
from oracle.engine.extras import import_extra
from oracle.engine.models.blueprint import Blueprint, hub_address
from oracle.engine.models.processors import measure

SAVED_FILES = re.compile(
    r"(config|preprocessor_config|processor_config)\.json|[\w-]+\.(safetensors|bin)(\.index\.json)?"
)
# A model's config could otherwise name an attention kernel to download and run.
SAFELY: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "eager"}
PROBLEM_TYPES = {"multi_label_classification": True, "single_label_classification": False}


def from_transformers(source: str, title: str = "") -> Blueprint:
    """Return the blueprint of a model on the hub or in a folder."""
    transformers, title = import_extra("transformers", "huggingface", "A Hugging Face model"), title or source
    automatic = transformers.AutoModelForImageClassification
    if Path(source).is_dir():
        _require_saved_model(Path(source), title)
    with _explained(transformers, source, title):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if type(config) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
            raise InputError(f"{title} is a {config.model_type} model, which does not classify images.")
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        preprocessing, is_reversed = measure(processor, getattr(config, "num_channels", 3), title)

    def finished(network: nn.Module) -> nn.Module:
        if is_reversed:
            network.register_forward_pre_hook(_reverse_colours)
        return network

    def build(classes: int, side: object = None) -> nn.Module:
        (own := copy.deepcopy(config)).num_labels = classes
        return finished(automatic.from_config(own, **SAFELY))

    def download() -> nn.Module:
        with _explained(transformers, source, title):
            network, found = automatic.from_pretrained(source, dtype=torch.float32, output_loading_info=True, **SAFELY)
        if missing := sorted(key for key in found["missing_keys"] if "num_batches_tracked" not in key):
            raise InputError(f"{title} has no trained class head: it lacks {listed(missing, 3)}. Fine-tune it first.")
        return finished(network)

    return Blueprint(build, download, preprocessing, classes=class_names(config), multi_label=is_multi_label(config))


def class_names(config: object) -> tuple[str, ...]:
    """Return the class names in a transformers config, or none where it has only placeholders."""
    named = getattr(config, "id2label", None)
    names = tuple(str(named.get(at, at)) for at in range(len(named))) if isinstance(named, dict) else ()
    return () if all(name == f"LABEL_{at}" for at, name in enumerate(names)) else names


def is_multi_label(config: object) -> bool | None:
    return PROBLEM_TYPES.get(str(getattr(config, "problem_type", "")))


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """Yield a folder with the files that `save_pretrained` wrote, from a zip of them. No other file is unpacked."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                files = {PurePosixPath(each.filename.replace("\\", "/")): each for each in archive.infolist()}
                check_totals(path.name, len(files), sum(each.file_size for each in files.values()))
                homes = [name.parent for name in files if name.name == "config.json" and not is_hidden(str(name))]
                # A trainer's checkpoints lie below the final model.
                homes = [home for home in homes if not any(other in home.parents for other in homes)]
                if len(homes) != 1:
                    raise InputError(f"{path.name} must hold one model's folder, but has {len(homes)} config.json.")
                for name, entry in files.items():
                    if name.parent == homes[0] and SAVED_FILES.fullmatch(name.name):
                        with archive.open(entry) as packed, Path(folder, name.name).open("wb") as file:
                            shutil.copyfileobj(packed, file)
        except InputError:
            raise
        except READ_ERRORS as error:
            raise InputError(f"{path.name} cannot be read as a zip ({error}).") from error
        yield Path(folder)


def _require_saved_model(folder: Path, title: str) -> None:
    if not (folder / "config.json").exists():
        raise InputError(f"{title} has no config.json, so it is no folder that `save_pretrained` wrote.")
    if not any(folder.glob("*processor_config.json")):
        raise InputError(f"{title} does not say how to prepare images. Save its image processor into it too.")


def _reverse_colours(network: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return inputs[0].flip(1), *inputs[1:]


@contextmanager
def _explained(transformers: Any, source: str, title: str) -> Iterator[None]:
    """Keep transformers quiet, and turn whatever it raises into an InputError."""
    log = transformers.utils.logging
    level, has_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # it, the hub client and safetensors each have their own errors
        cause = " ".join(str(error).replace(source, title).split())[:300]
        if "trust_remote_code" in str(error):
            raise InputError(f"{title} comes with code of its own, which is never run. Load it yourself.") from error
        if Path(source).is_dir() or not isinstance(error, OSError):
            raise InputError(f"{title} cannot be loaded by transformers: {cause}") from error
        raise InputError(
            f"{title} is no folder here, and could not be downloaded from {hub_address()}. Check its spelling and the "
            "connection. A private model needs HF_TOKEN."
        ) from error
    finally:
        log.set_verbosity(level)
        if has_bars:
            log.enable_progress_bar()
