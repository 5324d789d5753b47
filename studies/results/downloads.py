"""This module builds the report that a request asks for, as numbers, a file or a calibration, for pages and the API."""

from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404

from oracle.core.errors import InputError
from oracle.core.publishing.exports import MEDIA_TYPES
from oracle.models import SavedCalibration
from oracle.platform.documents import exported_file, missing_as_404
from oracle.platform.responses import account, asked_id, download
from oracle.runs.calibrations import save_calibration
from studies.models import RatingSet, Study
from studies.publishing.publication import Publication, exporter_of
from studies.publishing.report_data import RatingsData
from studies.results import rating_sets, reports
from studies.results.consensus import consensus_zip
from studies.results.preregistration import preregistration_of

Reportable = Study | RatingSet


def report_file(request: HttpRequest, subject: Reportable, name: str, ending: str) -> StreamingHttpResponse:
    if isinstance(subject, RatingSet) and subject.about and (name, ending) == ("rater-key", "csv"):
        return download([rating_sets.rater_key(subject)], subject.name, "-rater-key.csv", MEDIA_TYPES["csv"])
    if isinstance(subject, Study) and (name, ending) == ("consensus", "zip"):
        with missing_as_404():
            return download([consensus_zip(subject)], subject.name, "-consensus.zip", MEDIA_TYPES["zip"])
    with missing_as_404():
        report_data = requested_data(request, subject)
    is_unmarked = report_data.about.simulated and "simulated" not in subject.name.lower()
    title = f"simulated {subject.name}" if is_unmarked else subject.name
    return exported_file(lambda: exporter_of(report_data), title, name, ending)


def preregistration_file(study: Study, ending: str) -> StreamingHttpResponse:
    with missing_as_404():
        parts = preregistration_of(study).export(ending)
    return download(parts, study.name, f"-preregistration.{ending}", MEDIA_TYPES[ending])


def saved_calibration(request: HttpRequest, subject: Reportable) -> SavedCalibration:
    return save_calibration(publication_of(request, subject).calibration(), account(request))


def publication_of(request: HttpRequest, subject: Reportable) -> Publication:
    return exporter_of(requested_data(request, subject)).publication


def requested_data(request: HttpRequest, subject: Reportable) -> RatingsData:
    """Return the report data for the query's `metric` and, for a study, its `beside` and `by`."""
    metric, other = request.GET.get("metric", ""), asked_id(request, "beside")
    if isinstance(subject, RatingSet):
        if request.GET.get("by"):
            raise InputError("Only a study's raters have traits. Split uploaded ratings by reading them with `by`.")
        return rating_sets.report_data_of(subject, metric=metric)
    beside = get_object_or_404(Study, pk=other) if other else None
    return reports.report_data_of(subject, metric=metric, beside=beside, by=request.GET.get("by", ""))
