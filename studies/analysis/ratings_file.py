"""This module reads files of ratings, our own or collected elsewhere, for every command and every upload."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oracle.core.errors import InputError, require_choice
from oracle.core.explanation import METHODS, RECIPES, REFERENCES
from oracle.core.numeric import Codes, Flags
from oracle.core.readers.classes import label_key
from oracle.core.readers.tables import MISSING, Table, column_key, from_text_cell, read_file, read_table
from studies.analysis import layouts
from studies.analysis.columns import RatingColumns
from studies.analysis.labels import natural_order
from studies.analysis.layouts import ITEM_TITLES, LABEL_TITLES, RATER_TITLES
from studies.analysis.ratings import Counts, Ratings

LAYOUTS = ("long", "wide", "counts")
REPEATS = ("refuse", "first", "last", "keep")
GROUPS = ("model", "family")
MASK_COLUMNS = ("method", "recipe", "reference", "layers")
OWN_QUESTIONS = ("same_decision", "same_object", "which_altered")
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

    def __post_init__(self) -> None:
        require_choice("layout", self.layout or "long", LAYOUTS)
        require_choice("rule for repeats", self.repeats, REPEATS)
        if len(set(map(label_key, self.categories))) < len(self.categories):
            raise InputError("--categories names one category twice.")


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


def read_ratings(path: Path, reading: Reading | None = None, *, whole: bool = False) -> RatingsFile:
    return parse_ratings(str(path), read_file(path), reading or Reading(), whole=whole)


def parse_ratings(name: str, data: bytes, reading: Reading, *, whole: bool = False) -> RatingsFile:
    """Parse a ratings file in any layout. `whole` also keeps the groups and every numeric column, for a report."""
    warnings: list[str] = []
    if layouts.looks_like_json(data):
        return _gather(
            layouts.from_label_studio(name, data, reading.item, reading.label, warnings), reading, warnings, whole
        )
    named = filter(None, (reading.item, reading.rater, reading.label, reading.metric))
    table = read_table(name, data, known=(*ITEM_TITLES, *RATER_TITLES, *LABEL_TITLES, "HITId", *named))
    if reading.layout == "counts":
        return _read_counts(table, reading)
    if reading.layout != "wide" and layouts.is_mturk(table):
        return _gather(layouts.from_mturk(table, reading.item, reading.label, warnings), reading, warnings, whole)
    looks_long = (
        reading.rater or reading.label or any(table.find(*each) is not None for each in (RATER_TITLES, LABEL_TITLES))
    )
    if reading.layout == "wide" or not (reading.layout or looks_long):
        table = layouts.from_wide(table, reading.item, reading.metric, warnings, certain=bool(reading.layout))
        return _gather(table, reading, warnings, whole)
    return _gather(table, reading, warnings, whole, roles=[_role(table, reading, role) for role in layouts.LONG])


def _role(table: Table, reading: Reading, role: str) -> int:
    given, usual = getattr(reading, role), {"item": ITEM_TITLES, "rater": RATER_TITLES, "label": LABEL_TITLES}[role]
    try:
        return table.require(*([given] if given else usual))
    except InputError as error:
        raise InputError(f"{error}{'' if given else f' Name the right one with --{role}.'}") from None


def _gather(
    table: Table, reading: Reading, warnings: list[str], whole: bool, roles: Sequence[int] = (0, 1, 2)
) -> RatingsFile:
    """Build the ratings from a long table. `roles` are its item, rater and label columns."""
    item, rater, label = roles

    def column(title: str) -> int:
        return table.require(title, re.sub(r"(?i)^input\.", "", title))

    metric, truth = (column(title) if title else None for title in (reading.metric, reading.truth))
    marks = {
        title: at
        for title in ("counted", "excluded", "simulated", "swapped", "question", *MASK_COLUMNS)
        if (at := table.find(title)) is not None
    }
    groups = {title: column(title) for title in reading.by}
    if whole:
        groups = {title: at for title in GROUPS if (at := table.find(title)) is not None} | groups
    wanted = range(len(table.header)) if whole else {*roles, *marks.values(), *groups.values(), metric, truth}
    columns = RatingColumns(table, [at for at in wanted if at is not None])

    def leave_out(rows: Flags, what: str) -> None:
        if count := int(rows.sum()):
            warnings.append(f"Left out {count:,} {'entry' if count == 1 else 'entries'} {what}.")
            columns.keep(~rows)

    declared = set(map(label_key, reading.categories))
    blank = columns.matching(label, lambda text: text.lower() in MISSING and label_key(text) not in declared)
    unlabelled = columns.only_in(item, blank)
    leave_out(blank, "with no label")
    if unlabelled:
        more = " and more" if len(unlabelled) > 3 else ""
        warnings.append(f"Items with no label at all: {', '.join(unlabelled[:3])}{more}.")
    if truth is not None:
        leave_out(columns.matching(truth, lambda text: text.lower() in MISSING), f"with no {reading.truth}")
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

    labels, categories, ordered = _labels(columns, label, truth, reading.categories)
    (items, joined_items), (raters, joined_raters) = (columns.factor(at, _name_key) for at in (item, rater))
    for joined in filter(None, (joined_items, joined_raters)):
        warnings.append("Names that differ only in case or spacing were read as one: {!r} and {!r}.".format(*joined))
    if len(categories) * len(items.names) > MAX_COUNT_CELLS:
        raise InputError(f"{table.name}: items times categories may not pass {MAX_COUNT_CELLS:,}.")
    simulated = columns.flags(marks["simulated"]) if "simulated" in marks else np.zeros(len(labels), dtype=bool)
    columns.refuse(simulated != simulated[:1], "simulated answers and people's answers may not be mixed.")

    numbers = {}
    if whole:
        others = [at for at, title in enumerate(table.header) if title and at not in (*roles, *marks.values())]
        found = {"_".join(table.header[at].casefold().split()): columns.numbers_if_any(at) for at in others}
        numbers = {title: values for title, values in found.items() if values is not None}
        numbers |= {"swapped": columns.flags(marks["swapped"]).astype(float)} if "swapped" in marks else {}
    values = None if metric is None else columns.numbers(metric)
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
        if title != "layers" and value in (*METHODS, *RECIPES, *REFERENCES, *OWN_QUESTIONS)
    }
    if masks.get("method") == "layers" and len(layers := values_by_column.get("layers", ())) == 1 and layers[0]:
        masks["layers"] = layers[0]
    everyone = ratings if counted.all() else everyone.where(kept)
    question = asked if (asked := masks.pop("question", "")) in OWN_QUESTIONS else ""
    stated = bool(simulated.any()), masks, question, counted[kept]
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
            f"{columns.rows[kept_row[at]]}. Settle it with --repeats first, --repeats last or --repeats keep."
        )

    if repeats == "refuse":
        columns.refuse(ratings.labels != ratings.labels[kept_row], clash)
    kept: Flags = kept_row == np.arange(len(keys))
    return kept


def _read_counts(table: Table, reading: Reading) -> RatingsFile:
    warnings: list[str] = []
    if reading.metric or reading.truth:
        raise InputError(f"{table.name} holds counts, and a curve needs to know who gave each answer.")
    item, count_columns = layouts.split_columns(table, reading.item, warnings)
    titles = list({label_key(table.header[at]): from_text_cell(table.header[at]) for at in count_columns}.values())
    natural = natural_order(titles)
    categories = list(reading.categories) or [titles[at] for at in natural or range(len(titles))]
    keys = [label_key(category) for category in categories]
    columns = RatingColumns(table, count_columns + ([] if item is None else [item]))
    if (
        item is not None
        and (totals := columns.matching(item, lambda text: column_key(text) in ("total", "totals", "sum"))).any()
    ):
        warnings.append("Left out a row of totals.")
        columns.keep(~totals)
    counts = np.zeros((len(columns.rows), len(categories)), dtype=np.int64)
    for at in count_columns:
        title, values = table.header[at], np.nan_to_num(columns.numbers(at))
        if label_key(title) not in keys:
            raise InputError(f"{table.name} has a column {title!r}, which is not in --categories.")
        odd = (values < 0) | (values >= 2**31) | (values != np.rint(values))
        odd |= columns.matching(at, lambda text: bool(re.fullmatch(r"[1-9]\d*[.,]\d{3}", text)))
        columns.refuse_cells(at, odd, ", which is not a plain count.")
        counts[:, keys.index(label_key(title))] += values.astype(np.int64)
    if not counts.any():
        raise InputError(f"{table.name} holds no ratings.")
    return RatingsFile(counts, categories, bool(reading.categories) or natural is not None, warnings)


def _name_key(name: str) -> str:
    return " ".join(name.casefold().split())
