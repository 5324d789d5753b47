"""This module reads the images in a NumPy npz file, each array with the labels that belong to it."""

import io
import re
import zipfile
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.depth import Span
from oracle.core.readers.arrays import LABEL_TITLES, Stack, check_size, is_image_shape, stack_of
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.class_folders import split_in
from oracle.core.readers.column_kinds import words_in
from oracle.core.readers.image_reading import ImageReading

Arrays = dict[str, NDArray[Any]]

LABEL_WORDS = {"y", "label", "labels", "target", "targets", "lbl", "lbls", "class", "digit", "digits", "truth", "gt"}
NO_LABELS = re.compile(
    r"ids?|idx|index|indices|names?|file(name)?s?|paths?|classes|weights?|pred.*|logits|scores|probs"
)
NO_IMAGES = re.compile(r"masks?|seg.*|embed.*|feat.*|logits|scores|probs")


def read_npz(name: str, data: bytes, reading: ImageReading | None = None) -> list[Stack]:
    """Read each array of images in an npz file, with the labels of the matching name (x_test and y_test, say)."""
    arrays, reading = load_arrays(name, data), reading or ImageReading()
    shaped = {key: array for key, array in arrays.items() if array.dtype.kind in "biuf" and is_image_shape(array.shape)}
    # One-hot labels of 100 classes have the shape of 10 x 10 images, and a mask for each image is no image to test.
    likely = {
        key: array
        for key, array in shaped.items()
        if not (_names_labels(key) or _has_word(key, NO_IMAGES) or _is_one_hot(array))
    } or shaped
    images = {key: array for key, array in likely.items() if array.ndim > 2} or likely
    if not images:
        raise InputError("none of its arrays has the shape of a set of images, such as (N, H, W, 3)")
    spans = {key: Span.of(array) for key, array in images.items()}
    stacks, used = [], set(images)
    for key, array in images.items():
        found = AsRead()
        source = _label_array(
            key, len(array), {other: arrays[other] for other in arrays if other not in images}, reading, found
        )
        labels = None if source is None else _classes_in(source, arrays[source], found)
        alike = reduce(or_, (spans[other] for other in images if images[other].dtype == array.dtype))
        stacks.append(stack := stack_of(array, labels, key if len(images) > 1 else "", reading=reading, span=alike))
        stack.as_read.warnings += found.warnings
        stack.as_read.labels_from += found.labels_from
        stack.as_read.columns_used = {"images": [key]} | ({"label": [source]} if source and labels is not None else {})
        used.update(stack.as_read.columns_used.get("label", ()))
    stacks[0].as_read.columns_left_out = {key: "not needed" for key in arrays if key not in used}
    return stacks


def load_arrays(name: str, data: bytes) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(name, sum(entry.file_size for entry in archive.infolist()))
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return {key: array for key in archive.files if isinstance(array := archive[key], np.ndarray)}
    except LimitError:
        raise
    except Exception as error:
        raise InputError(f"it is not a readable npz of plain arrays ({error})") from error


def _label_array(key: str, count: int, others: Arrays, reading: ImageReading, as_read: AsRead) -> str | None:
    """Return the name of the array that holds the labels of the images in `key`, if that is clear."""
    fitting = [
        name
        for name, array in others.items()
        if array.ndim in (1, 2) and array.size and (len(array) == count or array.shape == (1, count))
    ]
    fitting = [name for name in fitting if split_in(name) in ("", split_in(key)) or not split_in(key)]
    if reading.label_column in fitting:
        return reading.label_column
    if reading.label_column and reading.label_column not in others:
        as_read.warnings.append(f"It has no array called {reading.label_column!r}.")
        return None
    own = [name for name in fitting if not _has_word(name, NO_LABELS)]
    partner = re.sub(r"images?|imgs?|data", "labels", re.sub(r"(?<![a-z])x(?![a-z])", "y", key.lower()))
    for candidates in (
        [name for name in own if name.lower() == partner],
        [name for name in own if name.lower() in ("labels", *LABEL_TITLES)],
        list(filter(_names_labels, own)),
    ):
        if len(candidates) == 1:
            return candidates[0]
    if len(own) == 1 and (
        _is_one_hot(others[own[0]]) or others[own[0]].dtype.kind != "f" or not Span.of(others[own[0]]).is_fractional
    ):
        if not own[0].startswith("arr_"):
            as_read.warnings.append(f"{own[0]} was taken for labels. If it is not, give --labels-from none.")
        return own[0]
    if unused := fitting or [name for name in others if _names_labels(name) and split_in(name) == split_in(key)]:
        shapes = listed([f"{name} {others[name].shape}" for name in unused], 5)
        as_read.warnings.append(
            f"The {count:,} images in {key} got no labels from {shapes}. Name an array that has one for each with "
            "--label-column."
        )
    return None


def _names_labels(name: str) -> bool:
    return not LABEL_WORDS.isdisjoint(words_in(name)) or name.lower().startswith(("ytrain", "ytest", "yval"))


def _has_word(name: str, words: re.Pattern[str]) -> bool:
    return any(map(words.fullmatch, words_in(name)))


def _classes_in(name: str, array: NDArray[Any], as_read: AsRead) -> NDArray[Any] | None:
    if array.ndim == 1 or (1 in array.shape and not _is_one_hot(array)):
        as_read.labels_from.append(f"array {name}")
        return array.ravel()
    if _is_one_hot(array):
        as_read.labels_from.append(f"one-hot array {name}")
        return np.where(array.any(1), array.argmax(1).astype(str), "")
    as_read.warnings.append(
        f"{name} gives an image several labels or values, so it was not used. Save one class for each."
    )
    return None


def _is_one_hot(array: NDArray[Any]) -> bool:
    """Tell whether each row is a share for each class, perhaps smoothed, or all zeros for no class."""
    if array.ndim != 2 or min(array.shape) < 2 or array.dtype.kind not in "biuf" or not array.any():
        return False
    totals = array.sum(1, dtype=float)
    return bool(array.min() >= 0 and ((totals == 0) | (np.abs(totals - 1) < 0.01)).all())
