"""A report with its description, in each form that it can take."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from django.template.loader import render_to_string

from oracle.core.reporting.document import Document
from oracle.core.runs.calibration import FORMAT_VERSION, CalibratedThreshold
from studies.analysis.report import Report
from studies.publishing.document import lay_out
from studies.publishing.prose import SIMULATED_NOTICE
from studies.publishing.report_data import About, analyse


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

    def numbers(self) -> dict[str, Any]:
        about = self.about
        return {
            "format_version": FORMAT_VERSION,
            "name": about.name,
            "simulated": about.simulated,
            **({"notice": SIMULATED_NOTICE} if about.simulated else {}),
            **({"metric": about.metric} if about.metric else {}),
            "question": about.question,
            "explanation": about.explanation,
            "finding": self.document.finding,
            **self.report.as_json(),
        }

    def as_json(self) -> str:
        return json.dumps(self.numbers(), indent=1, ensure_ascii=False, allow_nan=False)

    def calibration(self) -> CalibratedThreshold:
        """An InputError says why there is none."""
        return CalibratedThreshold.from_json(self.numbers())

    def as_pdf(self) -> bytes:
        from studies.publishing.pdf import as_pdf  # most web processes never need its library, so they spare the memory

        return as_pdf(self.document)

    def as_html(self) -> str:
        return render_to_string("platform/document_file.html", {"document": self.document.for_a_page()})
