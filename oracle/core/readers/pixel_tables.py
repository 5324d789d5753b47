"""This module reads tables with one image in each row, as MNIST is often shared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError
from oracle.core.readers.arrays import FEWEST_PIXEL_COLUMNS, LABEL_TITLES, Stack, is_image_shape, stack_of
from oracle.core.readers.column_kinds import counts_rows, is_id_title, is_index_title
from oracle.core.readers.file_matching import IMAGE_ENDING
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.numbers import MISSING, parse_number
from oracle.core.readers.tables import Table, column_key, read_table

NO_PIXELS = ("usage", "split", "file", "filename", "path")


def read_pixel_table(name: str, data: bytes, reading: ImageReading | None = None) -> Stack | None:
    """Return the table's images, or None if it has too few columns, or names image files as a table of labels does."""
    reading = reading or ImageReading()
    table = read_table(name, data, encoding=reading.encoding)
    if len(table.header) < FEWEST_PIXEL_COLUMNS:
        return None
    if headless := all(parse_number(title) is not None for title in table.header) and not counts_rows(table.header):
        table = read_table(name, data, encoding=reading.encoding, has_header=False)
    if not (rows := list(table.rows)):
        raise InputError("it has a header but no images")
    label = (
        table.column(reading.label_column) if reading.label_column else None if headless else table.find(*LABEL_TITLES)
    )
    aside = {
        at
        for at, title in enumerate(table.header)
        if is_index_title(title) or is_id_title(title) or column_key(title) in NO_PIXELS
    }
    columns = [at for at in range(len(table.header)) if at != label and at not in aside]
    is_named = IMAGE_ENDING.search(rows[0][1][0]) or column_key(table.header[0]) in ("id", "image", "imageid")
    if (
        is_named
        and label is None
        and (not is_image_shape((1, len(columns))) or "submission" in name.lower() or _is_one_hot(rows[0][1]))
    ):
        return None
    values = np.array([_numbers(table, number, cells, columns) for number, cells in rows])
    labels: Any = (
        None if label is None else ["" if cells[label].lower() in MISSING else cells[label] for _, cells in rows]
    )
    if label is None and not is_image_shape(values.shape) and columns:
        end = _label_end(values)
        label, labels, values = columns[end], values[:, end], np.delete(values, end, axis=1)
    stack = stack_of(values, labels, reading=reading)
    stack.as_read.encoding = table.as_read.encoding
    stack.as_read.columns_left_out = {table.title(at): "an index, an id or a name" for at in sorted(aside - {label})}
    stack.as_read.labels_from += [] if label is None else [f"column {label + 1 if headless else table.header[label]}"]
    return stack


def _is_one_hot(cells: list[str]) -> bool:
    return sum(parse_number(cell) or 0 for cell in cells[1:]) == 1


def _label_end(values: NDArray[np.float32]) -> int:
    """Return 0 if the untitled label column is the first, or -1 if it is the last.

    The other of the two is a corner pixel, which is nearly always blank, or else far higher than a class number.
    """
    first, last = (len(np.unique(values[:, end])) for end in (0, -1))
    if first == last == 1:
        return 0 if values[0, 0] >= values[0, -1] else -1
    if min(first, last) == 1:
        return 0 if first > last else -1
    is_blank = [(values[:, end] == 0).mean() > 0.7 for end in (0, -1)]
    if sum(is_blank) == 1:
        return -is_blank.index(False)
    tops = values[:, 0].max(), values[:, -1].max()
    if not any(is_blank) and min(tops) < max(tops) / 2 and max(tops) > 100:
        return 0 if tops[0] < tops[1] else -1
    raise InputError("it is unclear whether the first or the last column is the label; number it with --label-column")


def _numbers(table: Table, row: int, cells: list[str], columns: list[int]) -> NDArray[np.float32]:
    try:
        return np.array([cells[at] for at in columns], dtype=np.float32)
    except ValueError:
        values = [table.number(row, at, cells[at]) for at in columns]
    if None in values:
        raise table.error(row, "a pixel is missing.")
    return np.array(values, dtype=np.float32)
