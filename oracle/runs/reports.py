"""This module turns stored runs into the reports that can be published: a run's diagnosis, and a comparison."""

from collections.abc import Sequence
from functools import lru_cache

from django.urls import reverse

from oracle.core.audits.audit import Audit, OnObject, PairRow
from oracle.core.audits.comparison import Comparison, compare_audits
from oracle.core.audits.diagnosis import Diagnosis, diagnose
from oracle.core.errors import InputError
from oracle.core.imaging.images import Mask, decode_mask
from oracle.core.provenance import Provenance
from oracle.core.publishing.exports import Exporter
from oracle.core.runs.records import ControlRecord, RunFacts
from oracle.core.runs.run_folder import RunDescription
from oracle.models import Pair, Run
from oracle.runs.findings import unfinished_of
from oracle.runs.pair_store import stored_pairs

MOST_COMPARED = 6


def diagnosis_of(run: Run, by: Sequence[str] = ()) -> Exporter[Diagnosis]:
    if not (audit := audit_of(run)).rows:
        raise InputError("This run has no pairs yet.")
    return diagnose(audit, by)


def require_comparable(runs: Sequence[Run]) -> None:
    if not 2 <= len(runs) <= MOST_COMPARED:
        raise InputError(f"Name between 2 and {MOST_COMPARED} runs, as in ?run=1&run=2.")


def comparison_of(
    runs: Sequence[Run], threshold: float | None = None, *, margin: float = 0, by: Sequence[str] = ()
) -> Exporter[Comparison]:
    return compare_audits([audit_of(run) for run in runs], threshold, margin=margin, by=by)


def audit_of(run: Run) -> Audit:
    measured = run.pairs.filter(on_object__isnull=False).values_list("number", "on_object")
    shares = {number: OnObject(*stored) for number, stored in measured if stored}
    start = reverse("api-runs-detail", args=[run.pk])
    rows = [
        PairRow.of(
            stored,
            (f"{start}pairs/{number}/decision.jpg", f"{start}pairs/{number}/mutated-decision.jpg"),
            shares.get(number),
        )
        for stored in stored_pairs(run)
        for number in [stored.pair.number]
    ]
    description = RunDescription(
        run.model,
        run.settings,
        RunFacts(**dict.fromkeys(("device", "method", "note", "preprocessing"), "") | run.facts),
        [ControlRecord(**record) for record in run.controls],
        run.cutoff,
        run.label_check,
        unfinished_of(run, [row.outcome for row in rows]),
        provenance=Provenance.from_json(run.stored_provenance),
    )

    @lru_cache(1)
    def pair_of(number: int) -> Pair:
        return run.pairs.select_related("original").get(number=number)

    def object_of(row: PairRow) -> Mask | None:
        stored = pair_of(row.number).original.object_mask
        return decode_mask(bytes(stored)) if stored else None

    return Audit(run.name, description, rows, lambda row: pair_of(row.number).pictures(), object_of, run.pk)
