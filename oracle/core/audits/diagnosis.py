"""A diagnosis is a run's full report: its findings, where it fails, and what its decisions lie on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from oracle.core.audits import measures
from oracle.core.audits.audit import Audit, PairRow
from oracle.core.audits.facets import MUTATION, Facet, chosen_facets, facets_of
from oracle.core.audits.moves import Move, moves_of, with_places
from oracle.core.audits.slices import Slice, Standout, slices_of, standouts
from oracle.core.audits.tables import FORMAT_VERSION, AuditsAbout, AuditsPublication
from oracle.core.estimate import Estimate
from oracle.core.json_form import Hidden, Inline, JsonResult, Omittable
from oracle.core.publishing.exports import Exporter
from oracle.core.reporting.document import Document
from oracle.core.runs.run_report import RunReport

MOST_STANDOUTS, MOST_SLICES, EXAMPLES = 20, 50, 3


@dataclass(frozen=True)
class ObjectFindings(JsonResult):
    """These findings say how much of the decisions lies on the objects. `object_area` is what chance would give.

    The counts are of the pairs that kept their label. `unseen` is how many of those with both decisions off the object
    the oracle calls consistent.
    """

    images: int
    object_area: float
    on_object: Estimate
    off_object_rate: Estimate
    both_on: int
    moved_off: int
    moved_on: int
    both_off: int
    unseen: int
    examples: list[int]  # the numbers of such pairs, from different images

    @classmethod
    def of(cls, rows: Sequence[PairRow], threshold: float) -> Self | None:
        areas = {row.outcome.source: row.on_object.area for row in rows if row.on_object}
        if not areas:
            return None
        kept = [
            (row, row.on_object) for row in rows if row.on_object and row.outcome.same_label and not row.outcome.hunted
        ]
        cases = Counter(shares.is_off for _, shares in kept)
        unseen = [(row, shares) for row, shares in kept if all(shares.is_off) and row.state(threshold) == "consistent"]
        unseen.sort(key=lambda each: each[1].original + each[1].mutated)
        firsts: dict[int, int] = {}
        for row, _ in unseen:
            firsts.setdefault(row.outcome.source, row.number)
        return cls(
            len(areas),
            fmean(areas.values()),
            measures.ON_OBJECT.estimate(rows, threshold),
            measures.OFF_OBJECT.estimate(rows, threshold),
            cases[False, False],
            cases[False, True],
            cases[True, False],
            cases[True, True],
            len(unseen),
            list(firsts.values())[: 2 * EXAMPLES],
        )


@dataclass(frozen=True)
class Diagnosis(AuditsPublication):
    """A diagnosis has a run's findings and, for each way of slicing it, the figures of the 50 largest slices."""

    KIND = "run"

    format_version: int
    name: str
    findings: Inline[RunReport]
    standouts: list[Standout]
    slices_tested: int
    slices: dict[str, dict[str, Slice]]
    moves: list[Move]
    objects: Omittable[ObjectFindings]
    audit: Hidden[Audit]
    facets: Hidden[dict[str, Facet]]
    asked_for: Hidden[list[str]]  # the facets that the user named

    @classmethod
    def compute(cls, about: AuditsAbout, audits: Sequence[Audit], tables: Mapping[str, bytes]) -> Self:
        [audit] = audits
        rows, threshold, facets = audit.rows, audit.threshold, facets_of(audit.rows)
        asked_for = [each.name for each in chosen_facets(facets, about.options["by"])]
        slices = {
            name: slices_of(rows, facet, facet.largest(MOST_SLICES), threshold)
            for name, facet in facets.items()
            if facet.is_testable or name in (MUTATION, *asked_for)
        }
        return cls(
            FORMAT_VERSION,
            about.name,
            audit.description.report([row.outcome for row in rows]),
            *standouts(rows, facets.values(), threshold, MOST_STANDOUTS),
            slices,
            moves_of(rows, EXAMPLES),
            ObjectFindings.of(rows, threshold),
            audit,
            facets,
            asked_for,
        )

    def lay_out(self) -> Document:
        from oracle.core.audits.diagnosis_document import lay_out

        return lay_out(self)


def diagnose(audit: Audit, by: Sequence[str] = ()) -> Exporter[Diagnosis]:
    """Return the exporter of a run's report. `by` names facets to list, however small their slices are."""
    return Diagnosis.exporter(audit.name, [with_places(audit)], by=list(by))
