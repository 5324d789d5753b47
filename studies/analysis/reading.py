"""This module defines the options for reading a ratings file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.classes import label_key
from oracle.core.readers.numbers import MISSING, parse_number

LAYOUTS = ("long", "wide", "counts")
REPEATS = ("refuse", "first", "last", "keep")
MAX_CATEGORIES = 2_000
MAX_COUNT_CELLS = 200_000_000


@dataclass(frozen=True)
class Reading:
    """A reading holds the options for reading a ratings file. Each field is a command-line flag of the same name."""

    layout: str = ""
    categories: Sequence[str] = ()
    repeats: str = "refuse"
    item: str = ""
    rater: str = ""
    label: str = ""
    truth: str = ""  # a column of right answers; a label then becomes yes if it matches, and no if not
    metric: str = ""
    by: Sequence[str] = ()  # columns to split by, besides model and family
    no_header: bool = False
    header: bool = False  # the first row is a header, even if it looks like ratings
    raters_in_rows: bool = False
    raters_in_columns: bool = False
    columns: Sequence[str] = ()  # the columns that hold the answers
    missing: Sequence[str] = ()  # labels that stand for no answer
    encoding: str = ""
    decimal: str = ""
    scale: str = ""  # the ends of the scale that numeric labels were given on, as in "1:7"

    def __post_init__(self) -> None:
        require_choice("layout", self.layout or "long", LAYOUTS)
        require_choice("rule for repeats", self.repeats, REPEATS)
        if len(self.declared) < len(self.categories):
            raise InputError("--categories names one category twice.")
        if len(self.categories) > MAX_CATEGORIES:
            raise InputError(f"--categories names more than {MAX_CATEGORIES:,} categories, which is the limit.")
        if both := [code for code in self.missing if label_key(code) in self.declared]:
            raise InputError(f"{both[0]!r} is in both --categories and --missing.")
        if self.ends and (self.categories or self.truth):
            raise InputError(f"Give --scale or {'--truth' if self.truth else '--categories'}, not both.")
        if self.header and self.no_header:
            raise InputError("Give --header or --no-header, not both.")
        if self.raters_in_rows and (self.raters_in_columns or self.layout in ("long", "counts")):
            other = "--raters-in-columns" if self.raters_in_columns else f"--layout {self.layout}"
            raise InputError(f"Give --raters-in-rows or {other}, not both.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Build a reading from a command's or a form's options, ignoring blank ones and those of other things."""
        return cls(**{each.name: options[each.name] for each in fields(cls) if options.get(each.name)})

    @cached_property
    def ends(self) -> tuple[float, float] | None:
        if not self.scale:
            return None
        low, high, *rest = [*map(parse_number, re.split(r"\s*(?::|\.\.|to|(?<=\d)[-–])\s*", self.scale.strip())), None]
        if low is None or high is None or len(rest) != 1 or low >= high:
            raise InputError(f"--scale is the lowest and the highest rating, as in 1:7, and not {self.scale!r:.40}.")
        return low, high

    @cached_property
    def declared(self) -> frozenset[str]:
        return frozenset(map(label_key, self.categories))

    @cached_property
    def _missing_keys(self) -> frozenset[str]:
        return frozenset(map(label_key, self.missing))

    def is_missing(self, label: str) -> bool:
        key = label_key(label)
        return key in self._missing_keys or (label.lower() in MISSING and key not in self.declared)


def require_few_categories(name: str, categories: int, items: int) -> None:
    if categories > MAX_CATEGORIES:
        raise InputError(f"{name} has {categories:,} categories, and the limit is {MAX_CATEGORIES:,}.")
    if categories * items > MAX_COUNT_CELLS:
        raise InputError(f"{name}: items times categories may not pass {MAX_COUNT_CELLS:,}.")
