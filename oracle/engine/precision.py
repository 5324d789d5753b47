"""This module sets the precision in which a model computes."""

import platform
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from oracle.core.precision import FULL

X86 = ("x86_64", "amd64")

_lock = threading.Lock()
_users = 0
_replaced: list[tuple[Any, str, object]] = []


def computing_in(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Run this thread's convolutions and matrix products in a precision. The weights stay as they are."""
    return nullcontext() if precision == FULL else torch.autocast(device.type, getattr(torch, precision))


def is_native(dtype: torch.dtype, device: torch.device) -> bool:
    """Tell whether a device has fast arithmetic for a type."""
    if dtype != torch.bfloat16 or device.type not in ("cpu", "cuda"):
        return True
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    # oneDNN also "supports" bfloat16 on any AVX-512 processor, where it imitates it at a third of the speed of 32 bits.
    checks = [getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", None)]
    if platform.machine().lower() in X86:
        checks.append(getattr(torch.cpu, "_is_avx512_bf16_supported", None))
    return all(check and check() for check in checks)


def slowness_of(precision: str, device: torch.device) -> str:
    """Return a warning if the device has to imitate this precision, or else a blank."""
    if is_native(getattr(torch, precision), device):
        return ""
    return f"This {'processor' if device.type == 'cpu' else 'GPU'} has no {precision} arithmetic, so {FULL} is faster."


@contextmanager
def full_precision() -> Iterator[None]:
    """Make 32-bit arithmetic exact and repeatable, until the last thread that asked for that has left.

    TF32, the default for GPU convolutions, has too few digits for attributions to add up. It is switched off by
    `fp32_precision`, as the older flags raise an error once a program has set that one.
    """
    global _users
    with _lock:
        if not _users:
            _replaced[:] = _replace_flags()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            for owner, name, value in () if _users else _replaced:
                setattr(owner, name, value)


def _replace_flags() -> Iterator[tuple[Any, str, object]]:
    """Set torch's flags, and yield each one that changed with its earlier value."""
    backends: Any = torch.backends
    operations = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv
    wanted: list[tuple[Any, str, object]] = [
        (each, "fp32_precision", "ieee") for each in operations if each.fp32_precision not in ("ieee", "none")
    ]
    for owner, name, value in (*wanted, (backends.cudnn, "benchmark", False), (backends.cudnn, "deterministic", True)):
        yield owner, name, getattr(owner, name)
        setattr(owner, name, value)
