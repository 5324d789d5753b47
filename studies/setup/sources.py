"""This module lists the pairs that a study may sample, from oracle runs and from pair sets."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from oracle.core.errors import InputError
from oracle.core.mutations import described
from oracle.core.readers.tables import column_key
from oracle.core.runs.records import Verdict
from oracle.core.sars import SarsComponents
from oracle.models import Run
from oracle.models.runs import VERDICT_FILTERS
from oracle.runs.confirmation import unasked_defects
from studies.design.sections import DesignError
from studies.design.spec import Design
from studies.models import PairSet
from studies.setup import decisions
from studies.setup.decisions import Fields

RUN_COLUMNS = ("iou", "strength", "sars_term", "l0", "l1", "l2", "dp", "confirmed")


def candidates(design: Design, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> list[Fields]:
    """Return the pairs that suit the design's question, have a value for its metric, and pass its filters."""
    if not runs and not pair_sets:
        raise InputError("Choose at least one run or pair set to take the pairs from.")
    sample = design.sample
    found = (_pairs if design.question.unit == "pair" else _decision_items)(design, runs, pair_sets)
    kept = [
        each
        for each in found
        if (not sample.families or each["family"] in sample.families)
        and (sample.lowest is None or each["value"] >= sample.lowest)
        and (sample.highest is None or each["value"] <= sample.highest)
    ]
    if not kept:
        raise InputError(f"None of the {len(found):,} pairs is in the chosen families and range of {design.metric}.")
    return kept


def explanation_of(design: Design, runs: Sequence[Run]) -> dict[str, str] | None:
    """Return how the runs' masks were made, or None if there are no runs or they differ.

    A threshold holds for one way of making masks, so runs that differ raise InputError if raters are shown decisions.
    """
    for run in runs[1:]:
        if run.explanation.identity != runs[0].explanation.identity:
            if not design.question.compares_masks:
                return None
            raise InputError(
                f"{runs[0].name} ({runs[0].explanation}) and {run.name} ({run.explanation}) make their masks in "
                "different ways, and one threshold cannot hold for both. Make a study for each."
            )
    return runs[0].explanation.as_json() if runs else None


def _pairs(design: Design, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> list[Fields]:
    _require_confirmations(design, runs, pair_sets)
    found: list[Fields] = []
    sources: list[Run | PairSet] = [*runs, *pair_sets]
    for source in sources:
        metric = _column_of(source, design.metric)
        prefix = f"{'run' if isinstance(source, Run) else 'set'}{source.pk}-"
        pairs = _run_pairs(source, design) if isinstance(source, Run) else _outside_pairs(source, design)
        usable = [each | {"name": prefix + each["name"], "value": each["numbers"].get(metric)} for each in pairs]
        usable = [each for each in usable if each["value"] is not None]
        if not usable:
            raise InputError(f"{source.name} has no pair {_needs(source, design)}.")
        found += usable
    return found


def _decision_items(design: Design, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> list[Fields]:
    sample, metric = design.sample, column_key(design.metric)
    for setting, is_set in (
        ("families", sample.families),
        ("verdicts", sample.verdicts),
        ("balance", "confirmed" in sample.balance),
    ):
        if is_set:
            raise DesignError(
                ("sample", setting), "This question shows no mutation, so there are no families or verdicts."
            )
    items = decisions.decision_items(design.question.unit, runs, pair_sets)
    for item in items:
        item["value"] = (
            {column_key(name): value for name, value in item["numbers"].items()}.get(metric) if metric else 0.0
        )
    if not (usable := [item for item in items if item["value"] is not None]):
        known = ", ".join(dict.fromkeys(name for item in items for name in item["numbers"])) or "none"
        raise DesignError(
            ("sample", "metric"), f"These items have no metric called {design.metric!r}. They have: {known}."
        )
    return usable


def _require_confirmations(design: Design, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> None:
    """Refuse to sample by confirmation where it is not known, as the sample would silently lack those defects."""
    setting = "verdicts" if design.sample.verdicts else "balance"
    if design.sample.verdicts and pair_sets:
        raise DesignError(("sample", setting), f"{pair_sets[0].name} is a pair set, so its pairs have no verdicts.")
    if "confirmed" in design.sample.balance or set(design.sample.verdicts) - {"consistent"}:
        for run in runs:
            if unasked_defects(run).exists():
                cause = f"{run.name} has hidden defects that were not put to the model. Ask it on the run's page."
                raise DesignError(("sample", setting), cause)
        for pair_set in pair_sets:
            if "confirmed" not in pair_set.columns:
                raise DesignError(("sample", setting), f"{pair_set.name} has no column “confirmed”, of 1 and 0.")


def _column_of(source: Run | PairSet, metric: str) -> str:
    columns = RUN_COLUMNS if isinstance(source, Run) else source.columns
    for column in columns:
        if column_key(column) == column_key(metric):
            return str(column)
    there = f"It has: {', '.join(columns)}." if columns else "It has no numeric column."
    if column_key(metric) == "iou":
        there += " Pairs without masks suit the presets which-altered and same-object."
    raise DesignError(("sample", "metric"), f"{source.name} has no metric called {metric!r}. {there}")


def _needs(source: Run | PairSet, design: Design) -> str:
    """Describe what a source's pairs need for this design, to end the sentence “... has no pair”."""
    if not design.question.shows_decisions:
        return f"with a value for {design.metric}"
    if isinstance(source, Run):
        wanted = ", has one of the chosen verdicts" if design.sample.verdicts else ""
        return f"that kept its label{wanted} and has a value for {design.metric}"
    decisions = " or two drawn decisions" if design.task.drawn_on == "mutated" else ""
    return f"with two masks{decisions} and a {design.metric} value"


def _run_pairs(run: Run, design: Design) -> Iterator[Fields]:
    pairs = run.pairs.order_by("number")
    if design.question.shows_decisions:
        pairs = pairs.filter(verdict__in=(Verdict.HIDDEN_DEFECT, Verdict.CONSISTENT))
    if design.sample.verdicts:
        pairs = pairs.filter(reduce(or_, (VERDICT_FILTERS[name][1] for name in design.sample.verdicts)))
    columns = "pk", "number", "original__name", "original__label_name", "mutation", "verdict", "iou", "strength"
    for pk, number, source, label, mutation, verdict, iou, strength, answer, *parts in pairs.values_list(
        *columns, "confirmed", "l0", "l1", "l2", "dp"
    ).iterator(5_000):
        term = SarsComponents(*parts).term(success=verdict == Verdict.LABEL_CHANGED)
        confirmed = 0 if verdict != Verdict.HIDDEN_DEFECT else None if answer is None else int(answer)
        numbers = dict(zip(RUN_COLUMNS, (iou, strength, term, *parts, confirmed), strict=True))
        yield {
            "pair_id": pk,
            "name": str(number),
            "source": source,
            "label": label,
            "model": run.model,
            "family": described(mutation).family,
            "mutation": mutation,
            "numbers": {name: value for name, value in numbers.items() if value is not None},
        }


def _outside_pairs(pair_set: PairSet, design: Design) -> Iterator[Fields]:
    drawable = {"mask"} if design.task.drawn_on == "original" else {"mask", "decision"}
    for pair in pair_set.pairs.iterator(5_000):
        if not design.question.shows_decisions or drawable & set(pair.files):
            shared = {
                name: getattr(pair, name) for name in ("name", "source", "label", "family", "mutation", "numbers")
            }
            yield shared | {"outside_id": pair.pk, "model": pair.model or pair_set.name}
