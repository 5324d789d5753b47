"""This module reads formats that keep many small images in one file: IDX, CSV, CIFAR batches and npz."""

import gzip
import io
import math
import pickle
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError, LimitError
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes
from oracle.core.readers.tables import Table, column_key, parse_number, read_table

CIFAR_PIXELS = 3 * 32 * 32
CIFAR_BATCH = re.compile(r"(data_batch_\d+|test_batch|train|test)(\.bin)?")
LABEL_TITLES = ("label", "class", "target", "digit", "y")
FEWEST_PIXEL_COLUMNS = 64


@dataclass(frozen=True)
class Stack:
    """A stack is an array of images of one size, with their labels if the file has them."""

    pixels: NDArray[np.uint8]  # (N, H, W, C)
    labels: Sequence[str] | None = None
    part: str = ""  # the array's name, where one file holds several stacks


def gunzip(name: str, data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"its compression is damaged ({error})") from error
    _check_size(name, len(plain))
    return plain


def is_idx(data: bytes) -> bool:
    return data[:3] == b"\0\0\x08" and data[3:4] in (b"\x01", b"\x03", b"\x04")


def read_idx(data: bytes) -> NDArray[np.uint8]:
    start = 4 + 4 * data[3]
    shape = [int.from_bytes(data[at : at + 4]) for at in range(4, start, 4)]
    if len(data) - start != math.prod(shape):
        raise InputError(f"its IDX header promises {math.prod(shape):,} values but it holds {len(data) - start:,}")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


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
        return stack_of(rows[:, -CIFAR_PIXELS:], rows[:, -CIFAR_PIXELS - 1])
    batch = unpickle_batch(data)
    if "data" not in batch:
        raise InputError("it is a pickle, but not a CIFAR batch")
    return stack_of(np.asarray(batch["data"]), batch.get("labels", batch.get("fine_labels")))


def read_cifar_names(name: str, data: bytes) -> list[str]:
    if name.endswith(".txt"):
        return data.decode(errors="replace").split()
    meta = unpickle_batch(data)
    return [_text(label) for label in meta.get("label_names", meta.get("fine_label_names", []))]


class _PickledDtype:
    """This class stands in for numpy.dtype, whose `__setstate__` lets a pickle pass raw bytes off as objects."""

    def __init__(self, code: object, *options: object) -> None:
        if not re.fullmatch(r"[iuf][1248]", _text(code)):
            raise pickle.UnpicklingError(f"it holds an array of type {_text(code)}")
        self.dtype = np.dtype(_text(code))

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if _text(state[1]) == ">" else "<")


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
        return {_text(key): item.values if isinstance(item, _PickledArray) else item for key, item in batch.items()}
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"it is not a plain CIFAR batch ({error})") from error


def read_npz(name: str, data: bytes) -> list[Stack]:
    """Read each array of images in an npz file, with the labels of the matching name (x_test and y_test, say)."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(name, sum(entry.file_size for entry in archive.infolist()))
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = {key: archive[key] for key in archive.files}
    except LimitError:
        raise
    except Exception as error:
        raise InputError(f"it is not a readable npz of plain arrays ({error})") from error
    images = {key: array for key, array in arrays.items() if array.ndim > 1 and _is_image_shape(array.shape)}
    if not images:
        raise InputError("none of its arrays has the shape of a set of images, such as (N, H, W, 3)")
    stacks = []
    for key, array in images.items():
        fitting = {
            other: labels.ravel()
            for other, labels in arrays.items()
            if labels.shape in ((len(array),), (len(array), 1))
        }
        wanted = re.sub("images?|imgs?|data", "labels", re.sub(r"(?i)(?<![a-z])x(?![a-z])", "y", key))
        named = next((other for other in (wanted, "labels", *LABEL_TITLES) if other in fitting), None)
        labels = fitting[named] if named else next(iter(fitting.values())) if len(fitting) == 1 else None
        stacks.append(stack_of(array, labels, key if len(images) > 1 else ""))
    return stacks


def read_pixel_table(name: str, data: bytes) -> Stack | None:
    """Read a table with one image in each row, as MNIST is often shared. Return None if it has too few columns."""
    table = read_table(name, data)
    if len(table.header) < FEWEST_PIXEL_COLUMNS:
        return None
    headless = all(parse_number(title) is not None for title in table.header) and not _is_counting(table.header)
    rows = [(1, table.header)] if headless else []
    rows += table.rows
    if not rows:
        raise InputError("it has a header but no images")
    label = None if headless else table.find(*LABEL_TITLES)
    columns = [at for at, title in enumerate(table.header) if at != label and column_key(title) not in ("", "id")]
    values = np.array([_numbers(table, number, cells, columns) for number, cells in rows])
    if label is not None:
        return stack_of(values, [cells[label] for _, cells in rows])
    if _is_image_shape(values.shape):
        return stack_of(values, None)
    # An untitled label column is the first or the last. The other of the two is a corner pixel, nearly always blank.
    first, last = (len(np.unique(values[:, end])) for end in (0, -1))
    if first == last > 1 or min(first, last) > 20:
        raise InputError("it is unclear whether the first or the last column is the label; add a header with 'label'")
    if first > last or (first == last and values[0, 0] >= values[0, -1]):
        return stack_of(values[:, 1:], values[:, 0])
    return stack_of(values[:, :-1], values[:, -1])


def _is_counting(titles: list[str]) -> bool:
    return titles == [str(number) for number in range(len(titles))]


def _numbers(table: Table, row: int, cells: list[str], columns: list[int]) -> NDArray[np.float32]:
    try:
        return np.array([cells[at] for at in columns], dtype=np.float32)
    except ValueError:
        values = [table.number(row, at, cells[at]) for at in columns]
    if None in values:
        raise table.error(row, "a pixel is missing.")
    return np.array(values, dtype=np.float32)


def stack_of(array: NDArray[Any], labels: Sequence[Any] | NDArray[Any] | None, part: str = "") -> Stack:
    """Convert (N, pixels), (N, H, W), (N, H, W, C) or (N, C, H, W), from 0 to 255 or 0 to 1, to a uint8 stack."""
    if array.dtype.kind not in "biuf" or not _is_image_shape(array.shape):
        raise InputError(f"an array of shape {array.shape} is not a set of images")
    if labels is not None and len(labels) != len(array):
        raise InputError(f"it has {len(array):,} images but {len(labels):,} labels")
    if array.ndim == 2:
        planes = 1 if _is_square(array.shape[1]) else 3
        side = math.isqrt(array.shape[1] // planes)
        array = array.reshape(-1, planes, side, side).transpose(0, 2, 3, 1)
    elif array.ndim == 3:
        array = array[..., None]
    elif array.shape[3] not in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    if array.dtype != np.uint8:
        low, high = array.min(), array.max()
        if not 0 <= low <= high <= 255:
            raise InputError(f"its values run from {low:g} to {high:g}; pixels must lie in 0 to 255, or in 0 to 1")
        array = np.rint(array * (255.0 if high <= 1 else 1.0)).astype(np.uint8)
    return Stack(array, None if labels is None else [_text(label) for label in labels], part)


def _is_image_shape(shape: tuple[int, ...]) -> bool:
    if len(shape) == 2:
        size = shape[1]
        return size >= FEWEST_PIXEL_COLUMNS and (_is_square(size) or (size % 3 == 0 and _is_square(size // 3)))
    return 0 not in shape and (len(shape) == 3 or (len(shape) == 4 and bool({shape[1], shape[3]} & {1, 3})))


def _is_square(number: int) -> bool:
    return math.isqrt(number) ** 2 == number


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(f"{name} unpacks to more than {gigabytes(MAX_FILE_BYTES)}, the limit for one file.")


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return f"{value:g}" if isinstance(value, float | np.floating) else str(value)
