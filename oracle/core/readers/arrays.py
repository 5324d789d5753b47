"""This module turns arrays of many small images into stacks, and reads MNIST's IDX files."""

import gzip
import io
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.depth import Span, eight_bit, in_words
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.deep_images import nearly_black
from oracle.core.readers.image_reading import PIXEL_ORDERS, ImageReading
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes
from oracle.core.readers.text import decode_text

LABEL_TITLES = ("label", "class", "target", "digit", "y")
FEWEST_PIXEL_COLUMNS = 64
CLEARLY_SMOOTHER = 0.9


@dataclass(frozen=True)
class Stack:
    """A stack is an array of images of one size, with their labels if the file has them."""

    pixels: NDArray[np.uint8]  # (N, H, W, C)
    labels: Sequence[str] | None = None
    part: str = ""  # the array's name, where one file holds several stacks
    as_read: AsRead = field(default_factory=AsRead)


def gunzip(name: str, data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"its compression is damaged ({error})") from error
    check_size(name, len(plain))
    return plain


def is_idx(data: bytes) -> bool:
    return data[:3] == b"\0\0\x08" and data[3:4] in (b"\x01", b"\x03", b"\x04")


def read_idx(data: bytes) -> NDArray[np.uint8]:
    start = 4 + 4 * data[3]
    shape = [int.from_bytes(data[at : at + 4]) for at in range(4, start, 4)]
    if len(data) - start != math.prod(shape):
        raise InputError(f"its IDX header promises {math.prod(shape):,} values but it holds {len(data) - start:,}")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def stack_of(
    array: NDArray[Any],
    labels: Sequence[Any] | NDArray[Any] | None,
    part: str = "",
    *,
    reading: ImageReading | None = None,
    span: Span | None = None,
) -> Stack:
    """Convert (N, pixels), (N, H, W), (N, H, W, C) or (N, C, H, W) to a uint8 stack.

    `span` covers all the arrays that must be scaled alike, and is this one's by default.
    """
    reading, as_read = reading or ImageReading(), AsRead()
    if array.dtype.kind not in "biuf" or not is_image_shape(array.shape):
        raise InputError(f"an array of shape {array.shape} is not a set of images")
    if labels is not None and len(labels) != len(array):
        raise InputError(f"it has {len(array):,} images but {len(labels):,} labels")
    array = _in_eight_bits(array, span or Span.of(array), reading, as_read)
    if array.ndim == 2:
        array = _unflattened(array, reading.pixel_order, as_read)
    elif array.ndim == 3:
        if array.shape[0] == array.shape[1] != array.shape[2]:
            as_read.warnings.append(
                f"Its shape {array.shape} was read as {len(array)} grey images. If the images lie along the last axis, "
                "or it is one colour image, save it as (N, H, W) or (N, H, W, 3)."
            )
        array = array[..., None]
    elif array.shape[3] not in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    return Stack(array, None if labels is None else _labels_of(labels, as_read), part, as_read)


def _in_eight_bits(array: NDArray[Any], span: Span, reading: ImageReading, as_read: AsRead) -> NDArray[np.uint8]:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("some of its pixels are not finite numbers")
    stated = reading.black_and_white
    pixel_range = stated or ((0, 255) if array.dtype == np.uint8 and span.high != 1 else span.usual_range())
    values = f"values run from {span.low:g} to {span.high:g}"
    if pixel_range[0] < 0 and not stated:
        raise InputError(
            f"its {values}. Save the images before they are normalised, or give black and white with --pixel-range"
        )
    if span.is_nearly_black(pixel_range):
        as_read.warnings.append(nearly_black(f"its {values}"))
    if pixel_range == (0, 255) and array.dtype == np.uint8:
        return array
    if pixel_range != (0, 255):
        as_read.notes.append(f"Its {values}, and were read with {in_words(pixel_range)}.")
    return eight_bit(array, pixel_range)


def _unflattened(rows: NDArray[np.uint8], order: str, as_read: AsRead) -> NDArray[np.uint8]:
    """Turn (N, pixels) into square images. Colour rows take the order in which neighbouring pixels differ least."""
    if _is_square(rows.shape[1]):
        return rows.reshape(len(rows), math.isqrt(rows.shape[1]), -1, 1)
    side = math.isqrt(rows.shape[1] // 3)
    ways = {
        "planes": rows.reshape(-1, 3, side, side).transpose(0, 2, 3, 1),
        "interleaved": rows.reshape(-1, side, side, 3),
    }
    if order:
        return ways[order]
    rough = {
        name: sum(np.abs(np.diff(images[:200].astype(np.int16), axis=axis)).mean() for axis in (1, 2))
        for name, images in ways.items()
    }
    is_clear = min(rough.values()) <= CLEARLY_SMOOTHER * max(rough.values())
    order = min(rough, key=rough.__getitem__) if is_clear else "planes"
    said = f"Each row was read as {order}: {PIXEL_ORDERS[order]}."
    if is_clear:
        as_read.notes.append(said)
    else:
        as_read.warnings.append(f"{said} The pixels do not show whether that is right. Set it with --pixel-order.")
    return ways[order]


def _labels_of(labels: Sequence[Any] | NDArray[Any], as_read: AsRead) -> list[str]:
    """Return labels as text. A -1 marks an image without one, unless the classes are -1 and 1."""
    texts = ["" if text == "nan" else text for text in map(label_text, labels)]
    if "-1" in texts and set(texts) not in ({"-1", "1"}, {"-1", "0", "1"}) and "-2" not in texts:
        as_read.warnings.append(f"{texts.count('-1'):,} of its labels are -1, which was taken to mean no label.")
        return ["" if text == "-1" else text for text in texts]
    return texts


def is_image_shape(shape: tuple[int, ...]) -> bool:
    if len(shape) == 2:
        size = shape[1]
        return (
            shape[0] > 0
            and size >= FEWEST_PIXEL_COLUMNS
            and (_is_square(size) or (size % 3 == 0 and _is_square(size // 3)))
        )
    return 0 not in shape and (len(shape) == 3 or (len(shape) == 4 and bool({shape[1], shape[3]} & {1, 3})))


def _is_square(number: int) -> bool:
    return math.isqrt(number) ** 2 == number


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(f"{name} unpacks to more than {gigabytes(MAX_FILE_BYTES)}, the limit for one file.")


def label_text(value: object) -> str:
    if isinstance(value, bytes):
        return decode_text(value)
    if not isinstance(value, str | int | float | np.generic):
        raise InputError(f"it holds a {type(value).__name__} where a label belongs")
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
