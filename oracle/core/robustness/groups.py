"""This module assigns images to groups other than their classes."""

from collections.abc import Sequence

from oracle.core.errors import InputError
from oracle.core.readers.labels import LabelBook
from oracle.core.robustness.features import NamedFile


def image_groups(file: NamedFile, column: str, names: Sequence[str]) -> list[str]:
    """Return each named image's group, read from a table with one row for each image file."""
    book = LabelBook()
    book.add_table(file[0].replace("\\", "/").rpartition("/")[2], file[1], [column or "group"])
    groups = book.for_files(names) if book.by_file else []
    if not any(groups):
        raise InputError(f"{file[0]} gives a group to none of the images, such as {names[0]}.")
    return [group or "(no group)" for group in groups]
