"""This module holds a wide table by its columns, and tells the columns of answers from the others."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from oracle.core.errors import InputError
from oracle.core.readers.as_read import listed
from oracle.core.readers.classes import label_key
from oracle.core.readers.column_kinds import are_moments, counts_rows, words_in
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import Table
from studies.analysis.labels import WORD_SCORES
from studies.analysis.layouts.missing_codes import likely_codes
from studies.analysis.layouts.titles import (
    ABOUT_THE_RATER,
    DOUBTFUL_WORDS,
    PLAIN_STEMS,
    families_of,
    family_of,
    kind_of_title,
)
from studies.analysis.reading import Reading


@dataclass(frozen=True)
class Grid:
    """A grid is a table in which both a row and a column stand for an item or a rater."""

    table: Table
    reading: Reading
    rows: list[int]  # each row's number in the file
    columns: list[tuple[str, ...]]
    questions: list[str]  # what each column asked: its title, unless the file says more

    @cached_property
    def keys(self) -> dict[str, str]:
        """Return the key of each text in the table that is not missing."""
        texts = {text for column in self.columns for text in set(column) if not self.reading.is_missing(text)}
        return {text: label_key(text) for text in texts}

    @cached_property
    def labels(self) -> list[Counter[str]]:
        return [Counter(filter(None, map(self.keys.get, column))) for column in self.columns]

    def set_aside(self, at: int) -> str:
        """Return why a column is plainly not answers, or else a blank."""
        cells = self.columns[at]
        if not any(cells):
            return "empty"
        if not self.reading.no_header and (kind := kind_of_title(self.table.header[at])):
            return kind
        if are_moments(cells):
            return "a date or time"
        return "an index" if not self.table.header[at] and (at == 0 or counts_rows(cells)) else ""

    def names_rows(self, at: int, answers: list[int]) -> bool:
        """Tell whether a column has a different value in each row, and mostly values that the answers do not have."""
        own, others = self.labels[at], {key for each in answers if each != at for key in self.labels[each]}
        if len(own) < len(self.rows) or family_of(self.table.header[at]) == "rater":
            return False
        if counts_rows(self.columns[at]):
            return not own.keys() <= others
        if self.is_on_scale(at):
            return False
        is_measure = any(not text.isdecimal() and parse_number(text) is not None for text in self.columns[at])
        return not is_measure and 2 * len(own.keys() & others) < len(own)

    def is_on_scale(self, at: int) -> bool:
        """Tell whether a scale was given, and most of a column's values are numbers on it."""
        if not (ends := self.reading.ends):
            return False
        values = {parse_number(key): count for key, count in self.labels[at].items()}
        inside = sum(count for value, count in values.items() if value is not None and ends[0] <= value <= ends[1])
        return 2 * inside > self.labels[at].total()

    def require_alike(self, answers: list[int], *, are_items: bool) -> None:
        """Refuse answer columns of which some do not belong with the rest. Dropping them could flatter the raters."""
        families = dict(zip(answers, families_of([self.questions[at] for at in answers]), strict=True))
        usual, count = Counter(families.values()).most_common(1)[0]
        usual = usual if count > 1 and 2 * count > len(answers) else ""
        odd = self._odd_values(answers)
        # On a slider, two columns seldom share a value, so a series of titles has to vouch for them.
        odd = {at for at in odd if not (usual and families[at] == usual and self.is_on_scale(at))}
        if are_items and usual.removeprefix("#") not in PLAIN_STEMS:  # each item may well have labels of its own
            odd = {at for at in odd if families[at] != usual}
        strays = {at for at in answers if (usual and families[at] != usual) or not self.table.header[at]}
        strays |= self._doubtful_titles(answers, are_items=are_items)
        if not odd | strays:
            return
        first = min(odd or strays)
        rest = [self.table.header[at] for at in answers if at not in odd | strays] if odd else []
        examples = listed(list(dict.fromkeys(filter(None, self.columns[first]))), 3)
        such_as = f", such as {listed(rest, 8)}" if rest else ""
        long = " If each row is one rating, name --item, --rater and --label." if not are_items else ""
        raise InputError(
            f"{self.table.name}: {self.table.title(first)} ({examples}) does not look like the other columns of "
            f"answers. Name those that hold answers with --columns{such_as}.{long}"
        )

    def _doubtful_titles(self, answers: list[int], *, are_items: bool) -> set[int]:
        doubtful = ABOUT_THE_RATER if are_items else DOUBTFUL_WORDS
        words = {at: set(filter(doubtful.fullmatch, words_in(self.questions[at]))) for at in answers}
        everywhere = set.intersection(*words.values())
        return {at for at in answers if words[at] - everywhere}

    def check_set_aside(self, aside: list[int], answers: list[int]) -> None:
        """Warn of a column that was left out by its title but holds labels. Refuse one that may be initials."""
        used = {key for at in answers for key in self.labels[at]}
        for at in aside:
            title = self.table.header[at]
            if (
                not title
                or not self.labels[at]
                or not self.labels[at].keys() <= used
                or counts_rows(self.columns[at], 2)
            ):
                continue
            cause = (
                f"{title} holds the same labels as the columns of answers, but its title suggests {self.set_aside(at)}."
            )
            if len(title) <= 3 and title.lower() != "iou":
                raise InputError(f"{self.table.name}: {cause} Name those that hold answers with --columns.")
            self.table.as_read.warnings.append(f"{cause} It was left out. To keep it, name it in --columns.")

    def require_plain_ends(self, names: int | None, answers: list[int], *, are_items: bool) -> None:
        """Refuse a second header or a footer: a row at either end whose cells are no other row's labels."""
        uses = sum((self.labels[at] for at in answers), Counter[str]())
        if self.reading.categories or len(self.rows) < 4 or 3 * len(uses) > uses.total():
            return
        for line in (0, 1, -2, -1):
            own = Counter(filter(None, (self.keys.get(self.columns[at][line]) for at in answers)))
            is_unnamed = names is not None and not self.columns[names][line]
            is_new = 2 * sum(count for key, count in own.items() if uses[key] == count) > own.total() > 1
            unseen = [uses[key] == count for key, count in own.items()]
            if (is_unnamed and any(unseen)) or (is_new and (are_items or (len(own) > 1 and all(unseen)))):
                cells = listed(list(dict.fromkeys(self.columns[at][line] for at in answers)), 3)
                raise self.table.error(
                    self.rows[line],
                    f"it holds {cells}, unlike the other rows. If it is a second header or a summary, delete it. If "
                    "these are ratings, list all the labels in --categories.",
                )

    def _odd_values(self, answers: list[int]) -> set[int]:
        codes = set(map(label_key, likely_codes({text for at in answers for text in set(self.columns[at]) if text})))
        given = {at: {key: n for key, n in self.labels[at].items() if key not in codes} for at in answers}
        given = {at: labels for at, labels in given.items() if labels}
        users = Counter(key for labels in given.values() for key in labels)
        if len(given) < 2 or users.keys() <= self.reading.declared or _is_one_scale(set(users)):
            return set()
        odd = {
            at
            for at, labels in given.items()
            if 2 * sum(n for key, n in labels.items() if users[key] > 1 or key in self.reading.declared)
            < sum(labels.values())
            or counts_rows(self.columns[at], 6)
        }
        fractional = {at for at, labels in given.items() if any((parse_number(key) or 0) % 1 for key in labels)}
        odd |= fractional if len(fractional) == 1 and 2 * len(given[min(fractional)]) > len(self.rows) else set()
        groups: list[tuple[set[str], list[int]]] = []  # columns that are linked by shared labels
        for at in sorted(given.keys() - odd):
            linked = [group for group in groups if not group[0].isdisjoint(given[at])]
            groups = [group for group in groups if group not in linked]
            groups.append(
                (set(given[at]).union(*(keys for keys, _ in linked)), [at, *(c for _, g in linked for c in g)])
            )
        groups.sort(key=lambda group: len(group[1]))
        return odd.union(*(columns for _, columns in groups[:-1]))

    def agreement(self, answers: list[int], *, within_rows: bool) -> float:
        """Return the share of pairs of answers that agree, within a row or within a column. It is 0 with no pairs."""
        rows = zip(*(self.columns[at] for at in answers), strict=True)
        lines = (
            [Counter(filter(None, map(self.keys.get, row))) for row in rows]
            if within_rows
            else [self.labels[at] for at in answers]
        )
        pairs = sum(line.total() * (line.total() - 1) for line in lines)
        return sum(n * (n - 1) for line in lines for n in line.values()) / max(1, pairs)


def _is_one_scale(keys: set[str]) -> bool:
    """Tell whether the labels are yes, no and not sure, each in one spelling."""
    return keys <= WORD_SCORES.keys() and len({WORD_SCORES[key] for key in keys}) == len(keys)
