"""This module reads PyTorch checkpoints. Any object that one names is replaced by an inert stand-in, and never run."""

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from oracle.core.errors import InputError

RESAVE = "Save it with torch.save(model.state_dict(), path), or as safetensors."
TRAINING_STATE = re.compile(r"(?i).*(optim|sched|scaler|callback|loops|rng|hyper_param|metric).*")
# Files in the format before torch 1.6 cannot be asked what they name.
USUAL_OBJECTS = (
    "argparse.Namespace",
    "pathlib.PosixPath",
    "numpy.dtype",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
)
DEEPEST = 3


class _Inert:
    """An inert object stands in for a checkpoint's training arguments, paths and the like, and keeps their state."""

    state: Any = None

    def __init__(self, *ignored: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state


def _stand_in(name: str) -> type:
    """Return a class to load in place of the named one. The loader puts entries only into plain containers."""
    container = OrderedDict if "dict" in name.lower() else list if name.endswith("deque") else None
    return type("Inert", (_Inert,), {"__new__": lambda *ignored: container()} if container else {})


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
        stand_ins = [(_stand_in(name), name) for name in {*named, *USUAL_OBJECTS}]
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
    arguments = {key: content.get(key) for key in ("arch", "class_to_idx")}
    for part in map(content.get, ("hyper_parameters", "args")):
        stated = part.state if isinstance(part, _Inert) else part
        arguments = (dict(stated) if isinstance(stated, Mapping) else {}) | {
            key: value for key, value in arguments.items() if value is not None
        }
    return states, arguments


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
