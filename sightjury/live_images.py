"""This module reads images that are in memory: tensors, arrays, PIL images, a Dataset or a DataLoader.

Each is read once and kept in a temporary file. Memory stays flat, and a random transform cannot change it later.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader, Dataset, IterableDataset, RandomSampler, Subset, default_collate

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.images import Pixels, StoredImage, decode_image, encode_png, to_pixels
from oracle.core.model_spec import SMALLEST_SIDE
from oracle.core.readers.as_read import PREVIEW_ROWS, AsRead, listed
from oracle.core.readers.collection import Entry
from oracle.core.readers.image_set import ImageSet, Spool
from oracle.core.readers.limits import MAX_IMAGES
from oracle.core.readers.tables import read_file
from oracle.engine.user_code import global_seed
from sightjury.feedback import Report
from sightjury.labels import SET_MARK, label_text
from sightjury.options import is_path, path_of

IMAGE_KEYS, LABEL_KEYS = ("image", "img", "images", "pixel_values"), ("label", "labels", "target")
OVERSHOOT = 0.15  # bicubic resizing leaves 0 to 1 by about this much
Needed = Callable[[int], Collection[int] | None]  # the positions that will be used of so many images, or None for all


@dataclass(frozen=True)
class LiveImages:
    images: ImageSet
    are_model_inputs: bool  # whether they are tensors or arrays of one shape
    classes: tuple[str, ...]  # a Dataset's names for its numeric labels


@contextmanager
def open_live(
    given: Any, report: Report, seed: int, needed: Needed | None = None, *, multi_label: bool = False
) -> Iterator[LiveImages]:
    source = _unshuffled(given)
    dataset = source.dataset if isinstance(source, DataLoader) else source
    count = len(source) if _has_positions(source) else 0
    if count > MAX_IMAGES:
        raise LimitError(f"There are more than {MAX_IMAGES:,} images, which is the limit for one set.")
    wanted = needed(count) if needed and isinstance(source, Dataset) and count else None
    names = _file_names(dataset) if _keeps_order(source) else []
    total = len(wanted) if wanted else len(dataset) if isinstance(dataset, Sized) else 0
    entries, shapes, done, unlabelled, brightest = [], set(), 0, 0, 0
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        with global_seed(seed):
            for at, (image, label) in enumerate(_examples(source, wanted)):
                if at == MAX_IMAGES:
                    raise LimitError(f"There are more than {MAX_IMAGES:,} images, which is the limit for one set.")
                name = names[at] if at < len(names) else _name_of(image, at)
                if wanted and at not in wanted:
                    entries.append(Entry(name, "", ""))
                    continue
                data = _file_of(image, name)
                shapes.add(tuple(image.shape) if hasattr(image, "shape") else None)
                digest, text = hashlib.sha256(data).hexdigest(), label_text(label, multi_label=multi_label)
                entries.append(Entry(name, digest, spool.keep(data, digest, None), text))
                unlabelled += not text and label_text(label, multi_label=True).startswith(SET_MARK)
                if brightest <= 1:  # one brighter image settles it
                    brightest = max(brightest, int(np.asarray(decode_image(data)).max()))
                report(done := done + 1, total)
        if not entries:
            raise InputError("There are no images. An iterator can be read only once.")
        as_read = AsRead(f"{len(entries):,} images in a {type(given).__name__}")
        if None not in shapes:
            as_read.notes.append("Their values were rounded to 8 bits, as in the PNG files of a run.")
        if unlabelled:
            as_read.warnings.append(
                f"{unlabelled:,} labels mark several classes or none, and were left out. For a multi-label model, name "
                "one label with --explain."
            )
        if brightest == 1:
            as_read.warnings.append("All of them are black, to within a grey level. Were they divided by 255 twice?")
        as_read.show(["image", "label"], [(entry.name[-60:], entry.label) for entry in entries[:PREVIEW_ROWS]])
        images = ImageSet(_named_apart(entries), [], spool.read, as_read)
        yield LiveImages(images, len(shapes) == 1 and None not in shapes, _classes_of(dataset))


def is_shuffled(given: object) -> bool:
    return not _keeps_order(_unshuffled(given))


def _unshuffled(given: Any) -> Any:
    """Return a shuffling DataLoader's Dataset, if that holds the same images, so that their numbers are stable."""
    if isinstance(given, DataLoader) and type(given.sampler) is RandomSampler and given.collate_fn is default_collate:
        is_whole = not given.sampler.replacement and len(given.sampler) == len(given.dataset)  # type: ignore[arg-type]
        return given.dataset if is_whole else given
    return given


def _keeps_order(source: object) -> bool:
    if not isinstance(source, DataLoader) or isinstance(source.dataset, IterableDataset):
        return True
    sampler = getattr(source.batch_sampler, "sampler", None) if source.batch_sampler else source.sampler
    return isinstance(sampler, torch.utils.data.SequentialSampler)


def _has_positions(source: object) -> bool:
    is_indexed = isinstance(source, Sized) and hasattr(source, "__getitem__")
    return is_indexed and not isinstance(source, IterableDataset | Mapping) and getattr(source, "ndim", 1) > 0


def _examples(source: Any, wanted: Collection[int] | None) -> Iterator[tuple[Any, Any]]:
    """Yield each image with its label, or None. Both are None for a position that is not `wanted`."""
    axes = [getattr(each, "ndim", None) for each in source[:3]] if type(source) in (tuple, list) else []
    if isinstance(source, Image.Image) or axes in ([4, 1], [4, 2]):  # one image, or one batch with its labels
        source = [source]
    elif axes == [3, 1] and len(source[0]) == len(source[1]) > 3:  # grey images with their labels
        source = zip(*source, strict=True)
    elif hasattr(source, "columns") and hasattr(source, "iloc"):
        raise InputError("Of a DataFrame, give the column of paths, or zip(paths, labels).")
    elif isinstance(source, np.ndarray) and source.ndim == 1 and source.dtype.kind in "OU":
        source = list(source)
    elif isinstance(source, torch.Tensor | np.ndarray):
        _require_stack(tuple(source.shape))
    elif isinstance(source, Mapping) or not (isinstance(source, Iterable) or _has_positions(source)):
        raise InputError(
            f"Images are a path, a tensor, a list, a Dataset or a DataLoader, and not a {type(source).__name__}."
        )
    items = source
    if _has_positions(source) and not hasattr(source, "iloc"):
        items = (source[at] if wanted is None or at in wanted else (None, None) for at in range(len(source)))
    gives_batches = isinstance(source, DataLoader) and source.batch_sampler is not None
    for item in items:
        if gives_batches and isinstance(item, list) and getattr(item[0], "ndim", 0) < 4 and _are_examples(item):
            yield from map(_image_and_label, item)
            continue
        image, label = _image_and_label(item)
        if gives_batches or getattr(image, "ndim", 0) == 4:
            has_labels = (
                hasattr(label, "__getitem__")
                and not isinstance(label, Mapping)
                and np.shape(label)[:1] == (len(image),)
            )
            yield from zip(image, label if has_labels else [None] * len(image), strict=True)
        else:
            yield image, label


def _are_examples(batch: list[Any]) -> bool:
    """Tell whether a batch is a list of examples, as a `collate_fn` may leave it, and not the images and the labels."""
    first = batch[0]
    if isinstance(first, tuple | list):
        return len(first) > 1 and type(first[0]) is not type(first[1])
    return all(type(each) is type(first) and getattr(each, "ndim", 0) == getattr(first, "ndim", 0) for each in batch)


def _image_and_label(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        if not (keys := [key for key in IMAGE_KEYS if key in item]):
            raise InputError(f"An example needs a key called image, but has {listed(list(map(str, item)))}.")
        return item[keys[0]], next((item[key] for key in LABEL_KEYS if key in item), None)
    return (item[0], item[1] if len(item) > 1 else None) if isinstance(item, tuple | list) and item else (item, None)


def _require_stack(shape: tuple[int, ...]) -> None:
    if len(shape) not in (3, 4) or (len(shape) == 3 and 3 in (shape[0], shape[2])):
        raise InputError(
            f"Images in one tensor need the shape (N, C, H, W), and this one has {shape}. For a single image, write "
            "image[None]; for grey ones, images[:, None]."
        )


def _file_of(image: Any, name: str) -> bytes:
    try:
        if is_path(image):
            decode_image(data := read_file(path_of(image)), needed_side=32)
            return data
        if isinstance(image, Image.Image):
            upright = ImageOps.exif_transpose(image)
            deep = np.asarray(upright) if upright.mode.startswith("I") or upright.mode == "F" else None
            return encode_png(to_pixels(StoredImage(upright, deep).shown()))
        return encode_png(_pixels_of(image))
    except (InputError, OSError) as error:
        raise InputError(f"The image {name} cannot be used: {str(error).rstrip('.')}.") from error


def _pixels_of(image: Any) -> Pixels:
    if isinstance(image, torch.Tensor):
        image = (image.float() if image.is_floating_point() else image).detach().cpu().numpy()
    if not isinstance(image, np.ndarray) or image.dtype.kind not in "biuf":
        raise InputError(f"it is a {type(image).__name__}, and not a tensor, an array of numbers or a PIL image")
    values = image[..., None] if image.ndim == 2 else image
    values = values.transpose(1, 2, 0) if values.ndim == 3 and len(values) in (1, 3) else values
    if values.ndim != 3 or values.shape[2] not in (1, 3) or min(values.shape[:2]) < SMALLEST_SIDE:
        raise InputError(
            f"its shape is {image.shape}, where 1 or 3 channels and sides of {SMALLEST_SIDE} or more are needed"
        )
    if not np.isfinite(values).all():
        raise InputError("some of its values are not finite")
    low, high, white = float(values.min()), float(values.max()), 255 if values.dtype.kind in "iu" else 1
    if low < -OVERSHOOT or high > white + OVERSHOOT:
        normalised = "Remove the Normalize from your transform, and give its values as --mean and --std"
        advice = normalised if low < 0 or high < 10 else "Divide them by the value of white"
        raise InputError(f"its values run from {low:.3g} to {high:.3g}, and must lie from 0 to 1. {advice}")
    pixels: Pixels = np.rint(values.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)
    return pixels


def _name_of(image: object, position: int) -> str:
    file = image if is_path(image) else getattr(image, "filename", "")
    return Path(file).name if file and is_path(file) else f"#{position}"  # type: ignore[arg-type]


def _named_apart(entries: list[Entry]) -> list[Entry]:
    if len({entry.name for entry in entries}) == len(entries):
        return entries
    return [Entry(f"{each.name}#{at}", each.digest, each.location, each.label) for at, each in enumerate(entries)]


def _file_names(dataset: Any) -> Sequence[str]:
    """Return the files of torchvision's ImageFolder, or of a subset of one."""
    if isinstance(dataset, Subset):
        names = _file_names(dataset.dataset)
        return [names[at] for at in dataset.indices] if names else []
    if not hasattr(dataset, "class_to_idx") or not hasattr(dataset, "samples") or not hasattr(dataset, "root"):
        return []
    return [Path(os.path.relpath(path, dataset.root)).as_posix() for path, _ in dataset.samples]


def _classes_of(dataset: object) -> tuple[str, ...]:
    if isinstance(dataset, Subset):
        return _classes_of(dataset.dataset)
    names = () if getattr(dataset, "target_transform", None) else getattr(dataset, "classes", ())  # it may renumber
    return tuple(names) if isinstance(names, list | tuple) and all(isinstance(each, str) for each in names) else ()
