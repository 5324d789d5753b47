"""This module reads where each image's object lies, and brings that into the frame that the model saw."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.images import Mask, Pixels, decode_mask, encode_png, open_image
from oracle.core.readers import outlines
from oracle.core.readers.archives import Member, Skipped, unpack
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.collection import NOTES, TABLE_ENDINGS
from oracle.core.readers.file_matching import IMAGE_ENDING, match_rows
from oracle.core.readers.outlines import Outlines
from oracle.core.reporting.words import counted
from oracle.core.runs.details import ImageDetails

MASK_SUFFIX = re.compile(r"(?i)[-_. ](masks?|seg|segmentation|gt|label)$")
CLASS_LISTS = ("classes.txt", "labels.txt", "train.txt", "val.txt", "test.txt")
MOST_CLASS_VALUES = 64  # a mask with more grey levels is soft or compressed, and is cut at half its highest
SLACK = 0.03  # as a share of a side: how far a shape or an aspect ratio may be off


@dataclass(frozen=True)
class Objects:
    masks: dict[str, bytes]  # one-bit PNGs at the model's input size, by the image's name
    as_read: AsRead


def read_objects(
    files: list[Member],
    images: Mapping[str, ImageDetails],
    shape: tuple[int, int],
    encoding: str = "",
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Objects:
    """Read masks, boxes or polygons for the named images, whose input had this height and width.

    All that one image has is joined. A file that cannot be read is an error, since leaving it out would bias a figure.
    """
    reader, totals = _Reader(encoding), [0]
    for done, member in enumerate(unpack(files, totals.append), 1):
        if isinstance(member, Skipped):
            raise InputError(f"{member.name}: {member.reason}.")
        reader.take(member)
        on_progress(done, totals[-1])
    names, as_read = list(images), reader.as_read
    as_read.layout = ", ".join(reader.layouts)
    if not reader.found:
        raise InputError("No object was found. Give mask images, a table of boxes, or COCO, Pascal VOC or YOLO files.")
    matched = match_rows("objects", reader.found, names)
    unmatched = {
        MASK_SUFFIX.sub("", IMAGE_ENDING.sub("", each)): each
        for each in reader.found.keys() - {row for rows in matched.values() for row in rows}
    }
    for at, stems in match_rows("objects", unmatched, names).items():
        matched.setdefault(at, []).extend(unmatched[stem] for stem in stems)
    if not matched:
        raise InputError(
            f"No object belongs to an image of the run. The objects name {listed(list(reader.found), 2)}, and the "
            f"images {listed(names, 2)}."
        )
    masks, rims = {}, []
    for at, written in matched.items():
        parts = [_framed(row, each, images[names[at]], shape, as_read) for row in written for each in reader.found[row]]
        if (mask := np.any(parts, 0)).any():
            masks[names[at]] = encode_png(mask)
            rims.append(mask[[0, -1]].all() and mask[:, [0, -1]].all())
    if not masks:
        raise InputError("Every object is empty, or lies outside the part of its image that the model saw.")
    if np.mean(rims) > 0.5:
        raise InputError(
            "Most objects cover their image's whole border. In a mask, the background must be 0, or clear."
        )
    as_read.unmatched_images = len(names) - len(masks)
    as_read.unmatched_rows = len(reader.found) - sum(map(len, matched.values()))
    if as_read.unmatched_images:
        lacking = [name for name in names if name not in masks]
        as_read.warnings.append(
            f"No object is known or in view for {counted(len(lacking), 'image{s}')}, such as {lacking[0]}."
        )
    return Objects(masks, as_read)


@dataclass
class _Reader:
    encoding: str
    as_read: AsRead = field(default_factory=AsRead)
    layouts: dict[str, None] = field(default_factory=dict)
    found: dict[str, list[Outlines | bytes]] = field(default_factory=dict)  # by the name that the file gives an image

    def take(self, member: Member) -> None:
        name, path = member.name, PurePosixPath(member.name.lower())
        read: Mapping[str, Outlines | bytes]
        if NOTES.fullmatch(path.name) or path.name in CLASS_LISTS:
            return
        if IMAGE_ENDING.search(name):
            layout, read = "mask images", {name: _one_bit(member)}
        elif path.suffix in (*TABLE_ENDINGS, ".jsonl"):
            layout, read = "a table of boxes", outlines.read_box_table(name, member.read(), self.encoding, self.as_read)
        elif path.suffix == ".json":
            layout, read = "COCO", outlines.read_coco(name, member.read(), self.as_read)
        elif path.suffix == ".xml":
            layout, read = "Pascal VOC", outlines.read_voc(name, member.read())
        elif path.suffix == ".txt":
            layout, read = "YOLO", outlines.read_yolo(name, member.read(), self.encoding)
        else:
            self.as_read.notes += [f"{name} is of no known kind, and was not read."][: 5 - len(self.as_read.notes)]
            return
        self.layouts[layout] = None
        for written, each in read.items():
            self.found.setdefault(written, []).append(each)


def _one_bit(member: Member) -> bytes:
    """Read a mask image. The object is what is not clear or, if nothing is, what is not 0."""
    try:
        stored = open_image(data := member.read())
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"{member.name}: {error}.") from error
    image = stored.image
    alpha = (
        np.asarray(image.convert("RGBA").getchannel("A"))
        if image.has_transparency_data and stored.deep is None
        else None
    )
    if alpha is not None and alpha.min() < alpha.max():
        return encode_png(alpha > alpha.max() // 2)
    values = np.atleast_3d(np.asarray(image.convert("RGB")) if stored.deep is None else stored.deep).max(2)
    if image.mode == "RGB" and _is_photograph(np.asarray(image)):
        raise InputError(f"{member.name} is a photograph, and not a mask. Give the masks or boxes without the images.")
    is_soft = data.startswith(b"\xff\xd8") or len(np.unique(values)) > MOST_CLASS_VALUES
    return encode_png(values > (values.max() / 2 if is_soft else 0))


def _is_photograph(pixels: Pixels) -> bool:
    """Tell whether an image has many colours and little black, unlike a mask."""
    return (
        Image.fromarray(pixels).getcolors(4 * MOST_CLASS_VALUES) is None
        and float(np.mean(pixels.max(2) < 16)) < 0.2
        and bool(np.ptp(pixels, axis=2).mean() > 2)
    )


def _framed(name: str, given: Outlines | bytes, image: ImageDetails, shape: tuple[int, int], as_read: AsRead) -> Mask:
    if isinstance(given, bytes) and (mask := decode_mask(given)).shape == shape and image.size != shape[::-1]:
        if (note := "Masks at the model's input size were taken to show just what the model saw.") not in as_read.notes:
            as_read.notes.append(note)
        return mask
    if not image.size or not image.seen:
        raise InputError(
            f"This run does not record its images' sizes. Make it again, or give masks of {shape[1]} × {shape[0]}, its "
            "input size."
        )
    size = mask.shape[::-1] if isinstance(given, bytes) else given.size or image.size
    if (
        size != outlines.FRACTIONS
        and not abs(size[0] * image.size[1] - size[1] * image.size[0]) <= SLACK * size[1] * image.size[0]
    ):
        raise InputError(
            f"{name} is for an image of {size[0]:g} × {size[1]:g}, but its image is {image.size[0]} × {image.size[1]}."
        )
    left, top, right, bottom = np.minimum(
        np.multiply(image.seen, np.tile(np.divide(size, image.size), 2)), np.tile(size, 2)
    )
    if isinstance(given, bytes):
        shown = Image.fromarray(mask.astype(np.uint8) * 255).resize(
            shape[::-1], Image.Resampling.BOX, (left, top, right, bottom)
        )
        return np.asarray(shown) > 127
    from skimage.draw import polygon2mask  # imported late, to spare web processes its memory

    drawn = np.zeros(shape, bool)
    for polygon in given.polygons:
        if not (np.abs(polygon / size - 0.5) <= 0.5 + 5 * SLACK).all():
            raise InputError(
                f"An object of {name} reaches far outside its image of {image.size[0]} × {image.size[1]}. Was it "
                "marked on a larger copy?"
            )
        corners = (polygon - (left, top)) / (right - left, bottom - top) * shape[::-1]
        drawn |= polygon2mask(shape, corners[:, ::-1] - 0.5)  # a pixel counts if its centre is inside
    return drawn
