"""This module holds a table as columns of integer codes, so that a million rows take little time and memory."""

from array import array
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from operator import itemgetter

import numpy as np

from oracle.core.errors import InputError
from oracle.core.numeric import Codes, Flags, Values
from oracle.core.readers.numbers import DOUBTFUL, MISSING, parse_number
from oracle.core.readers.tables import Table, from_text_cell, settled
from studies.analysis.ratings import Factor

BATCH = 200  # rows read at a time: few enough to stay in the CPU's cache and give the garbage collector no work
YES, NO = ("yes", "true", "1", "1.0"), ("no", "false", "0", "0.0", "")


class _Numbering(dict[str, int]):
    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))


class RatingColumns:
    """This class holds the wanted columns of a table, and checks and parses each distinct text only once.

    An error still names the first row that has the text.
    """

    def __init__(self, table: Table, wanted: Sequence[int], decimal: str = "") -> None:
        self.table, self._decimal = table, decimal
        self._marks: dict[tuple[int, ...], dict[int, str | InputError]] = {}  # by the columns that were compared
        numberings = {at: _Numbering() for at in wanted}
        rows, codes = array("q"), {at: array("q") for at in numberings}
        while batch := list(islice(table.rows, BATCH)):
            numbers, cells = zip(*batch, strict=True)
            rows.extend(numbers)
            for at, numbering in numberings.items():
                codes[at].extend(map(numbering.__getitem__, map(itemgetter(at), cells)))
        self.rows: Codes = np.asarray(rows, dtype=np.intp)
        self._factors = {at: Factor(np.asarray(codes[at], dtype=np.intp), list(numberings[at])) for at in numberings}

    def keep(self, rows: Flags | Codes) -> None:
        self.rows, self._marks = self.rows[rows], {}
        self._factors = {at: factor.where(rows) for at, factor in self._factors.items()}

    def text(self, at: int, position: int) -> str:
        return self._factors[at].names[int(self._factors[at].codes[position])]

    def matching(self, at: int, test: Callable[[str], bool]) -> Flags:
        factor = self._factors[at]
        return np.array([test(text) for text in factor.names], dtype=bool)[factor.codes]

    def only_in(self, at: int, rows: Flags) -> list[str]:
        """Return the texts of a column that occur in these rows and in no other."""
        factor = self._factors[at]
        codes = np.setdiff1d(factor.codes[rows], factor.codes[~rows]) if rows.any() else ()
        return [factor.names[code] for code in codes if factor.names[code]]

    def refuse(self, faulty: Flags, cause: str | Callable[[int], str]) -> None:
        """Raise an InputError that names the first faulty row, if there is one."""
        if faulty.any():
            position = int(faulty.argmax())
            raise self.table.error(self.rows[position], cause if isinstance(cause, str) else cause(position))

    def refuse_cells(self, at: int, faulty: Flags, cause: str) -> None:
        self.refuse(faulty, lambda position: f"{self.table.header[at]} is {self.text(at, position)!r}{cause}")

    def flags(self, at: int) -> Flags:
        self.refuse_cells(at, self.matching(at, lambda text: text.lower() not in YES + NO), "; write yes or no.")
        return self.matching(at, lambda text: text.lower() in YES)

    def numbers(self, at: int, missing: Collection[str] = ()) -> Values:
        """Parse a column as numbers, with NaN for a missing value or a `missing` code. Other text is refused."""
        factor, mark = self._factors[at], self._decimal_mark(at)
        absent = self.matching(at, lambda text: text.lower() in MISSING or text in missing)
        values = np.array([parse_number(text, mark) for text in factor.names], dtype=float)[factor.codes]
        self.refuse_cells(at, np.isnan(values) & ~absent, ", which is not a number.")
        return np.where(absent, np.nan, values)

    def numbers_if_any(self, at: int, missing: Collection[str] = ()) -> Values | None:
        """Parse a column as numbers, or return None if it holds text, has no number at all, or is ambiguous."""
        if self._starts_with_text(at, missing):
            return None
        try:
            values = self.numbers(at, missing)
        except InputError:
            return None
        return None if np.isnan(values).all() else values

    def _starts_with_text(self, at: int, missing: Collection[str] = ()) -> bool:
        """Tell whether the first cell is text, which spares parsing a million names."""
        first = self._factors[at].names[:1]
        return any(parse_number(text) is None and text.lower() not in MISSING and text not in missing for text in first)

    def _decimal_mark(self, at: int) -> str:
        if not any(map(DOUBTFUL.fullmatch, self._factors[at].names)):
            return ""
        texts = {
            each: factor.names
            for each, factor in self._factors.items()
            if each == at or not self._starts_with_text(each)
        }
        if (compared := tuple(texts)) not in self._marks:
            self._marks[compared] = self.table.decimal_marks(texts, self._decimal)
        return settled(self._marks[compared][at])

    def factor(self, at: int, key: Callable[[str], str]) -> tuple[Factor, tuple[str, str] | None]:
        """Return a column as a factor, numbered in order of appearance, merging the texts that share a key.

        Also return the first two spellings that were merged, or None if there were none.
        """
        raw = self._factors[at]
        used, first = np.unique(raw.codes, return_index=True)
        numbering, joined = _Numbering(), None
        names: list[str] = []
        recoded = np.zeros(len(raw.names), dtype=np.intp)
        for code in used[np.argsort(first)].tolist():
            text = from_text_cell(raw.names[code])
            recoded[code] = number = numbering[key(text)]
            if number == len(names):
                names.append(text)
            elif names[number] != text:
                joined = joined or (names[number], text)
        return Factor(recoded[raw.codes], names), joined
