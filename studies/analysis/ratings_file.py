"""This module reads files of ratings, our own or collected elsewhere, for every command and every upload."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from oracle.core.errors import InputError
from oracle.core.explanation import METHODS, OWN_METHOD, RECIPES, REFERENCES
from oracle.core.numeric import Codes, Flags, Values
from oracle.core.readers.as_read import PREVIEW_ROWS, AsRead
from oracle.core.readers.classes import label_key
from oracle.core.readers.tables import Table, read_file
from studies.analysis.columns import RatingColumns
from studies.analysis.labels import WORD_SCORES, natural_order, on_scale, scale_points
from studies.analysis.layouts.counts import read_counts
from studies.analysis.layouts.detection import long_table, open_table, tidy_table
from studies.analysis.layouts.missing_codes import check_for_codes
from studies.analysis.ratings import Counts, Ratings
from studies.analysis.reading import MAX_CATEGORIES, Reading, require_few_categories

__all__ = ["MASK_COLUMNS", "RatingsFile", "Reading", "parse_ratings", "read_ratings"]

GROUPS = ("model", "family")
MASK_COLUMNS = ("method", "recipe", "reference", "layers")
OWN_QUESTIONS = ("same_decision", "same_object", "which_altered", "rate_pair", "rate_images", "rate_decision")


@dataclass(frozen=True)
class RatingsFile:
    counts: Counts
    categories: Sequence[str]
    ordered: bool  # whether the categories run from lowest to highest
    warnings: list[str]
    ratings: Ratings | None = None  # the counted ratings; None for a table of counts, which names no raters
    everyone: Ratings | None = None  # the counted ratings and those of excluded raters
    simulated: bool = False
    masks: dict[str, str] = field(default_factory=dict)  # the method, recipe and reference, where the file says them
    question: str = ""  # the question that was asked, where the file says it
    counted: Flags | None = None  # whether each rating in `everyone` is counted
    as_read: AsRead = field(default_factory=AsRead)

    @property
    def points(self) -> Values | None:
        """Return the categories' values if they are three or more in order, and are not Yes, No and Not sure."""
        are_words = all(label_key(each) in WORD_SCORES for each in self.categories)
        return scale_points(self.categories) if self.ordered and len(self.categories) > 2 and not are_words else None


def read_ratings(path: Path, reading: Reading | None = None, *, whole: bool = False) -> RatingsFile:
    return parse_ratings(str(path), read_file(path), reading or Reading(), whole=whole)


def parse_ratings(name: str, data: bytes, reading: Reading, *, whole: bool = False, own: bool = False) -> RatingsFile:
    """Parse a ratings file in any layout. `whole` also keeps the groups and every numeric column, for a report.

    `own` marks a tidy table that Sightjury wrote, about which no question is asked.
    """
    if own:
        reading = replace(reading, header=True, decimal="point")
    if reading.layout == "counts":
        if reading.scale:
            raise InputError("--scale needs single ratings. For a table of counts, list the points with --categories.")
        table = open_table(name, data, reading)[0]
        if own:
            reading = replace(reading, item="item", columns=[f"2-{len(table.header)}"])
        return RatingsFile(*read_counts(table, reading), table.as_read.warnings, as_read=table.as_read)
    return _gather(*(tidy_table if own else long_table)(name, data, reading), reading, whole, own)


def _gather(table: Table, roles: Sequence[int], reading: Reading, whole: bool, own: bool) -> RatingsFile:
    """Build the ratings from a long table. `roles` are its item, rater and label columns."""
    (item, rater, label), warnings = roles, table.as_read.warnings

    def column(title: str) -> int:
        bare = re.sub(r"(?i)^input\.", "", title)
        return table.column(bare if table.find(title) is None else title)

    metric, truth = (column(title) if title else None for title in (reading.metric, reading.truth))
    marks = {
        title: at
        for title in ("counted", "excluded", "simulated", "swapped", "question", *MASK_COLUMNS)
        if (at := table.find(title)) is not None and at not in roles
    }
    groups = {title: column(title) for title in reading.by}
    if whole:
        groups = {title: at for title in GROUPS if (at := table.find(title)) is not None} | groups
    wanted = (
        range(len(table.header))
        if whole or reading.metric
        else {*roles, *marks.values(), *groups.values(), metric, truth}
    )
    columns = RatingColumns(table, [at for at in wanted if at is not None], reading.decimal)

    def leave_out(rows: Flags, what: str) -> None:
        if count := int(rows.sum()):
            warnings.append(f"Left out {count:,} {'entry' if count == 1 else 'entries'} {what}.")
            columns.keep(~rows)

    blank = columns.matching(label, reading.is_missing)
    unlabelled = columns.only_in(item, blank)
    leave_out(blank, "with no label")
    if unlabelled:
        more = " and more" if len(unlabelled) > 3 else ""
        warnings.append(f"Items with no label at all: {', '.join(unlabelled[:3])}{more}.")
    if truth is not None:
        leave_out(columns.matching(truth, reading.is_missing), f"with no {reading.truth}")
    for at in (item, rater):
        columns.refuse(columns.matching(at, lambda text: not text), f"the {table.header[at]} is blank.")
    counted = columns.flags(marks["counted"]) if "counted" in marks else np.ones(len(columns.rows), dtype=bool)
    excluded = columns.flags(marks["excluded"]) & ~counted if "excluded" in marks else ~counted
    if not counted.all():
        warnings.append(f"{(~counted).sum():,} of the entries are marked as not counted.")
    if not counted.any() and "counted" not in marks:
        raise InputError(f"{table.name} holds no ratings.")
    columns.keep(counted | excluded)
    counted = counted[counted | excluded]

    if not (own or reading.categories or reading.scale):
        given = columns.factor(label, label_key)[0]
        check_for_codes(table.name, dict(zip(given.names, np.bincount(given.codes).tolist(), strict=True)), warnings)
    try:
        declared = (
            on_scale(columns.factor(label, label_key)[0].names, reading.ends) if reading.ends else reading.categories
        )
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    labels, categories, ordered = _labels(columns, label, truth, declared)
    (items, joined_items), (raters, joined_raters) = (columns.factor(at, _name_key) for at in (item, rater))
    for joined in filter(None, (joined_items, joined_raters)):
        warnings.append("Names that differ only in case or spacing were read as one: {!r} and {!r}.".format(*joined))
    require_few_categories(table.name, len(categories), len(items.names))
    simulated = columns.flags(marks["simulated"]) if "simulated" in marks else np.zeros(len(labels), dtype=bool)
    columns.refuse(simulated != simulated[:1], "simulated answers and people's answers may not be mixed.")

    numbers, numeric = {}, {}
    if whole:
        others = [at for at, title in enumerate(table.header) if title and at not in (*roles, *marks.values())]
        numeric = {at: found for at in others if (found := columns.numbers_if_any(at, reading.missing)) is not None}
        numbers = {"_".join(table.header[at].casefold().split()): found for at, found in numeric.items()}
        numbers |= {"swapped": columns.flags(marks["swapped"]).astype(float)} if "swapped" in marks else {}
    values = None if metric is None else columns.numbers(metric, reading.missing)
    if values is not None and (unmeasured := int((np.isnan(values) & counted).sum())):
        warnings.append(f"{unmeasured:,} of the entries have no {reading.metric}, and are in no curve.")
    factors = {title: columns.factor(at, _name_key)[0] for title, at in groups.items()}
    everyone = Ratings(
        items.codes, raters.codes, labels, categories, values, items.names, raters.names, numbers, factors
    )
    kept = _without_repeats(columns, everyone, counted, reading.repeats)
    if doubled := int((~kept).sum()):
        warnings.append(f"Left out {doubled:,} {'entry' if doubled == 1 else 'entries'} repeating a rater and an item.")
    ratings = everyone if (kept & counted).all() else everyone.where(kept & counted)
    values_by_column = {
        title: columns.factor(marks[title], _name_key)[0].names
        for title in (*MASK_COLUMNS, "question")
        if title in marks
    }
    masks = {title: names[0].lower() for title, names in values_by_column.items() if len(names) == 1 and names[0]}
    # Other people's files use these titles for other things.
    masks = {
        title: value
        for title, value in masks.items()
        if title != "layers" and (value in (*METHODS, *RECIPES, *REFERENCES, *OWN_QUESTIONS) or _is_own_method(value))
    }
    method = masks.get("method", "")
    if (
        (method == "layers" or _is_own_method(method))
        and len(layers := values_by_column.get("layers", ())) == 1
        and layers[0]
    ):
        masks["layers"] = layers[0]
    everyone = ratings if counted.all() else everyone.where(kept)
    question = asked if (asked := masks.pop("question", "")) in OWN_QUESTIONS else ""
    stated = bool(simulated.any()), masks, question, counted[kept], table.as_read
    used: dict[str, Sequence[int | None]] = {
        "item": [item],
        "rater": [rater],
        "label": [label],
        "metric": [metric],
        "truth": [truth],
    }
    _describe(table, ratings, {**used, "groups": [*groups.values()], "marks": [*marks.values()]}, list(numeric))
    return RatingsFile(ratings.counts(), categories, ordered, warnings, ratings, everyone, *stated)


def _labels(
    columns: RatingColumns, at: int, truth: int | None, declared: Sequence[str]
) -> tuple[Codes, list[str], bool]:
    """Return each row's label code, the categories, and whether they are ordered."""
    found = columns.factor(at, label_key)[0]
    keys = [label_key(name) for name in found.names]
    if truth is not None:
        right = columns.factor(truth, label_key)[0]
        as_label = np.array(
            [keys.index(key) if (key := label_key(name)) in keys else -1 for name in right.names], dtype=np.intp
        )
        return (found.codes == as_label[right.codes]).astype(np.intp), ["no", "yes"], True
    columns.refuse(
        found.codes >= MAX_CATEGORIES, f"there are more than {MAX_CATEGORIES:,} labels. Is this the label column?"
    )
    natural = natural_order(found.names)
    categories = list(declared) or [
        found.names[index] for index in natural or sorted(range(len(keys)), key=keys.__getitem__)
    ]
    codes = {label_key(category): index for index, category in enumerate(categories)}
    labels = np.array([codes.get(key, -1) for key in keys], dtype=np.intp)[found.codes]
    columns.refuse(
        labels < 0,
        lambda position: f"the label {columns.text(at, position)!r} is not in --categories ({', '.join(declared)}).",
    )
    return labels, categories, bool(declared) or natural is not None


def _without_repeats(columns: RatingColumns, ratings: Ratings, counted: Flags, repeats: str) -> Flags:
    """Return which rows to keep where a rater rated an item more than once, by the rule that `repeats` names."""
    if repeats == "keep":
        return np.ones(len(ratings), dtype=bool)
    keys = (ratings.items * len(ratings.rater_names) + ratings.raters) * 2 + counted
    order = np.arange(len(keys))[:: -1 if repeats == "last" else 1]
    _, first, group = np.unique(keys[order], return_index=True, return_inverse=True)
    kept_row = order[first][group][order]  # for each row, the row that is kept for its rater and item

    def clash(at: int) -> str:
        rater, item = ratings.rater_names[ratings.raters[at]], ratings.item_names[ratings.items[at]]
        now, before = (ratings.categories[ratings.labels[each]] for each in (at, kept_row[at]))
        return (
            f"rater {rater} gives item {item} the label {now!r}, but gave it {before!r} in row "
            f"{columns.rows[kept_row[at]]}. Settle it with --repeats first, --repeats last or --repeats keep. "
            "If another column names the items, give it as --item."
        )

    if repeats == "refuse":
        columns.refuse(ratings.labels != ratings.labels[kept_row], clash)
    kept: Flags = kept_row == np.arange(len(keys))
    return kept


def _describe(table: Table, ratings: Ratings, roles: dict[str, Sequence[int | None]], numeric: list[int]) -> None:
    """Record how the columns beyond item, rater and label were used, and the first ratings."""
    for role, used in (roles | {"other numbers": [at for at in numeric if at not in roles["metric"]]}).items():
        if role not in ("item", "rater", "label") or table.as_read.layout.startswith("long"):
            table.use(role, used)
    table.leave_out_others(chain(numeric, *roles.values()))
    first = ratings.where(np.arange(min(len(ratings), PREVIEW_ROWS)))
    shown = {
        "item": [first.item_names[at] for at in first.items],
        "rater": [first.rater_names[at] for at in first.raters],
        "label": [first.categories[at] for at in first.labels],
    }
    if first.metric is not None:
        shown["metric"] = ["" if np.isnan(value) else f"{value:.10g}" for value in first.metric]
    table.as_read.show(list(shown), list(zip(*shown.values(), strict=True)))


def _is_own_method(name: str) -> bool:
    return bool(OWN_METHOD.fullmatch(name))


def _name_key(name: str) -> str:
    return " ".join(name.casefold().split())
