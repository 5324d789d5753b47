"""A publication joins a report on ratings to its description, and gives its numbers, document and calibration."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from oracle.core.errors import InputError
from oracle.core.json_form import Inline, Omittable
from oracle.core.provenance import Provenance, digest_of
from oracle.core.publishing.exports import Exporter
from oracle.core.publishing.publication import BasePublication
from oracle.core.reporting.document import SIMULATED_NOTICE, Document
from oracle.core.runs.calibration import FORMAT_VERSION, CalibratedThreshold
from studies.publishing.analyses import ANALYSES, AnyReport
from studies.publishing.report_data import ANSWERS, CHECKS, COMPARED, DECISIONS, About, RatingsData


@dataclass(frozen=True)
class _PublicationJson:
    """A report has the same keys here as in its archive's `report.json`."""

    format_version: int
    name: str
    simulated: bool
    notice: Omittable[str]
    metric: Omittable[str]
    question: str
    explanation: dict[str, str] | None
    finding: str
    provenance: Provenance
    run_provenance: dict[str, dict[str, str]]
    analysis: str
    report: Inline[AnyReport]


@dataclass(frozen=True)
class Publication(BasePublication):
    KIND, TABLES = "ratings", (ANSWERS, CHECKS, COMPARED, DECISIONS)

    about: About
    report: AnyReport
    provenance: Provenance

    @classmethod
    def of(cls, about: About, tables: Mapping[str, bytes]) -> Self:
        report = ANALYSES[about.analysis].analyse(about, tables)
        return cls(about, report, Provenance.here(data=digest_of([tables[ANSWERS]])))

    @classmethod
    def from_archive(cls, about: dict[str, Any], tables: Mapping[str, bytes]) -> Self:
        return cls.of(About(**about), tables)

    def lay_out(self) -> Document:
        document = ANALYSES[self.about.analysis].lay_out(self.about, self.report)
        facts = document.facts | self.provenance.facts()
        for name, stored in self.about.runs.items():
            facts |= Provenance.from_json(stored).facts(name)
        is_of_a_study = self.about.needed is not None
        return replace(document, facts=facts, is_rehearsal=self.about.simulated and is_of_a_study)

    def json_form(self) -> _PublicationJson:
        return _PublicationJson(
            format_version=FORMAT_VERSION,
            name=self.about.name,
            simulated=self.about.simulated,
            notice=SIMULATED_NOTICE if self.about.simulated else None,
            metric=self.about.metric or None,
            question=self.about.question,
            explanation=self.about.explanation,
            finding=self.document.finding,
            provenance=self.provenance,
            run_provenance=self.about.runs,
            analysis=self.about.analysis,
            report=self.report,
        )

    def calibration(self) -> CalibratedThreshold:
        """Return the report's threshold as a calibration. If it gives none, an InputError says why."""
        if self.about.analysis != "ratings":
            raise InputError("Only raters who said whether two decisions are the same can calibrate a run.")
        return CalibratedThreshold.from_json(self.numbers())

    def more_files(self) -> dict[str, str]:
        try:
            return {"calibration.json": json.dumps(self.calibration().as_json(), indent=1)}
        except InputError:
            return {}


def exporter_of(report_data: RatingsData) -> Exporter[Publication]:
    return Exporter(report_data, Publication, partial(Publication.of, report_data.about))
