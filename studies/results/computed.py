"""This module defines what workers compute of a study or of uploaded ratings: the report, its files and the curve.

A report's subjects are the study or the rating set and, optionally, a study to set beside it.
"""

from collections.abc import Iterable
from typing import Any

from oracle.core.errors import InputError
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.platform.documents import drawn, exported
from oracle.platform.results import announce, computation
from studies.analysis.report import Report
from studies.models import RatingSet, Study
from studies.publishing.publication import Publication, exporter_of
from studies.publishing.report_data import RatingsData
from studies.results import rating_sets, reports
from studies.results.monitor import curve_so_far
from studies.results.preregistration import preregistration_of

Reportable = Study | RatingSet
MOST_PICTURED = 6
READING = "Reading the answers"


@computation(READING)
def report_page(subject: Reportable, beside: Study | None = None, *, metric: str, by: str) -> dict[str, Any]:
    publication = _publication(subject, beside, metric, by)
    report, about = publication.report, publication.about
    disputes = report.detection.disputes if isinstance(report, Report) and report.detection else []
    try:
        can_calibrate = bool(publication.calibration())
    except InputError:
        can_calibrate = False
    return {
        "document": drawn(publication.document),
        "disputed": [each.item for each in disputes[:MOST_PICTURED]],
        "can_calibrate": can_calibrate,
        "lacks_recipe": about.analysis == "ratings" and about.metric.lower() == "iou" and not about.explanation,
        "metric": metric or about.metric,
    }


@computation(READING)
def report_numbers(subject: Reportable, beside: Study | None = None, *, metric: str, by: str) -> dict[str, Any]:
    return _publication(subject, beside, metric, by).numbers()


@computation(READING)
def calibration(subject: Reportable, beside: Study | None = None, *, metric: str, by: str) -> CalibratedThreshold:
    return _publication(subject, beside, metric, by).calibration()


@computation(READING)
def report_file(
    subject: Reportable, beside: Study | None = None, *, metric: str, by: str, file: str
) -> Iterable[bytes]:
    return exported(exporter_of(_data(subject, beside, metric, by)), file)


@computation("Writing the preregistration")
def preregistration(study: Study, *, ending: str) -> Iterable[bytes]:
    study.require_sampled()
    return preregistration_of(study).export(ending)


@computation("Fitting the curve")
def curve(study: Study) -> dict[str, Any]:
    return curve_so_far(study)


def _publication(subject: Reportable, beside: Study | None, metric: str, by: str) -> Publication:
    exporter = exporter_of(_data(subject, beside, metric, by))
    tables = exporter.tables
    announce("Computing the report")
    return exporter.publish(tables)


def _data(subject: Reportable, beside: Study | None, metric: str, by: str) -> RatingsData:
    if isinstance(subject, Study):
        return reports.report_data_of(subject, metric=metric, beside=beside, by=by)
    if by:
        raise InputError("Only a study's raters have traits. Split uploaded ratings by reading them with `by`.")
    return rating_sets.report_data_of(subject, metric=metric)
