"""This module reads and writes weights. Nothing in a weights file is ever executed."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.core.readers.as_read import AsRead, listed
from oracle.engine.models.checkpoints import read_checkpoint
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.fitting import MisfitError, averaged_one, load_into

FORMAT_VERSION = 1
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")


@dataclass(frozen=True)
class Weights:
    name: str
    tensors: dict[str, Tensor]
    about: dict[str, Any]  # architecture, classes, mean and std, for a model that was trained here
    arguments: dict[str, Any] = field(default_factory=dict)  # what a checkpoint says of its training, unchecked
    as_read: AsRead = field(default_factory=AsRead)


def read_weights(path: Path, key: str = "") -> Weights:
    """Read a weights file. `key` picks one of several sets of weights, by its key in a checkpoint or by its prefix."""
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
    except OSError as error:
        raise InputError(f"The weights file {path} cannot be read: {error.strerror}.") from error
    about: dict[str, Any] = {}
    arguments: dict[str, Any] = {}
    as_read = AsRead()
    if is_safetensors:
        tensors, about = _read_safetensors(path)
        states, arguments = {"": tensors}, about["input"] if isinstance(about.get("input"), dict) else {}
    else:
        states, arguments = read_checkpoint(path)
    tensors = _chosen(path.name, states, key.strip("."), as_read)
    while prefix := next((p for p in WRAPPER_PREFIXES if tensors and all(key.startswith(p) for key in tensors)), None):
        tensors = {key.removeprefix(prefix): tensor for key, tensor in tensors.items()}
    return Weights(path.name, tensors, about, arguments, as_read)


def _chosen(name: str, states: dict[str, dict[str, Tensor]], key: str, as_read: AsRead) -> dict[str, Tensor]:
    if key in states and key:
        return states[key]
    main = [each for each in states if each.rpartition(".")[2] in CHECKPOINT_KEYS]
    sizes = {each: sum(tensor.numel() for tensor in state.values()) for each, state in states.items()}
    large = [each for each in states if each in main or 2 * sizes[each] >= max(sizes.values())]
    # Some scripts average only the parameters, and such a set lacks the batch norms' statistics.
    averaged = (
        None
        if key
        else averaged_one(
            each for each in large if len(states[each]) >= 0.9 * max(map(len, map(states.__getitem__, large)))
        )
    )
    chosen = averaged or (large[0] if len(large) == 1 else main[0] if len(main) == 1 else None)
    if chosen is None:
        raise InputError(f"{name} holds several sets of weights: {listed(large)}. Name one with --weights-key.")
    if len(large) > 1:
        which = f"the averaged ones, {chosen}," if averaged else chosen
        as_read.notes.append(f"It holds the weights {listed(large)}, and {which} were used. Choose with --weights-key.")
    if not key:
        return states[chosen]
    within = {own: f".{own}".partition(f".{key}.")[2] for own in states[chosen]}
    if found := {rest: states[chosen][own] for own, rest in within.items() if rest}:
        return found
    known = [*filter(None, states), *dict.fromkeys(own.partition(".")[0] for own in states[chosen])]
    raise InputError(f"{name} has no weights under {key!r}. It has: {listed(known)}.")


def write_weights(classifier: Classifier) -> bytes:
    framing = classifier.framing
    about = {
        "format_version": FORMAT_VERSION,
        **classifier.about,
        "classes": classifier.classes,
        "mean": classifier.preprocessing.mean,
        "std": classifier.preprocessing.std,
        "input": {
            "input_size": [framing.channels, framing.height, framing.width],
            "crop_pct": framing.crop,
            "interpolation": framing.interpolation,
        },
    }
    tensors = {key: tensor.cpu().contiguous().clone() for key, tensor in classifier.network.state_dict().items()}
    return safetensors.torch.save(tensors, {"sightjury": json.dumps(about)})


def misfit(network: nn.Module, weights: Weights) -> str | None:
    """Load the weights into the network and return None, or return why they do not fit."""
    as_read = AsRead()
    try:
        load_into(network, weights.tensors, as_read)
    except MisfitError as cause:
        return str(cause)
    weights.as_read.notes += as_read.notes
    weights.as_read.warnings += as_read.warnings
    return None


def _read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {}).get("sightjury", "{}"))
        newer = about.get("format_version", 0) > FORMAT_VERSION
        tensors = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path.name} is a damaged safetensors file ({error}).") from error
    if newer:
        raise InputError(f"{path.name} was written by a newer Sightjury. Upgrade to open it.")
    return tensors, about
