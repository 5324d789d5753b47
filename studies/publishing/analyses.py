"""This module lists the kinds of report on answers. A question names its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from oracle.core.reporting.document import Document
from studies.analysis.preference_report import PreferenceReport
from studies.analysis.region_report import RegionReport
from studies.analysis.report import Report
from studies.analysis.scale_report import ScaleReport
from studies.publishing import document, preference_document, prose, region_document, report_data, scale_document
from studies.publishing.report_data import About

AnyReport = Report | ScaleReport | PreferenceReport | RegionReport


@dataclass(frozen=True)
class Analysis:
    analyse: Callable[[About, Mapping[str, bytes]], AnyReport]
    lay_out: Callable[[About, Any], Document]
    planned: Callable[[About], list[str]]  # the sentences that describe it before there are answers


ANALYSES = {
    "ratings": Analysis(report_data.analyse, document.lay_out, prose.planned_analysis),
    "scale": Analysis(scale_document.analyse, scale_document.lay_out, scale_document.planned_analysis),
    "preference": Analysis(
        preference_document.analyse, preference_document.lay_out, preference_document.planned_analysis
    ),
    "regions": Analysis(region_document.analyse, region_document.lay_out, region_document.planned_analysis),
}
