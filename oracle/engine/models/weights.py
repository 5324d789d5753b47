"""This module reads and writes weights. Nothing in a weights file is ever executed."""

import json
import pickle
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.engine.models.classifier import Classifier

FORMAT_VERSION = 1
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")
RESAVE = "Save it with torch.save(model.state_dict(), path), or as safetensors."


@dataclass(frozen=True)
class Weights:
    name: str
    tensors: dict[str, Tensor]
    about: dict[str, Any]  # architecture, classes, mean and std, for a model that was trained here


def read_weights(path: Path) -> Weights:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
    except OSError as error:
        raise InputError(f"The weights file {path} cannot be read: {error.strerror}.") from error
    tensors, about = _read_safetensors(path) if is_safetensors else (_read_state_dict(path), {})
    while prefix := next((p for p in WRAPPER_PREFIXES if tensors and all(key.startswith(p) for key in tensors)), None):
        tensors = {key.removeprefix(prefix): tensor for key, tensor in tensors.items()}
    return Weights(path.name, tensors, about)


def write_weights(classifier: Classifier) -> bytes:
    about = {
        "format_version": FORMAT_VERSION,
        **classifier.about,
        "classes": classifier.classes,
        "mean": classifier.preprocessing.mean,
        "std": classifier.preprocessing.std,
    }
    tensors = {key: tensor.cpu().contiguous() for key, tensor in classifier.network.state_dict().items()}
    return safetensors.torch.save(tensors, {"sightjury": json.dumps(about)})


def misfit(network: nn.Module, weights: Weights) -> str | None:
    """Load the weights into the network and return None, or return why they do not fit."""
    wanted = network.state_dict()
    for key, tensor in weights.tensors.items():
        if key in wanted and tensor.shape != wanted[key].shape:
            return f"{key} has shape {tuple(tensor.shape)} where {tuple(wanted[key].shape)} is needed"
    missing, spare = network.load_state_dict(weights.tensors, strict=False)
    spare = [key for key in spare if not key.startswith("AuxLogits.")]  # only used in training
    if missing:
        return f"{len(missing)} tensors are missing, the first being {missing[0]}"
    return f"{len(spare)} tensors have no place, the first being {spare[0]}" if spare else None


def _read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {}).get("sightjury", "{}"))
        newer = about.get("format_version", 0) > FORMAT_VERSION
        tensors = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path.name} is a damaged safetensors file ({error}).") from error
    if newer:
        raise InputError(f"{path.name} was written by a newer Sightjury. Upgrade to open it.")
    return tensors, about


def _read_state_dict(path: Path) -> dict[str, Tensor]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise pickle.UnpicklingError("TorchScript")
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path.name} is not a file of plain weights, and code is never loaded. {RESAVE}") from error
    except Exception as error:  # torch.load reports damage in many ways
        raise InputError(f"{path.name} is damaged, or is not a weights file. {RESAVE}") from error
    if isinstance(state, Mapping):
        state = next((state[key] for key in CHECKPOINT_KEYS if isinstance(state.get(key), Mapping)), state)
    if not isinstance(state, Mapping) or not state or not all(isinstance(item, Tensor) for item in state.values()):
        raise InputError(f"{path.name} holds no state dict. {RESAVE}")
    return {str(key): tensor for key, tensor in state.items()}
