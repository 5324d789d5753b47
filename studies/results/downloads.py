"""This module gives the report that a request asks for, as a result, a file or a calibration, to pages and the API."""

from typing import TypeVar

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from oracle.core.publishing.exports import MEDIA_TYPES
from oracle.models import SavedCalibration
from oracle.platform.documents import result_download
from oracle.platform.responses import account, asked_id, download
from oracle.platform.results import Computation, Result
from oracle.runs.calibrations import save_calibration
from studies.models import RatingSet, Study
from studies.rating import exclusion
from studies.results import computed, rating_sets
from studies.results.computed import Reportable
from studies.results.consensus import consensus_file

Value = TypeVar("Value")


def requested(request: HttpRequest, kind: Computation[..., Value], subject: Reportable, **more: str) -> Result[Value]:
    """Return a report's result for the query's `metric` and, for a study, its `beside` and `by`."""
    subjects, other = [subject], asked_id(request, "beside")
    if isinstance(subject, Study):
        studies = [subject, *([get_object_or_404(Study, pk=other)] if other else [])]
        for study in studies:
            exclusion.settle_absent_raters(study)
        subjects = [*studies]
    return kind(*subjects, metric=request.GET.get("metric", ""), by=request.GET.get("by", ""), **more)


def report_file(request: HttpRequest, subject: Reportable, name: str, ending: str) -> HttpResponseBase:
    file = f"{name}.{ending}"
    if isinstance(subject, RatingSet) and subject.about and file == "rater-key.csv":
        return download([rating_sets.rater_key(subject)], subject.name, "-rater-key.csv", MEDIA_TYPES["csv"])
    if isinstance(subject, Study) and file == "consensus.zip":
        exclusion.settle_absent_raters(subject)
        return result_download(request, consensus_file(subject), subject.name, file)
    is_simulated = subject.simulated if isinstance(subject, Study) else (subject.about or {}).get("simulated")
    title = f"simulated {subject.name}" if is_simulated and "simulated" not in subject.name.lower() else subject.name
    return result_download(request, requested(request, computed.report_file, subject, file=file), title, file)


def preregistration_file(request: HttpRequest, study: Study, ending: str) -> HttpResponseBase:
    return result_download(
        request, computed.preregistration(study, ending=ending), study.name, f"preregistration.{ending}"
    )


def saved_calibration(request: HttpRequest, subject: Reportable) -> SavedCalibration:
    return save_calibration(requested(request, computed.calibration, subject).value(), account(request))
