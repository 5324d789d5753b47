"""This module defines what workers compute of stored runs: their findings, reports and files."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.core.audits.facets import MUTATION, facets_of
from oracle.core.publishing.report_data import batched
from oracle.core.runs.run_report import RunReport
from oracle.models import Run, StoredModel
from oracle.platform.documents import drawn, exported
from oracle.platform.results import computation
from oracle.runs.findings import pairs_csv, run_report
from oracle.runs.repairs import repair_of
from oracle.runs.reports import comparison_of, diagnosis_of

READING = "Reading the pairs"


@computation(READING)
def findings(run: Run) -> RunReport:
    return run_report(run)


@computation(READING)
def pairs_file(run: Run) -> Iterable[bytes]:
    return batched(pairs_csv(run))


@computation(READING)
def diagnosis_page(run: Run) -> dict[str, Any]:
    return {"document": drawn(diagnosis_of(run).publication.document)}


@computation(READING)
def diagnosis_numbers(run: Run, *, by: Sequence[str] = ()) -> dict[str, Any]:
    return diagnosis_of(run, by).publication.numbers()


@computation(READING)
def diagnosis_file(run: Run, *, file: str, by: Sequence[str] = ()) -> Iterable[bytes]:
    return exported(diagnosis_of(run, by), file)


@computation(READING)
def comparison_page(*runs: Run, threshold: float | None, by: Sequence[str]) -> dict[str, Any]:
    """Return a comparison's context. Its `numbers` are those of the pairs in each list, packed for `unpacked`."""
    found = comparison_of(runs, threshold, by=by).publication
    shared = list(zip(*([row.number for row in run.audit.rows] for run in found.runs), strict=True))
    by_first = {row[0]: row for row in shared}
    changed = {"failing": found.second.failing, "passing": found.second.passing}
    numbers = {name: [by_first[old.number] for old, _ in pairs] for name, pairs in changed.items()} | {"all": shared}
    facets = facets_of(found.runs[0].audit.rows) if shared else {}
    return {
        "document": drawn(found.document),
        "threshold": found.threshold,
        "facets": [name for name, facet in facets.items() if name != MUTATION and facet.is_testable],
        "counts": {name: len(rows) for name, rows in numbers.items()},
        "numbers": {name: _packed(rows) for name, rows in numbers.items()},
    }


@computation(READING)
def comparison_numbers(*runs: Run, **options: Any) -> dict[str, Any]:
    return comparison_of(runs, **options).publication.numbers()


@computation(READING)
def comparison_file(*runs: Run, file: str, **options: Any) -> Iterable[bytes]:
    return exported(comparison_of(runs, **options), file)


@computation(READING)
def repair_page(model: StoredModel) -> dict[str, Any]:
    return drawn(repair_of(model).publication.document)


@computation(READING)
def repair_file(model: StoredModel, *, file: str) -> Iterable[bytes]:
    return exported(repair_of(model), file)


def unpacked(text: str, runs: int) -> NDArray[np.uint32]:
    """Return packed pair numbers as (pairs, runs)."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").reshape(-1, runs)


def _packed(numbers: Sequence[Sequence[int]]) -> str:
    # As lists, a million pairs' numbers would take the web process past its share of memory.
    return base64.b64encode(zlib.compress(np.array(numbers, "<u4").tobytes())).decode()
