"""A publication joins a report to its description, and renders it as JSON, PDF, HTML or a calibration."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from django.template.loader import render_to_string

from oracle.core.json_form import Inline, Omittable, json_object
from oracle.core.reporting.document import Document
from oracle.core.runs.calibration import FORMAT_VERSION, CalibratedThreshold
from studies.analysis.report import Report
from studies.publishing.document import lay_out
from studies.publishing.prose import SIMULATED_NOTICE
from studies.publishing.report_data import About, analyse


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
    report: Inline[Report]


@dataclass(frozen=True)
class Publication:
    about: About
    report: Report

    @classmethod
    def of(cls, about: About, tables: Mapping[str, bytes]) -> Self:
        return cls(about, analyse(about, tables))

    @cached_property
    def document(self) -> Document:
        return lay_out(self.about, self.report)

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
            report=self.report,
        )

    def numbers(self) -> dict[str, Any]:
        return json_object(self)

    def as_json(self) -> str:
        return json.dumps(self.numbers(), indent=1, ensure_ascii=False, allow_nan=False)

    def calibration(self) -> CalibratedThreshold:
        """Return the report's threshold as a calibration. If it gives none, an InputError says why."""
        return CalibratedThreshold.from_json(self.numbers())

    def as_pdf(self) -> bytes:
        from studies.publishing.pdf import as_pdf  # imported late, to spare most web processes reportlab's memory

        return as_pdf(self.document)

    def as_html(self) -> str:
        return render_to_string("platform/document_file.html", {"document": self.document.for_a_page()})
