"""Reading ratings that were collected elsewhere: long, wide and count tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from oracle.core.errors import InputError
from oracle.core.tables import MISSING, Table, column_key, from_text_cell, open_table, parse_number
from studies.analysis.ratings import Counts, Ratings

ITEM_TITLES = ("item", "item_id", "task", "task_id", "pair", "subject")
RATER_TITLES = ("rater", "rater_id", "worker", "worker_id", "annotator", "performer", "participant")
LABEL_TITLES = ("label", "answer", "rating", "response")
REMARK_TITLES = ("remark", "note", "comment")
LAYOUTS = ("long", "wide", "counts")
REPEATS = ("refuse", "first", "last", "keep")
MAX_CATEGORIES = 2_000
MAX_COUNT_CELLS = 200_000_000

Rating = tuple[int, str, str, str, float | None]  # row, item, rater, label, metric


@dataclass(frozen=True)
class RatingsFile:
    counts: Counts
    categories: Sequence[str]
    ratings: Ratings | None  # a table of counts does not say who answered what
    warnings: list[str]
    simulated: bool


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """What makes two spellings one label: `Not sure` and `not_sure`, or `1` and `1.0`."""
    number = parse_number(label)
    return repr(number + 0.0) if number is not None else re.sub(r"[\s_]+", " ", from_text_cell(label).casefold())


def read_ratings(
    path: Path,
    *,
    layout: str | None = None,
    categories: Sequence[str] = (),
    repeats: str = "refuse",
    metric: str | None = None,
) -> RatingsFile:
    table = open_table(path, known=(*ITEM_TITLES, *RATER_TITLES, *LABEL_TITLES))
    reader = _Reader(table, categories)
    if layout == "counts":
        return reader.counts()
    if layout == "long" or metric or (layout is None and _looks_long(table)):
        return reader.gather(reader.long_rows(metric), repeats)
    return reader.gather(reader.wide_rows(certain=layout == "wide"), repeats)


def _looks_long(table: Table) -> bool:
    return table.find(*RATER_TITLES) is not None or table.find(*LABEL_TITLES) is not None


@dataclass
class _Reader:
    table: Table
    declared: Sequence[str]
    warnings: list[str] = field(default_factory=list)
    simulated: set[bool] = field(default_factory=set)

    def long_rows(self, metric: str | None) -> Iterator[Rating]:
        table = self.table
        item, rater, label = (table.require(*titles) for titles in (ITEM_TITLES, RATER_TITLES, LABEL_TITLES))
        measured = table.require(metric) if metric else None
        counted, simulated = table.find("counted"), table.find("simulated")
        uncounted = unmeasured = 0
        for row, cells in table.rows:
            if counted is not None and not self._flag(row, counted, cells):
                uncounted += 1
                continue
            if simulated is not None:
                self.simulated.add(self._flag(row, simulated, cells))
                if len(self.simulated) > 1:
                    raise table.error(row, "simulated answers and people's answers may not be mixed.")
            value = None if measured is None else table.number(row, measured, cells[measured])
            if measured is not None and value is None:
                unmeasured += 1
                continue
            if cells[label] and not (cells[item] and cells[rater]):
                raise table.error(row, f"the {table.header[rater if cells[item] else item]} is blank.")
            yield row, cells[item], cells[rater], cells[label], value
        self._warn(uncounted, "marked as not counted")
        self._warn(unmeasured, f"with no {metric}")

    def wide_rows(self, *, certain: bool) -> Iterator[Rating]:
        """One row an item and one column a rater."""
        rows = list(self.table.rows)
        item, columns = self._split_columns()
        # An odd column may be a rater who always dissents, and dropping it would flatter the others.
        used = {at: {label_key(cells[at]) for _, cells in rows if cells[at].lower() not in MISSING} for at in columns}
        users = Counter(chain(*used.values()))
        self.warnings += [
            f"The column {self.table.header[at]!r} shares no label with another. It was read as a rater."
            for at in columns
            if used[at] and all(users[key] == 1 for key in used[at])
        ]
        numeric = all(not cells[at] or parse_number(cells[at]) is not None for _, cells in rows for at in columns)
        if rows and numeric and not certain:
            raise self.table.error(
                rows[0][0],
                "these numbers could be ratings, one column for each rater, or counts, one column for each "
                "category. Say which with --layout wide or --layout counts.",
            )
        for row, cells in rows:
            name = cells[item] if item is not None and cells[item] else f"row {row}"
            yield from ((row, name, f"column {at + 1}", cells[at], None) for at in columns)

    def counts(self) -> RatingsFile:
        table = self.table
        item, columns = self._split_columns()
        categories = list(self.declared) or [table.header[at] for at in columns]
        keys = [label_key(category) for category in categories]
        for at in columns:
            if label_key(table.header[at]) not in keys:
                raise InputError(f"{table.name} has a column {table.header[at]!r}, which is not in --categories.")
        rows = []
        for row, cells in table.rows:
            if item is not None and cells[item].casefold() in ("total", "totals", "sum"):
                self._warn(1, "holding totals")
                continue
            counts = [0] * len(categories)
            for at in columns:
                count = table.number(row, at, cells[at]) or 0
                if not 0 <= count < 2**31 or count != int(count) or re.fullmatch(r"[1-9]\d*[.,]\d{3}", cells[at]):
                    raise table.error(row, f"{table.header[at]} is {cells[at]!r}, which is not a plain count.")
                counts[keys.index(label_key(table.header[at]))] += int(count)
            rows.append(counts)
        if not any(map(any, rows)):
            raise InputError(f"{table.name} holds no ratings.")
        return RatingsFile(np.array(rows, dtype=np.int64), categories, None, self.warnings, simulated=False)

    def gather(self, rows: Iterator[Rating], repeats: str) -> RatingsFile:
        categories = list(self.declared)
        codes = {label_key(category): code for code, category in enumerate(categories)}
        items, raters = _Names(), _Names()
        kept: list[tuple[int, int, int, float | None, int]] = []
        positions: dict[tuple[int, int], int] = {}
        blank = doubled = 0
        for row, item, rater, label, value in rows:
            code = codes.get(label_key(label))
            if code is None:
                if label.lower() in MISSING:
                    blank += 1
                    continue
                self._require_room_for(row, label, categories)
                code = codes[label_key(label)] = len(categories)
                categories.append(label)
            rating = items.number(item), raters.number(rater), code, value, row
            earlier = positions.setdefault(rating[:2], len(kept))
            if earlier == len(kept) or repeats == "keep":
                kept.append(rating)
                continue
            doubled += 1
            if repeats == "last":
                kept[earlier] = rating
            elif repeats == "refuse" and kept[earlier][2] != code:
                raise self.table.error(
                    row,
                    f"rater {rater} gives item {item} the label {label!r}, but gave it "
                    f"{categories[kept[earlier][2]]!r} in row {kept[earlier][4]}. "
                    "Settle it with --repeats first, --repeats last or --repeats keep.",
                )
        if not kept:
            raise InputError(f"{self.table.name} holds no ratings.")
        self._warn(blank, "with no label")
        self._warn(doubled, "that repeat a rater and an item")
        self.warnings += items.merged() + raters.merged()
        if len(categories) * len(items.codes) > MAX_COUNT_CELLS:
            raise InputError(f"{self.table.name}: items times categories may not pass {MAX_COUNT_CELLS:,}.")
        by_item, by_rater, labels, values, _ = zip(*kept, strict=True)
        metric = None if values[0] is None else np.array(values, dtype=float)
        ratings = Ratings(np.array(by_item), np.array(by_rater), np.array(labels), categories, metric)
        return RatingsFile(ratings.counts(), categories, ratings, self.warnings, self.simulated == {True})

    def _split_columns(self) -> tuple[int | None, list[int]]:
        """The column that names items, if any, and the rest."""
        header = self.table.header
        item = self.table.find(*ITEM_TITLES, "id", "unit", "image", "file")
        if item is None:
            item = 0 if not header[0] else None
        if item is None:
            self.warnings.append("No column is called 'item', so every column was read as answers.")
        remarks = [title for title in header if column_key(title).removesuffix("s") in REMARK_TITLES]
        self.warnings += [f"Left out the column {title!r}." for title in remarks]
        return item, [at for at, title in enumerate(header) if at != item and title and title not in remarks]

    def _require_room_for(self, row: int, label: str, categories: list[str]) -> None:
        if self.declared:
            raise self.table.error(row, f"the label {label!r} is not in --categories ({', '.join(self.declared)}).")
        if len(categories) == MAX_CATEGORIES:
            raise self.table.error(row, f"there are more than {MAX_CATEGORIES:,} labels. Is this the label column?")

    def _flag(self, row: int, column: int, cells: list[str]) -> bool:
        text = cells[column].lower()
        if text not in ("yes", "true", "1", "no", "false", "0"):
            raise self.table.error(row, f"{self.table.header[column]} is {cells[column]!r}; write yes or no.")
        return text in ("yes", "true", "1")

    def _warn(self, count: int, what: str) -> None:
        if count:
            self.warnings.append(f"Left out {count:,} {'entry' if count == 1 else 'entries'} {what}.")


@dataclass
class _Names:
    """Numbers names without regard to letter case, and remembers where that joined two spellings."""

    codes: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, int] = field(default_factory=dict)

    def number(self, name: str) -> int:
        code = self.spellings.get(name)
        if code is None:
            code = self.spellings[name] = self.codes.setdefault(" ".join(name.casefold().split()), len(self.codes))
        return code

    def merged(self) -> list[str]:
        first: dict[int, str] = {}
        for name, code in self.spellings.items():
            if first.setdefault(code, name) != name:
                return [f"Names that differ only in case or spacing were read as one: {first[code]!r} and {name!r}."]
        return []
