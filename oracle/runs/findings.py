"""This module reads a stored run's results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Count

from oracle.core.provenance import Provenance
from oracle.core.readers.tables import csv_lines
from oracle.core.runs.plan import pair_count
from oracle.core.runs.progress import Unfinished
from oracle.core.runs.records import ControlRecord, Verdict
from oracle.core.runs.run_folder import MEASURES, measures_of
from oracle.core.runs.run_report import RunReport, report_on
from oracle.core.runs.summary import Outcome
from oracle.models import Pair, Run
from oracle.models.runs import VERDICT_FILTERS
from oracle.platform.counting import Counts, kept_or_counted
from oracle.runs.pair_store import stored_pairs

CANDIDATES = 10
OUTCOME_COLUMNS = (
    *("original__source", "mutation", "original__label_name", "verdict"),
    *("iou", "hunted", "confirmed", "strength", "l0"),
)


def outcomes_of(run: Run) -> list[Outcome]:
    return [_outcome(*row) for row in run.pairs.order_by("number").values_list(*OUTCOME_COLUMNS)]


def run_report(run: Run) -> RunReport:
    controls = [ControlRecord(**record) for record in run.controls]
    outcomes = outcomes_of(run)
    checks = controls, run.cutoff, run.label_check
    found = report_on(run.model, run.settings, run.facts, outcomes, *checks, unfinished_of(run, outcomes))
    return replace(found, provenance=Provenance.from_json(run.stored_provenance))


def unfinished_of(run: Run, outcomes: Sequence[Outcome]) -> Unfinished | None:
    if not run.dataset:
        return Unfinished(**run.stored_unfinished) if run.stored_unfinished else None
    if run.job.is_done:
        return None
    planned, quota = pair_count(run.dataset.size, run.settings), run.settings.quota
    is_full = quota and quota.is_full((pair.same_label, pair.iou) for pair in outcomes)
    return None if is_full or len(outcomes) >= planned else Unfinished(planned)


def pair_counts(runs: Sequence[Run]) -> dict[int, Counts]:
    """Count each run's pairs that are `made`, its hidden `defects`, and those of them `asked` and `confirmed`."""

    def stamp(run: Run) -> object:
        ends = [job.finished_at for job in (run.job, run.change_job) if job]
        return (ends, run.stored_settings) if all(ends) else None

    def count(ids: list[int]) -> dict[int, Counts]:
        found = {pk: dict.fromkeys(("made", "defects", "asked", "confirmed"), 0) for pk in ids}
        groups = Pair.objects.filter(run__in=ids).values_list("run", "verdict", "confirmed")
        for pk, verdict, answer, pairs in groups.annotate(pairs=Count("*")):
            found[pk]["made"] += pairs
            if verdict == Verdict.HIDDEN_DEFECT:
                for name, applies in (("defects", True), ("asked", answer is not None), ("confirmed", answer)):
                    found[pk][name] += pairs if applies else 0
        return found

    return kept_or_counted({run: stamp(run) for run in runs}, count)


def clearest_defect(runs: Sequence[Run]) -> Pair | None:
    """Return a confirmed defect of the newest run that has one: of its lowest IoUs, the one with the largest shift."""
    confirmed = Pair.objects.filter(VERDICT_FILTERS["confirmed"][1], run__in=runs, hunted=False)
    lowest = confirmed.select_related("run").order_by("-run_id", "iou", "number")[:CANDIDATES]
    return max(lowest, key=lambda pair: (pair.run_id, pair.reliance.shift if pair.reliance else 0), default=None)


def pairs_csv(run: Run) -> Iterator[str]:
    yield from csv_lines([MEASURES])
    rows = (measures_of(stored, run.model) for stored in stored_pairs(run))
    yield from csv_lines([row[column] for column in MEASURES] for row in rows)


def _outcome(*row: Any) -> Outcome:
    source, mutation, class_name, verdict, *others = row
    return Outcome(source, mutation, class_name, verdict != Verdict.LABEL_CHANGED, *others)
