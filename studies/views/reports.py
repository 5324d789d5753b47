"""Researchers may read a report. Only admins may take it, and the answers, away."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render

from oracle.templatetags.embedding import data_url
from oracle.views.responses import account, csv_download, download
from studies import exports
from studies.analysis.figures import MEDIA_TYPES
from studies.models import Study
from studies.reports import report_on


def page(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    report = report_on(study)
    # Drawn from the same answers as the numbers beside it, which a second request would not be while people rate.
    figure = data_url(report.figure(), MEDIA_TYPES["svg"])
    return render(request, "studies/report.html", {"study": study, "report": report, "figure": figure})


def archive(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    study = for_export(request, pk)
    return download([exports.report_archive(study)], _title(study), "-report.zip", "application/zip")


def answers(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    study = for_export(request, pk)
    return csv_download(exports.answers_csv(study), _title(study), "-answers")


def for_export(request: HttpRequest, pk: int) -> Study:
    if not account(request).is_staff:
        raise PermissionDenied("Only an admin may download reports and answers.")
    return get_object_or_404(Study, pk=pk)


def _title(study: Study) -> str:
    return f"simulated {study.name}" if study.simulated and "simulated" not in study.name.lower() else study.name
