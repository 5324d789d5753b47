"""This module gives a study's answers, checks, pairs, raters and log as tidy tables.

Rows stream from the database, and raters appear by pseudonym only.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Count, QuerySet

from oracle.core.publishing.report_data import DataTable
from oracle.core.readers.tables import column_key
from studies.analysis.report import CONDITION, PREDICTION
from studies.design.checks import Kind
from studies.design.spec import Design
from studies.models import Study, Trial
from studies.results.rater_groups import NOTE, WITHHELD, RaterGroups
from studies.results.tallies import counted_trials, raters_of
from studies.setup.decisions import COLUMNS as DECISION_COLUMNS
from studies.setup.sources import RUN_COLUMNS

Row = Sequence[object]
WHO = {"rater": "The rater's pseudonym", "simulated": "Whether a program answered, and no person"}
PAIR = {
    "model": "The model under test",
    "family": "The mutation's family",
    "mutation": "The mutation",
    "source": "The original image's file",
}
TRIAL = {
    "response": "The button that was pressed, or else the same as the label",
    "swapped": "Whether the mutated image, or the second decision, was on the left or, on an upright phone, on top",
    "block": "The rater's block, from 1",
    "trial": "The trial's place in the rater's sequence",
    "answered_at": "When the answer arrived, in UTC",
}
REPORTED = {
    "response_ms": "Milliseconds from when an answer could be given until it was, as the browser reported",
    "exposure_ms": "How long a timed display lasted, as the browser reported",
    "frame_ms": "The display's frame interval, as the browser reported",
    "viewport_width": "The window's width in CSS pixels, as the browser reported",
    "viewport_height": "The window's height in CSS pixels, as the browser reported",
    "pixel_ratio": "Device pixels in a CSS pixel, as the browser reported",
}
ANSWER = {
    "item": "The pair: its run or pair set, and its number or name there",
    "rater": WHO["rater"],
    "label": "The answer",
    "counted": "Whether it is in the report's figures: not if its rater is excluded, or its pair was full for its side",
    "excluded": "Whether its rater is excluded",
    "simulated": WHO["simulated"],
    "question": "Which question was asked",
    "weight": "How many pairs of the runs this pair stands for: those in its stratum over those rated in it",
}
MASKS = {"method": "The attribution method", "recipe": "The mask recipe", "reference": "The attribution's reference"}
LAYERS = {"layers": "The inner layers that the researcher named for the masks"}
METRICS = {
    "iou": "Intersection over union of the two decision masks",
    "strength": "The mutation's strength, from 0 to 1",
    "sars_term": "L0 × L2 / ΔP, where the label changed",
    "l0": "The share of values that changed",
    "l1": "The L1 distance, in units of the pixel range",
    "l2": "The L2 distance, in units of the pixel range",
    "dp": "The fall in the original class's probability",
    "confirmed": "1 for a hidden defect that the model confirmed, 0 for any other pair, blank if it was not asked",
    "area": "The share of the image that the decision holds",
    "confidence": "The probability that the model gave its class",
    "first_area": "The share of the image that the first decision holds",
    "second_area": "The share of the image that the second decision holds",
}
RIVALS = {"first": "The model or method of the first decision", "second": "That of the second decision"}
PREDICTED = {PREDICTION: "Whether the model's class was right or wrong, where the true one is known"}
ASSIGNED = {CONDITION: "The condition to which the rater was assigned at random"}
PREDICTIONS = {1.0: "right", 0.0: "wrong"}
SURVEY_NOTES = {
    "text": "Their own words, to be read before publishing",
    "number": "A number",
    "choice": "One choice",
    "choices": "Their choices, with semicolons between",
}
RESERVED_COLUMNS = frozenset(map(column_key, (*ANSWER, *PAIR, *TRIAL, *REPORTED, *MASKS, "class", "stratum")))
TRIAL_FIELDS = ("response", "swapped", "block", "number", "answered_at", "reported")


def own_columns(design: Design) -> dict[str, str]:
    """Return the columns of the answers that only some designs have."""
    unit = design.question.unit
    rivals, predicted = RIVALS if unit == "rivals" else {}, PREDICTED if unit in ("decision", "rivals") else {}
    return rivals | predicted | (ASSIGNED if design.conditions else {})


def metric_column(name: str, design: Design) -> str:
    """Return a metric's column name, with `_value` added if a pair set's column clashes with a built-in one."""
    return f"{name}_value" if column_key(name) in (*RESERVED_COLUMNS, *own_columns(design)) else name


def metrics_of(study: Study) -> list[str]:
    """Return the metrics of the study's runs and pair sets. A metric with several spellings keeps the first."""
    unit = study.design.question.unit
    built_in = (RUN_COLUMNS if study.runs else ()) if unit == "pair" else DECISION_COLUMNS[unit]
    own = [name for pair_set in study.pair_sets for name in pair_set.columns if unit in ("pair", "decision")]
    by_key = {column_key(name): name for name in reversed([*built_in, *own])}
    return list(reversed(by_key.values()))


def answers_table(study: Study, groups: RaterGroups | None = None) -> DataTable:
    design, metrics = study.design, metrics_of(study)
    question, extra = design.question, own_columns(design)
    masks = {name: meaning for name, meaning in (MASKS | LAYERS).items() if name in (study.explanation or {})}
    mask_values = [study.explanation[name] for name in masks] if study.explanation else []

    def rows() -> Iterator[Row]:
        raters = {rater.pk: (rater.pseudonym, rater.excluded, rater.condition_name) for rater in raters_of(study)}
        rated = counted_trials(study).values_list("item__stratum").annotate(Count("item", distinct=True))
        weights = {stratum: study.sample["strata"][stratum]["available"] / items for stratum, items in rated}
        rivals = {}
        if question.unit == "rivals":
            rivals = {
                name: [each["name"] for each in both] for name, both in study.items.values_list("name", "decisions")
            }
        fields = (
            "item__name",
            "rater",
            "choice",
            "place",
            "item__stratum",
            "item__numbers",
            *(f"item__{name}" for name in PAIR),
        )
        answers = _answered(study, list(raters)).filter(kind=Kind.PAIR).values_list(*fields, *TRIAL_FIELDS)
        for item, rater, choice, slot, stratum, numbers, *rest in answers.iterator(2_000):
            (name, excluded, condition), trial = raters[rater], _trial(design, *rest[len(PAIR) :])
            start = item, name, choice or trial[0], slot is not None, excluded, study.simulated, question.name
            own = [
                *rivals.get(item, ()),
                *([PREDICTIONS.get(numbers.get("correct"), "unknown")] if PREDICTION in extra else ()),
            ]
            own += [condition] if condition else []
            own += [groups.shown.get(rater, WITHHELD)] if groups else []
            yield (
                *start,
                weights.get(stratum),
                *_numbers(numbers, metrics),
                *rest[: len(PAIR)],
                *mask_values,
                *trial,
                *own,
            )

    start = ANSWER | {"label": question.label_note}
    grouped = {groups.column: f"The rater's group, from Prolific. {NOTE}"} if groups else {}
    return DataTable(start | _described(metrics, design) | PAIR | masks | TRIAL | REPORTED | extra | grouped, rows)


def decisions_table(study: Study) -> DataTable:
    def rows() -> Iterator[Row]:
        for item, decisions in study.sampled.order_by("number").values_list("name", "decisions").iterator(2_000):
            yield from ((item, each["name"], each["region"]) for each in decisions)

    return DataTable(
        {"item": "The image", "model": "The model or method", "region": "Its decision, written as marks are"}, rows
    )


def checks_table(study: Study) -> DataTable:
    def rows() -> Iterator[Row]:
        raters = {rater.pk: rater.pseudonym for rater in raters_of(study)}
        checks = _answered(study, list(raters)).exclude(kind=Kind.PAIR)
        for rater, *rest in checks.values_list("rater", "kind", "passed", "item__name", *TRIAL_FIELDS).iterator(2_000):
            yield raters[rater], study.simulated, *rest[:3], *_trial(study.design, *rest[3:])

    own = {"check": "Its kind", "passed": "Whether it was passed", "item": "The pair repeated, or the one drawn on"}
    return DataTable(WHO | own | TRIAL | REPORTED, rows)


def items_table(study: Study) -> DataTable:
    metrics = metrics_of(study)

    def rows() -> Iterator[Row]:
        items = study.sampled.order_by("number").values_list("name", "label", "stratum", *PAIR, "numbers")
        return ((*start, *_numbers(numbers, metrics)) for *start, numbers in items.iterator(2_000))

    own = {"item": ANSWER["item"], "class": "The original's predicted class", "stratum": "Its group in the sample"}
    return DataTable(own | PAIR | _described(metrics, study.design), rows)


def raters_table(study: Study) -> DataTable:
    design = study.design
    surveys = {"closing": design.closing_survey, "screening": design.screening}

    def rows() -> Iterator[Row]:
        for rater in raters_of(study):
            conduct = rater.conduct
            yield (
                *(rater.pseudonym, study.simulated, rater.ending or "unfinished", conduct.pairs),
                *(conduct.score.passed, conduct.score.seen, rater.failed_checks, rater.excluded, rater.overrule_reason),
                *("; ".join(rater.flags), *(rater.closing_answers or [""] * len(design.closing_survey))),
                *(rater.screening_answers or [""] * len(design.screening)),
                *([rater.condition_name] if design.conditions else ()),
            )

    own = {
        "ending": "completed, screened (out), practice (failed), device (unfit), no_room, withdrawn or unfinished",
        "answers": "Pairs answered",
        "checks_passed": "Hidden checks passed",
        "checks_seen": "Hidden checks met",
        "failed_checks": "Whether the study's rule excludes them",
        "excluded": "Whether they are excluded, after any overruling",
        "overrule_reason": "Why a researcher overruled the rule",
        "flags": "Very fast answers, or long runs of one answer",
    }
    asked = {
        f"{name}_{number}": f"{SURVEY_NOTES[each.kind]}: {each.text}"
        for name, questions in surveys.items()
        for number, each in enumerate(questions, 1)
    }
    return DataTable(WHO | own | asked | (ASSIGNED if design.conditions else {}), rows)


def log_table(study: Study) -> DataTable:
    def rows() -> Iterator[Row]:
        return (
            (entry.at.isoformat(timespec="seconds"), entry.by, entry.text) for entry in study.log.reverse().iterator()
        )

    return DataTable({"at": "When, in UTC", "by": "The researcher's account", "text": "What happened"}, rows)


def _answered(study: Study, raters: list[int]) -> QuerySet[Trial]:
    """Return the study's answered trials, without practice or anyone who joined after `raters` was listed."""
    known = raters_of(study).filter(pk__lte=max(raters, default=0))
    return Trial.objects.filter(rater__in=known, state=Trial.State.ANSWERED, practice=False).order_by("rater", "number")


def _described(metrics: list[str], design: Design) -> dict[str, str]:
    return {metric_column(name, design): METRICS.get(name, "A numeric column of the pair set") for name in metrics}


def _numbers(numbers: dict[str, float], metrics: list[str]) -> list[float | None]:
    if not numbers.keys() <= set(metrics):  # two sources spell one column differently
        by_key = {column_key(name): value for name, value in numbers.items()}
        return [by_key.get(column_key(name)) for name in metrics]
    return [numbers.get(name) for name in metrics]


def _trial(design: Design, *fields: Any) -> Row:
    response, swapped, block, number, at, reported = fields
    return (
        response,
        swapped if design.question.has_sides else None,
        block,
        number,
        at.isoformat(timespec="seconds"),
        *(reported.get(name) for name in REPORTED),
    )
