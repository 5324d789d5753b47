"""This module chooses the device, and sets its batch size, precision and threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from oracle.core.errors import InputError

VALUES_IN_A_BATCH, GPU_FACTOR = 1_200_000, 16


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise InputError(f"The device {name!r} cannot be used: {cause}. Try cpu, or auto.") from error
    return device


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def inputs_in_a_batch(values_in_each: int, device: torch.device, *, most: int = VALUES_IN_A_BATCH) -> int:
    """Return how many inputs fit in a batch. `most` is the limit on a CPU, and a GPU takes GPU_FACTOR times as many."""
    return max(1, min(most, VALUES_IN_A_BATCH // values_in_each)) * (GPU_FACTOR if device.type == "cuda" else 1)


@contextmanager
def full_precision() -> Iterator[None]:
    """Turn off TF32, the default for GPU convolutions. Its three digits are too few for DeepLIFT to add up."""
    if not torch.cuda.is_available():
        yield
        return
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
        yield


def use_one_thread() -> None:
    """Limit the calling thread's torch operations to one core."""
    torch.get_num_threads()  # torch sets a thread up on first use, and would undo the next line then
    torch.set_num_threads(1)
