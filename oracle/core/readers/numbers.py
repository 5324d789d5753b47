"""This module parses numbers as people write them. A column decides whether its `1,250` is a thousand or a fraction."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
DECIMALS = {"point": ".", "comma": ","}
EITHER = "either"  # each mark is a decimal mark wherever it could be, as in the tables that version 1 stored
# This matches a thousands separator only where it cannot be a decimal mark: 1,250.5 and 1 250, but not 1,250.
GROUPED = re.compile(r"[-+]?\d{1,3}([,. '\u00a0\u202f])\d{3}(?:(?:\1\d{3})*(?!\1)[.,]\d+|(?:\1\d{3})+|(?<![.,]\d{3}))")
DOUBTFUL = re.compile(r"'?[-+\u2212]?[1-9]\d{0,2}([.,])\d{3} ?%?")
PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c\u2019", "--.,'")
LAKHS = re.compile(r"[-+]?\d{1,2}(,\d\d)+,\d{3}(\.\d+)?")  # as in India: 1,50,000


def parse_number(text: str, decimal: str = "") -> float | None:
    """Parse a finite number, or return None. A decimal comma, a Unicode minus and a percent sign are accepted.

    `decimal` is the column's decimal mark. Without it, the mark in `1,250` or `1.250` is taken to be one.
    """
    plain = (text if text.isascii() else text.translate(PLAIN_SIGNS)).removeprefix("'")
    if grouped := GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    elif decimal and (doubtful := DOUBTFUL.fullmatch(plain)) and doubtful[1] != decimal:
        plain = plain.replace(doubtful[1], "")
    elif "," in plain and LAKHS.fullmatch(plain):
        plain = plain.replace(",", "")
    plain = plain.replace(",", ".")
    try:
        value = float(plain.removesuffix("%"))
    except ValueError:
        return None
    if not math.isfinite(value) or "_" in plain:
        return None
    return value / 100 if plain.endswith("%") else value


@dataclass(frozen=True)
class NumberFormat:
    """A number format is what a column's cells show about its decimal mark."""

    marks: frozenset[str]  # the decimal marks that its unambiguous cells prove
    doubtful: dict[str, str]  # for each mark, the first cell in which it could also group thousands
    is_uneven: bool = False  # it has both 12.000 and 900, which a writer of three decimals would not give
    has_text: bool = False

    @classmethod
    def of(cls, texts: Iterable[str]) -> "NumberFormat":
        marks: set[str] = set()
        doubtful: dict[str, str] = {}
        has_whole = has_padded = has_text = False
        for text in texts:
            if "," not in text and "." not in text:
                has_whole |= text.isdecimal() and text != "0"
                has_text = has_text or (text.lower() not in MISSING and parse_number(text) is None)
                continue
            if found := DOUBTFUL.fullmatch(text):
                doubtful.setdefault(found[1], text)
                has_padded |= text.endswith("0")
                continue
            last = text[max(text.rfind(","), text.rfind("."))]
            mark = last if text.count(last) == 1 else ",.".replace(last, "")
            if mark not in marks and parse_number(text) is not None:
                marks.add(mark)
        return cls(frozenset(marks), doubtful, has_whole and has_padded, has_text)

    def decimal(self, stated: str, in_table: frozenset[str]) -> str | None:
        """Return the column's decimal mark: blank if it makes no difference, and None if it cannot be told.

        The column's own cells decide first, then the mark that the user `stated`, then the table's other columns.
        """
        if not self.doubtful or (stated == EITHER and len(self.marks) != 1):
            return ""
        for marks in (self.marks, {DECIMALS[stated]} if stated in DECIMALS else set()):
            if len(marks) == 1:
                return next(iter(marks))
        if self.marks:
            return None
        if "," in self.doubtful:
            return next(iter(in_table)) if len(in_table) == 1 else None
        return None if in_table == {","} or (self.is_uneven and not in_table) else "."
