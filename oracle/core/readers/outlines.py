"""This module reads objects' boxes and polygons from a table, or as COCO, Pascal VOC or YOLO saves them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from oracle.core.errors import InputError
from oracle.core.numeric import Values
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.label_tables import file_column, open_table
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import Table, from_text_cell, settled
from oracle.core.readers.text import decode, parse_json

TITLES = {
    "left": ("xmin", "x1", "left", "bbox_x1"),
    "top": ("ymin", "y1", "top", "bbox_y1"),
    "right": ("xmax", "x2", "right", "bbox_x2"),
    "bottom": ("ymax", "y2", "bottom", "bbox_y2"),
    "x": ("x", "bbox_x"),
    "y": ("y", "bbox_y"),
    "centre x": ("x_center", "x_centre", "center_x", "cx"),
    "centre y": ("y_center", "y_centre", "center_y", "cy"),
    "width": ("bbox_width", "bbox_w", "w", "width"),
    "height": ("bbox_height", "bbox_h", "h", "height"),
}
LAYOUTS = (
    ("left", "top", "right", "bottom"),
    ("centre x", "centre y", "width", "height"),
    ("left", "top", "width", "height"),
    ("x", "y", "width", "height"),
)
FRACTIONS = (1.0, 1.0)


@dataclass
class Outlines:
    """Outlines are one image's polygons, each as (corners, 2). `size` is the width and height that they refer to."""

    polygons: list[Values] = field(default_factory=list)
    size: tuple[float, float] | None = None  # None means the image file's own


Found = dict[str, Outlines]  # by the image's name, as the file writes it


def read_box_table(name: str, data: bytes, encoding: str, as_read: AsRead) -> Found:
    """Read a table with a row for each box. Its numbers are pixels or, if none is over 1, shares of the sides."""
    table = open_table(name, data, [title for own in TITLES.values() for title in own], encoding)
    rows, known = list(table.rows), {role: table.find(*titles) for role, titles in TITLES.items()}
    file = file_column(table, rows)
    layout = next((each for each in LAYOUTS if all(known[role] is not None for role in each)), None)
    if layout is None:
        raise InputError(
            f"{name} has no boxes. They need the columns xmin, ymin, xmax and ymax, or x, y, width and height. Its "
            f"columns are: {listed(table.header)}."
        )
    columns = [at for role in layout if (at := known[role]) is not None]
    sides = (
        table.find("image_width", "img_width", *(["width"] if "width" not in layout else [])),
        table.find("image_height", "img_height", *(["height"] if "width" not in layout else [])),
    )
    sizes = [at for at in sides if at is not None] if None not in sides else []
    numbers = _numbers(table, rows, [*columns, *sizes])
    are_shares = bool(numbers) and all(max(own[:4]) <= 1 for own in numbers.values())
    if are_shares and layout[0] == "x":
        raise InputError(
            f"{name}: x and y could be a box's corner or its centre. Call them xmin and ymin, or cx and cy."
        )
    found: Found = defaultdict(Outlines)
    for row, cells in rows:
        if row in numbers:
            (first, second, third, fourth), size = numbers[row][:4], numbers[row][4:]
            left, top = (first - third / 2, second - fourth / 2) if layout[0] == "centre x" else (first, second)
            right, bottom = (third, fourth) if layout[2] == "right" else (left + third, top + fourth)
            if right <= left or bottom <= top:
                raise table.error(row, f"its box is empty, read as {', '.join(layout)}.")
            if size and np.allclose(size, (right - left, bottom - top), atol=1) and left + top > 2:
                size = []  # they are the box's own sides
            own = found[from_text_cell(cells[file])]
            own.polygons.append(_corners(left, top, right, bottom))
            own.size = FRACTIONS if are_shares else (size[0], size[1]) if size else None
    table.use("file", [file])
    table.use("box", columns)
    table.as_read.notes.append(
        f"A box is {', '.join(layout)}, {'as shares of the sides' if are_shares else 'in pixels'}."
    )
    as_read.include(name, table.as_read)
    return found


def read_coco(name: str, data: bytes, as_read: AsRead) -> Found:
    """Read each annotation's polygons, or its box if it has none."""
    stored, boxed = parse_json(name, data), 0
    try:
        images = {each["id"]: each for each in stored["images"]}
        found: Found = defaultdict(Outlines)
        for each in stored["annotations"]:
            image, polygons = images[each["image_id"]], each.get("segmentation")
            own = found[str(image["file_name"])]
            own.size = (float(image["width"]), float(image["height"])) if image.get("width") else None
            if isinstance(polygons, list) and any(polygons):
                own.polygons += [
                    np.array(list(map(_number, polygon))).reshape(-1, 2) for polygon in polygons if polygon
                ]
            else:
                left, top, width, height = map(_number, each["bbox"])
                own.polygons.append(_corners(left, top, left + width, top + height))
                boxed += bool(polygons)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{name} is not in COCO's format, with images and annotations ({error!r}).") from error
    if boxed:
        as_read.warnings.append(f"{name}: {boxed:,} annotations have run-length masks, so their boxes were used.")
    return found


def read_voc(name: str, data: bytes) -> Found:
    try:
        root = ElementTree.fromstring(data)
        edges = [
            [_number(box.findtext(edge)) for edge in ("xmin", "ymin", "xmax", "ymax")]
            for box in root.findall("object/bndbox")
        ]
        width, height = (_number(root.findtext(f"size/{side}", "0")) for side in ("width", "height"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is not in Pascal VOC's format ({error}).") from error
    size = (width, height) if width and height else None
    return {_without_ending(name): Outlines([_corners(*box) for box in edges], size)} if edges else {}


def read_yolo(name: str, data: bytes, encoding: str) -> Found:
    """Read lines of a class and then either a box's centre and sides, or a polygon, as shares of the image's sides."""
    polygons = []
    for row, line in enumerate(decode(name, data, encoding)[0].splitlines(), 1):
        values = [parse_number(part) for part in line.split()[1:]]
        numbers = [value for value in values if value is not None and -0.5 <= value <= 1.5]
        if line.strip() and (
            len(numbers) != len(values) or len(numbers) < 4 or (len(numbers) > 5 and len(numbers) % 2)
        ):
            raise InputError(f"{name}, row {row}: YOLO's format has a class, and then four numbers from 0 to 1.")
        if len(numbers) > 5:
            polygons.append(np.reshape(numbers, (-1, 2)))
        elif numbers:
            x, y, width, height = numbers[:4]  # a fifth is a detector's confidence
            polygons.append(_corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return {_without_ending(name): Outlines(polygons, FRACTIONS)} if polygons else {}


def _numbers(table: Table, rows: Sequence[tuple[int, list[str]]], columns: list[int]) -> dict[int, list[float]]:
    """Return the numbers of each row that has a box. A row may be blank, for an image with no object."""
    marks = table.decimal_marks({at: [cells[at] for _, cells in rows] for at in columns})
    if unclear := [table.title(at) for at in columns if isinstance(marks[at], InputError)]:
        raise InputError(f"{table.name}: {unclear[0]} has a mark that could group thousands. Save it without those.")
    found = {}
    for row, cells in rows:
        values = [table.number(row, at, cells[at], settled(marks[at])) for at in columns]
        known = [value for value in values if value is not None]
        if any(value is not None for value in values[:4]):
            if len(known) < len(values):
                raise table.error(row, f"{table.title(columns[values.index(None)])} is blank.")
            found[row] = known
    return found


def _number(text: Any) -> float:
    if (value := parse_number(str(text).strip())) is None:
        raise ValueError(f"{text!r} is not a number")
    return value


def _corners(left: float, top: float, right: float, bottom: float) -> Values:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def _without_ending(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))
