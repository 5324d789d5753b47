"""This module reads a stored run's results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from oracle.core.json_form import Inline, JsonResult
from oracle.core.readers.tables import csv_lines
from oracle.core.runs.comparison import PairKey, RunComparison, compare, keyed
from oracle.core.runs.plan import pair_count
from oracle.core.runs.progress import Unfinished
from oracle.core.runs.records import ControlRecord, Verdict
from oracle.core.runs.run_folder import MEASURES, measures_of
from oracle.core.runs.run_report import RunReport, report_on
from oracle.core.runs.summary import Outcome, RunSummary
from oracle.models import Pair, Run
from oracle.models.runs import VERDICT_FILTERS
from oracle.runs.pair_store import stored_pairs

MOST_COMPARED, CANDIDATES = 6, 10
OUTCOME_COLUMNS = (
    *("original__source", "mutation", "original__label_name", "verdict"),
    *("iou", "hunted", "confirmed", "strength", "l0"),
)


@dataclass(frozen=True)
class ComparedRun:
    id: int
    name: str
    summary: Inline[RunSummary]


@dataclass(frozen=True)
class ComparedRuns(JsonResult):
    shared_pairs: int
    threshold: float
    runs: list[ComparedRun]


def outcomes_of(run: Run) -> list[Outcome]:
    return [_outcome(*row) for row in run.pairs.order_by("number").values_list(*OUTCOME_COLUMNS)]


def run_report(run: Run) -> RunReport:
    controls = [ControlRecord(**record) for record in run.controls]
    outcomes = outcomes_of(run)
    checks = controls, run.cutoff, run.label_check
    return report_on(run.model, run.settings, run.facts, outcomes, *checks, _unfinished(run, outcomes))


def _unfinished(run: Run, outcomes: Sequence[Outcome]) -> Unfinished | None:
    if not run.dataset:
        return Unfinished(**run.stored_unfinished) if run.stored_unfinished else None
    if run.job.is_done:
        return None
    planned, quota = pair_count(run.dataset.size, run.settings), run.settings.quota
    is_full = quota and quota.is_full((pair.same_label, pair.iou) for pair in outcomes)
    return None if is_full or len(outcomes) >= planned else Unfinished(planned)


def clearest_defect(runs: Sequence[Run]) -> Pair | None:
    """Return a confirmed defect of the newest run that has one: of its lowest IoUs, the one with the largest shift."""
    confirmed = Pair.objects.filter(VERDICT_FILTERS["confirmed"][1], run__in=runs, hunted=False)
    lowest = confirmed.select_related("run").order_by("-run_id", "iou", "number")[:CANDIDATES]
    return max(lowest, key=lambda pair: (pair.run_id, pair.reliance.shift if pair.reliance else 0), default=None)


def compare_runs(runs: Sequence[Run]) -> tuple[RunComparison, list[dict[PairKey, int]]]:
    """Compare runs at the first one's threshold. Also return each run's pair ids, by pair key."""
    outcomes, ids = [], []
    for run in runs:
        rows = list(run.pairs.order_by("number").values_list("pk", "original__name", "parameters", *OUTCOME_COLUMNS))
        pairs = keyed((row[1], row[2], _outcome(*row[3:])) for row in rows)
        outcomes.append((run.name, pairs))
        ids.append(dict(zip(pairs, (row[0] for row in rows), strict=True)))
    return compare(outcomes, runs[0].settings.threshold), ids


def summarise_shared_pairs(runs: Sequence[Run]) -> ComparedRuns:
    comparison, _ = compare_runs(runs)
    compared = [ComparedRun(run.pk, *named) for run, named in zip(runs, comparison.summaries, strict=True)]
    return ComparedRuns(len(comparison.shared), runs[0].settings.threshold, compared)


def pairs_csv(run: Run) -> Iterator[str]:
    yield from csv_lines([MEASURES])
    rows = (measures_of(stored, run.model) for stored in stored_pairs(run))
    yield from csv_lines([row[column] for column in MEASURES] for row in rows)


def _outcome(*row: Any) -> Outcome:
    source, mutation, class_name, verdict, *others = row
    return Outcome(source, mutation, class_name, verdict != Verdict.LABEL_CHANGED, *others)
