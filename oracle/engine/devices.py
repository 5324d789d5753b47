"""This module chooses the device, describes it, and sets its threads."""

import logging
from collections.abc import Callable

import torch
from torch.nn import functional as F

from oracle.core.errors import InputError

logger = logging.getLogger(__name__)

VALUES_IN_A_BATCH, GPU_FACTOR = 1_200_000, 16


def pick_device(name: str = "auto", on_warning: Callable[[str], None] = logger.warning) -> torch.device:
    """Return the named device. `auto` is the first accelerator that works, or else the CPU."""
    if name != "auto":
        try:
            return _tried(name)
        except _DeviceError as error:
            raise InputError(f"{error} Try cpu, or auto.") from error
    for candidate in _accelerators():
        try:
            return _tried(candidate)
        except _DeviceError as error:
            on_warning(f"{error} It was passed over.")
    return torch.device("cpu")


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def memory_of(device: torch.device) -> int | None:
    """Return an accelerator's memory in bytes, or None where that is not known."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return torch.mps.recommended_max_memory() if device.type == "mps" else None


def inputs_in_a_batch(values_in_each: int, device: torch.device, *, most: int = VALUES_IN_A_BATCH) -> int:
    """Return the largest useful batch. `most` is the limit on a CPU, and a GPU takes GPU_FACTOR times as many."""
    return max(1, min(most, VALUES_IN_A_BATCH // values_in_each)) * (1 if device.type == "cpu" else GPU_FACTOR)


def use_one_thread() -> None:
    """Limit the calling thread's torch operations to one core."""
    torch.get_num_threads()  # torch sets a thread up on first use, and would undo the next line then
    torch.set_num_threads(1)


class _DeviceError(Exception):
    pass


def _accelerators() -> list[str]:
    cards = [f"cuda:{at}" for at in range(torch.cuda.device_count())]
    return cards + (["mps"] if torch.backends.mps.is_available() else [])


def _tried(name: str) -> torch.device:
    """Compute on a device. Torch can see a card, and allocate on it, without having kernels for it."""
    try:
        device = torch.device(name)
        if device.type != "cpu":
            ones = torch.ones(1, 1, 4, 4, device=device)
            (F.conv2d(ones, ones, padding=1).relu() @ ones[0, 0, :3]).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        if "no kernel image" in cause:
            cause = f"torch {torch.__version__} has no kernels for this card; install a build that has"
        raise _DeviceError(f"The device {name!r} cannot be used: {cause}.") from error
    return device
