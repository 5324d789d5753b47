"""This module assigns images to groups other than their classes."""

from collections.abc import Sequence

from oracle.core.errors import InputError
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.labels import LabelBook
from oracle.core.robustness.features import NamedFile


def image_groups(
    file: NamedFile, column: str, names: Sequence[str], encoding: str = "", as_read: AsRead | None = None
) -> list[str]:
    """Return each named image's group, read from a table with one row for each image file."""
    name = file[0].replace("\\", "/").rpartition("/")[2]
    book = LabelBook(reading=ImageReading(labels_from=name, encoding=encoding), as_read=as_read or AsRead())
    book.add_table(name, file[1], [column or "group"])
    groups = book.for_files(names) if book.by_file else []
    if not any(groups):
        raise InputError(f"{file[0]} gives a group to none of the images, such as {names[0]}.")
    book.as_read.unmatched_images = groups.count("")
    return [group or "(no group)" for group in groups]
