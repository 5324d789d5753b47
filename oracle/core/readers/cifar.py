"""This module reads CIFAR's batches, binary or pickled. No code in a pickle is ever run."""

import io
import pickle
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError
from oracle.core.readers.arrays import Stack, label_text, stack_of
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.text import decode_text

CIFAR_PIXELS = 3 * 32 * 32
CIFAR_BATCH = re.compile(r"(data_batch_\d+|test_batch|train|test)(\.bin)?")
IN_PLANES = ImageReading(pixel_order="planes")


def is_cifar_batch(name: str, data: bytes) -> bool:
    file = PurePosixPath(name).name
    pickled = data[:1] == b"\x80" and b"labels" in data
    return bool(CIFAR_BATCH.fullmatch(file)) or pickled or (file.endswith(".bin") and len(data) % 3073 == 0)


def read_cifar_batch(name: str, data: bytes) -> Stack:
    if name.endswith(".bin"):
        # CIFAR-100 puts a coarse label before the fine one.
        record = next((size for size in (CIFAR_PIXELS + 1, CIFAR_PIXELS + 2) if len(data) % size == 0), None)
        if record is None:
            raise InputError(f"its {len(data):,} bytes are not a whole number of CIFAR records")
        rows = np.frombuffer(data, np.uint8).reshape(-1, record)
        return stack_of(rows[:, -CIFAR_PIXELS:], rows[:, -CIFAR_PIXELS - 1], reading=IN_PLANES)
    batch = unpickle_batch(data)
    if "data" not in batch:
        raise InputError("it is a pickle, but not a CIFAR batch")
    pixels, labels = batch["data"], batch.get("labels", batch.get("fine_labels"))
    if not isinstance(pixels, np.ndarray) or not isinstance(labels, list | tuple | np.ndarray | None):
        raise InputError("it is a pickle, but not a CIFAR batch")
    return stack_of(pixels, labels, reading=IN_PLANES)


def read_cifar_names(name: str, data: bytes) -> list[str]:
    if name.endswith(".txt"):
        return [line.strip() for line in decode_text(data).splitlines() if line.strip()]
    meta = unpickle_batch(data)
    names = meta.get("label_names", meta.get("fine_label_names", []))
    return [label_text(label) for label in names] if isinstance(names, list | tuple) else []


class _PickledDtype:
    """This class stands in for numpy.dtype, whose `__setstate__` lets a pickle pass raw bytes off as objects."""

    def __init__(self, code: object, *options: object) -> None:
        if not re.fullmatch(r"[iuf][1248]", label_text(code)):
            raise pickle.UnpicklingError(f"it holds an array of type {label_text(code)}")
        self.dtype = np.dtype(label_text(code))

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if label_text(state[1]) == ">" else "<")


class _PickledArray:
    def __init__(self, *ignored: object) -> None:
        self.values: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, raw = state[-4:]
        self.values = _from_buffer(raw, dtype, shape, "F" if fortran else "C")


def _from_buffer(raw: bytes, dtype: _PickledDtype, shape: tuple[int, ...], order: Any) -> NDArray[Any]:
    return np.frombuffer(raw, dtype.dtype).reshape(shape, order=order)


class _BatchUnpickler(pickle.Unpickler):
    """This unpickler builds only plain containers and numeric arrays. It never imports or calls what a pickle names."""

    STAND_INS: dict[tuple[str, str], Callable[..., object]] = {
        ("numpy", "ndarray"): _PickledArray,
        ("numpy", "dtype"): _PickledDtype,
        ("numpy.core.multiarray", "_reconstruct"): _PickledArray,
        ("numpy.core.multiarray", "scalar"): lambda dtype, raw: np.frombuffer(raw, dtype.dtype)[0],
        ("numpy.core.numeric", "_frombuffer"): _from_buffer,
        ("_codecs", "encode"): lambda text, codec: text.encode("latin1"),
    }

    def find_class(self, module: str, name: str) -> Callable[..., object]:
        found = self.STAND_INS.get((module.replace("._core", ".core"), name))
        if found is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        # Return a fresh wrapper, so that a pickle cannot set attributes on anything shared.
        return lambda *arguments: found(*arguments)


def unpickle_batch(data: bytes) -> dict[str, Any]:
    try:
        batch = _BatchUnpickler(io.BytesIO(data), encoding="bytes").load()
        return {
            label_text(key): item.values if isinstance(item, _PickledArray) else item for key, item in batch.items()
        }
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"it is not a plain CIFAR batch ({error})") from error
