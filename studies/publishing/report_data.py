"""This module defines the description of a report on ratings, and computes the report from its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oracle.core.errors import InputError
from oracle.core.publishing.report_data import ReportData
from oracle.core.readers.tables import read_table
from studies.analysis.ratings import Ratings
from studies.analysis.ratings_file import RatingsFile, Reading, parse_ratings
from studies.analysis.report import CONDITION, Condition, Report, make_report

ANSWERS, CHECKS, COMPARED, DECISIONS = "answers", "checks", "compared", "decisions"


@dataclass(frozen=True)
class About:
    """This record holds all that a report needs besides its tables. An archive keeps it as JSON."""

    name: str
    simulated: bool
    metric: str = ""  # the column that scores are fitted against; blank where there is no curve
    question: str = ""
    levels: dict[str, str] = field(default_factory=dict)  # what each threshold means
    ends: Sequence[str] = ("No", "Yes")
    categories: Sequence[str] = ()  # the categories in order; empty where they have no order
    layout: str = "long"
    by: Sequence[str] = ()
    compare: str = ""  # a column with two conditions
    conditions: Sequence[str] = ()  # the names of the conditions in the tables `answers` and `compared`
    explanation: dict[str, str] | None = None
    needed: int | None = None  # the number of answers that the study asks for
    facts: dict[str, str] = field(default_factory=dict)
    methods: str = ""  # how the answers were collected
    warnings: Sequence[str] = ()
    runs: dict[str, dict[str, str]] = field(default_factory=dict)  # the provenance of each run that pairs came from
    analysis: str = "ratings"  # the kind of report, as `ANALYSES` names it
    assigned: Sequence[str] = ()  # the conditions to which a study's raters were assigned at random
    anchors: Sequence[str] = ()  # what the low and the high end of a scale were called


RatingsData = ReportData[About]


def read_answers(about: About, tables: Mapping[str, bytes], *more_groups: str) -> RatingsFile:
    by = (*about.by, *filter(None, [about.compare]), *more_groups)
    reading = Reading(about.layout, about.categories, "keep", metric=about.metric, by=by)
    return parse_ratings(f"{ANSWERS}.csv", tables[ANSWERS], reading, whole=True, own=True)


def counted_and_all(found: RatingsFile) -> tuple[Ratings, Ratings]:
    if found.ratings is None or found.everyone is None:
        raise InputError("This report needs single answers, and not a table of counts.")
    return found.ratings, found.everyone


def analyse(about: About, tables: Mapping[str, bytes]) -> Report:
    found = read_answers(about, tables)
    conditions = []
    if about.conditions and found.ratings is not None:
        reading = Reading(about.layout, about.categories, "keep", metric=about.metric)
        other = parse_ratings(f"{COMPARED}.csv", tables[COMPARED], reading, own=True).ratings
        if other is not None:
            # Two studies use the same pseudonyms, but their raters are taken to be different people.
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
    elif about.assigned and found.ratings is not None:
        factor = found.ratings.groups[CONDITION]
        names = np.array(factor.names, dtype=object)[factor.codes]
        conditions = [Condition(name, found.ratings.where(names == name)) for name in about.assigned if name in names]
    return make_report(
        found,
        metric=about.metric,
        levels=list(about.levels),
        ordered_scale=bool(about.categories),
        checks=check_scores(tables),
        conditions=conditions,
        judges_oracle=about.question not in ("accuracy", "which_altered"),
    )


def check_scores(tables: Mapping[str, bytes]) -> dict[str, tuple[int, int]]:
    """Return the checks that each rater passed and met."""
    if CHECKS not in tables:
        return {}
    table = read_table(f"{CHECKS}.csv", tables[CHECKS], known=("rater", "passed"))
    rater, passed = table.require("rater"), table.require("passed")
    scores: dict[str, tuple[int, int]] = {}
    for _, cells in table.rows:
        if cells[passed]:
            so_far = scores.get(cells[rater], (0, 0))
            scores[cells[rater]] = so_far[0] + (cells[passed].lower() == "yes"), so_far[1] + 1
    return scores
