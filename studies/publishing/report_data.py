"""What a report is made from: a description, and tidy tables. It is always computed from the tables as written."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oracle.core.errors import InputError
from oracle.core.readers.tables import csv_lines, read_table
from studies.analysis.ratings_file import Reading, parse_ratings
from studies.analysis.report import Condition, Report, make_report

ANSWERS, CHECKS, COMPARED = "answers", "checks", "compared"
LINES_AT_A_TIME = 500


@dataclass(frozen=True)
class About:
    """All that a report needs besides its tables. An archive keeps it as JSON."""

    name: str
    simulated: bool
    metric: str = ""  # blank where there is no curve
    question: str = ""
    levels: dict[str, str] = field(default_factory=dict)  # what each threshold means
    ends: Sequence[str] = ("No", "Yes")
    categories: Sequence[str] = ()  # in order; empty where they have none
    layout: str = "long"
    by: Sequence[str] = ()
    compare: str = ""  # a column with two conditions
    conditions: Sequence[str] = ()  # the names of these answers and of those in the table `compared`
    explanation: dict[str, str] | None = None
    needed: int | None = None  # answers that the study asks for
    facts: dict[str, str] = field(default_factory=dict)
    methods: str = ""  # how the answers were collected
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class DataTable:
    columns: Mapping[str, str]  # each with its entry in the codebook
    rows: Callable[[], Iterable[Sequence[object]]]

    def csv(self) -> Iterator[bytes]:
        yield "".join(csv_lines([list(self.columns)])).encode()
        yield from batched(csv_lines([_cell(value) for value in row] for row in self.rows()))


@dataclass(frozen=True)
class ReportData:
    about: About
    tables: dict[str, DataTable]
    files: dict[str, str] = field(default_factory=dict)  # further texts for the archive

    @property
    def codebook(self) -> DataTable:
        rows = [(name, *entry) for name, table in self.tables.items() for entry in table.columns.items()]
        return DataTable(dict.fromkeys(("table", "column", "meaning"), ""), lambda: rows)

    def written(self) -> dict[str, bytes]:
        """The tables that a report rests on, as CSV."""
        return {name: b"".join(self.tables[name].csv()) for name in (ANSWERS, CHECKS, COMPARED) if name in self.tables}


def batched(lines: Iterable[str]) -> Iterator[bytes]:
    """A server sends each part by itself, and a line at a time is slow."""
    waiting: list[str] = []
    for line in lines:
        waiting.append(line)
        if len(waiting) == LINES_AT_A_TIME:
            yield "".join(waiting).encode()
            waiting.clear()
    yield "".join(waiting).encode()


def analyse(about: About, tables: Mapping[str, bytes]) -> Report:
    by = (*about.by, *filter(None, [about.compare]))
    reading = Reading(about.layout, about.categories, "keep", metric=about.metric, by=by)
    found = parse_ratings(f"{ANSWERS}.csv", tables[ANSWERS], reading, whole=True)
    conditions = []
    if about.conditions and found.ratings is not None:
        other = parse_ratings(f"{COMPARED}.csv", tables[COMPARED], reading).ratings
        if other is not None:
            # Two studies number their raters alike, and they are taken to be different people.
            other = replace(other, rater_names=[f"other {name}" for name in other.rater_names])
            conditions = [Condition(about.conditions[0], found.ratings), Condition(about.conditions[1], other)]
    elif about.compare and found.ratings is not None:
        factor = found.ratings.groups[about.compare]
        present = np.unique(factor.codes).tolist()
        if len(present) != 2:
            listed = ", ".join(repr(factor.names[at]) for at in present[:6])
            raise InputError(
                f"--compare needs a column with two values, and {about.compare} has {len(present)}: {listed}."
            )
        conditions = [Condition(factor.names[at], found.ratings.where(factor.codes == at)) for at in present]
    return make_report(
        found,
        metric=about.metric,
        levels=list(about.levels),
        ordered_scale=bool(about.categories),
        checks=_check_scores(tables[CHECKS]) if CHECKS in tables else None,
        conditions=conditions,
        judges_oracle=about.question not in ("accuracy", "which_altered"),
    )


def _check_scores(data: bytes) -> dict[str, tuple[int, int]]:
    table = read_table(f"{CHECKS}.csv", data, known=("rater", "passed"))
    rater, passed = table.require("rater"), table.require("passed")
    scores: dict[str, tuple[int, int]] = {}
    for _, cells in table.rows:
        if cells[passed]:
            so_far = scores.get(cells[rater], (0, 0))
            scores[cells[rater]] = so_far[0] + (cells[passed].lower() == "yes"), so_far[1] + 1
    return scores


def _cell(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value
