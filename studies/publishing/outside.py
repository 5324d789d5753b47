"""This module turns ratings that were collected elsewhere into tidy, pseudonymous report data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.core.errors import InputError
from oracle.core.explanation import Explanation, choose_explanation
from oracle.core.numeric import Values
from oracle.core.publishing.report_data import DataTable
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.tables import column_key
from studies.analysis.labels import category_scores
from studies.analysis.ratings import Ratings
from studies.analysis.ratings_file import MASK_COLUMNS, RatingsFile, Reading
from studies.design.questions import QUESTIONS
from studies.publishing.report_data import ANSWERS, About, RatingsData

PLAIN_LEVELS = {"different": "Mostly No", "neutral": "Undecided", "same": "Mostly Yes"}
ACCURACY_LEVELS = {"different": "12.5% right", "neutral": "50% right", "noticed": "75% right", "same": "87.5% right"}
OWN_COLUMNS = {
    "item": "The item's name in the file",
    "rater": "A pseudonym",
    "label": "The rating",
    "counted": "Whether it is in the report's figures",
    "simulated": "Whether a program gave it",
}
RESERVED = {*OWN_COLUMNS, "excluded", "question", *MASK_COLUMNS} - {"layers"}
ANALYSED = ("swapped", "weight", "response_ms")


def explanation_for(found: RatingsFile, given: dict[str, str | None]) -> dict[str, str] | None:
    """Return how the masks were made, from the file's columns and what the user gives, or None if unknown.

    The user's values may not contradict the file's.
    """
    stated = {name: value for name, value in given.items() if value}
    for name, value in stated.items():
        if found.masks.get(name, value) != value:
            raise InputError(f"The file says that its {name} is {found.masks[name]}, not {value}.")
    known: dict[str, Any] = found.masks | stated
    return choose_explanation(**known)[0].as_json() if stated or "recipe" in found.masks else None


def describe(
    name: str, found: RatingsFile, reading: Reading, *, compare: str = "", explanation: dict[str, str] | None = None
) -> About:
    if reading.metric and not reading.scale:
        category_scores(found.categories, ordered=bool(reading.categories))  # refuses labels that have no score
    if found.ratings is None and (compare or reading.by):
        raise InputError("A table of counts cannot be split or compared by a column.")
    question = "accuracy" if reading.truth else found.question
    about = About(
        name=name,
        simulated=found.simulated,
        question=question,
        ends=("Wrong", "Right") if question in ("accuracy", "which_altered") else ("No", "Yes"),
        categories=found.categories if reading.categories or reading.truth or reading.scale else (),
        layout="counts" if found.ratings is None else "long",
        by=[_exported(title) for title in reading.by if title != compare],
        compare=_exported(compare),
        explanation=explanation,
        facts={"Masks": str(Explanation(**explanation))} if explanation else {},
        warnings=found.warnings,
    )
    if ends := reading.ends:
        about = replace(about, analysis="scale", ends=(f"{ends[0]:.15g}", f"{ends[1]:.15g}"))
    return against(about, _exported(reading.metric))


def against(about: About, metric: str) -> About:
    """Return `about` with the metric to fit against, and the names of the thresholds.

    If the file does not say what was asked and the metric is IoU, the answers are taken to compare decisions.
    """
    question = QUESTIONS.get(about.question or ("same_decision" if metric == "iou" else ""))
    question = QUESTIONS["rate_pair"] if about.analysis == "scale" else question
    levels = question.levels if question else ACCURACY_LEVELS if about.question == "accuracy" else PLAIN_LEVELS
    return replace(about, metric=metric, levels=levels)


def metrics_in(about: About, found: RatingsFile) -> list[str]:
    """Return the numeric columns that could serve as the metric. There are none if the labels have no scores."""
    try:
        category_scores(found.categories, ordered=bool(about.categories))
    except InputError:
        return []
    numbers = _kept_numbers(about, found.everyone) if found.everyone is not None else {}
    return [_exported(name) for name in numbers if name not in ("swapped", "weight")]


def as_report_data(about: About, found: RatingsFile) -> RatingsData:
    everyone, counted = found.everyone, found.ratings
    if everyone is None or counted is None:
        columns = {"item": "The row's number"} | dict.fromkeys(found.categories, "Ratings in this category")

        def count_rows() -> Iterator[Sequence[object]]:
            return ([row, *counts.tolist()] for row, counts in enumerate(found.counts, 1))

        return RatingsData(about, {ANSWERS: DataTable(columns, count_rows)})
    extras: dict[str, Sequence[object]] = {}
    taken = set()
    names = list(pseudonyms(everyone, simulated=found.simulated))
    named = []
    for title, factor in everyone.groups.items():
        # Splitting by rater must not give their names away.
        is_rater = factor.names == everyone.rater_names and np.array_equal(factor.codes, everyone.raters)
        named.append((title, np.array(names if is_rater else factor.names, dtype=object)[factor.codes]))
    metric = [(about.metric, everyone.metric)] if everyone.metric is not None else []
    for title, values in (*metric, *named, *_kept_numbers(about, everyone).items()):
        if column_key(title := _exported(title)) not in taken:
            taken.add(column_key(title))
            extras[title] = [None if value != value else value for value in values.tolist()]
    counts = np.ones(len(everyone), dtype=bool) if found.counted is None else found.counted

    def long_rows() -> Iterator[Sequence[object]]:
        own = everyone.items.tolist(), everyone.raters.tolist(), everyone.labels.tolist(), counts.tolist()
        for item, rater, label, is_counted, *more in zip(*own, *extras.values(), strict=True):
            yield everyone.item_names[item], names[rater], found.categories[label], is_counted, found.simulated, *more

    return RatingsData(about, {ANSWERS: DataTable(OWN_COLUMNS | dict.fromkeys(extras, "As in the file"), long_rows)})


def pseudonyms(ratings: Ratings, *, simulated: bool) -> dict[str, str]:
    """Map each pseudonym to the name that it stands for, in the raters' order. Our own pseudonyms are kept."""
    names = ratings.rater_names
    if all(re.fullmatch(r"(R|SIM)\d{3,}", name) for name in names):
        return dict(zip(names, names, strict=True))
    return {f"{'SIM' if simulated else 'R'}{number:03}": name for number, name in enumerate(names, 1)}


def without_names(found: RatingsFile) -> AsRead:
    """Return how the file was read, with pseudonyms in place of the raters' names."""
    if found.everyone is None:
        return found.as_read
    alias = {name: pseudonym for pseudonym, name in pseudonyms(found.everyone, simulated=found.simulated).items()}
    header, *rows = found.as_read.first_rows
    shown = [alias[found.everyone.rater_names[at]] for at in (found.ratings or found.everyone).raters[: len(rows)]]
    used = found.as_read.columns_used
    return replace(
        found.as_read,
        columns_used=used | ({"raters": list(alias.values())} if "raters" in used else {}),
        first_rows=[header, *([item, name, *rest] for name, (item, _, *rest) in zip(shown, rows, strict=True))],
    )


def rater_key(found: RatingsFile) -> DataTable:
    key = pseudonyms(found.everyone, simulated=found.simulated) if found.everyone is not None else {}
    return DataTable({"rater": "The pseudonym", "name": "The name in the file"}, key.items)


def _kept_numbers(about: About, ratings: Ratings) -> dict[str, Values]:
    return {
        title: values
        for title, values in ratings.numbers.items()
        if _exported(title) in (about.metric, *ANALYSED) or not _describes_raters(values, ratings)
    }


def _describes_raters(values: Values, ratings: Ratings) -> bool:
    """Tell whether a column is constant for each rater but differs between raters.

    Such a column, a student number or an age for example, could undo the pseudonyms.
    """
    known = ~np.isnan(values)
    own = np.full(len(ratings.rater_names), np.nan)
    own[ratings.raters[known]] = values[known]
    return np.array_equal(own[ratings.raters[known]], values[known]) and len(np.unique(values[known])) > 1


def _exported(title: str) -> str:
    name = "_".join(re.sub(r"(?i)^input\.", "", title).casefold().split())
    return f"{name}_value" if column_key(name) in RESERVED else name
