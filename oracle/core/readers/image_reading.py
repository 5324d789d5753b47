"""This module defines the options for reading a set of images."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from oracle.core.errors import InputError, require_choice
from oracle.core.imaging.depth import PixelRange, parse_range

PIXEL_ORDERS = {"planes": "all red values, then all green, then all blue", "interleaved": "red, green, blue in turn"}


@dataclass(frozen=True)
class ImageReading:
    """Each field is a command-line flag of the same name. A blank one leaves the choice to the reader."""

    labels_from: str = ""  # `folders`, `tables`, `none`, or the name of one table
    label_column: str = ""  # a table's column, or an npz file's array
    class_level: str = ""  # which of several nested folders names the class, counting from 1, or `all`
    pixel_order: str = ""
    pixel_range: str = ""
    encoding: str = ""

    def __post_init__(self) -> None:
        require_choice("pixel order", self.pixel_order or "planes", PIXEL_ORDERS)
        parse_range(self.pixel_range)
        if self.class_level not in ("", "all", *map(str, range(1, 100))):
            raise InputError(f"--class-level takes a number from 1, or the word all. {self.class_level!r} is neither.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{each.name: options[each.name] for each in fields(cls) if options.get(each.name)})

    @property
    def black_and_white(self) -> PixelRange | None:
        return parse_range(self.pixel_range)
