"""This module reads PyTorch checkpoints. Any object that one names is replaced by an inert stand-in, and never run."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from oracle.core.errors import InputError

RESAVE = "Save it with torch.save(model.state_dict(), path), or as safetensors."
TRAINING_STATE = re.compile(r"(?i).*(optim|sched|scaler|callback|loops|rng|hyper_param|metric).*")
DEEPEST = 3


class _Inert:
    """An inert object stands in for a checkpoint's training arguments, paths and the like, and keeps their state."""

    state: Any = None

    def __init__(self, *ignored: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state


def read_checkpoint(path: Path) -> tuple[dict[str, dict[str, Tensor]], dict[str, Any]]:
    """Return each state dict in a checkpoint by its key, and the training arguments that it stores, if any."""
    not_plain = f"{path.name} is not a file of plain weights, and code is never loaded. {RESAVE}"
    named: list[str] = []
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise pickle.UnpicklingError("TorchScript")
            with suppress(pickle.UnpicklingError):  # the load below then names the cause
                named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins = [(type("Inert", (_Inert,), {}), name) for name in {*named, "argparse.Namespace"}]
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(list(stand_ins)):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(not_plain) from error
    except MemoryError:
        raise InputError(f"{path.name} does not fit in memory.") from None
    except Exception as error:  # torch.load reports damage in many ways
        raise InputError(f"{path.name} is damaged, or is not a weights file. {RESAVE}") from error
    if not (states := _state_dicts(content, "", DEEPEST)):
        raise InputError(not_plain if named else f"{path.name} holds no state dict. {RESAVE}")
    arguments = content.get("args")
    arguments = arguments.state if isinstance(arguments, _Inert) else arguments
    return states, (dict(arguments) if isinstance(arguments, Mapping) else {}) | {"arch": content.get("arch")}


def _state_dicts(content: object, key: str, depth: int) -> dict[str, dict[str, Tensor]]:
    if not isinstance(content, Mapping):
        return {}
    found: dict[str, dict[str, Tensor]] = {}
    for name, part in content.items() if depth else ():
        if isinstance(name, str) and not TRAINING_STATE.fullmatch(name):
            found |= _state_dicts(part, f"{key}.{name}".lstrip("."), depth - 1)
    own = {str(name): tensor for name, tensor in content.items() if isinstance(tensor, Tensor)}
    # A lone tensor beside the state dict is a loss or an accuracy.
    return found | ({key: own} if own and (not found or any("." in name for name in own)) else {})
