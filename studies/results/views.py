"""These pages show reports on studies and on ratings from elsewhere.

Any member of the project may read a report, but only admins may download its files.
"""

import hashlib
from typing import Any

from django.contrib import messages
from django.core.cache import cache
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.platform.fields import errors_beside
from oracle.platform.responses import confirm_deletion, form_for, form_page
from studies.analysis.scale import metric_title
from studies.models import Place, RatingSet, Study, Trial
from studies.publishing.publication import Publication
from studies.results import reports
from studies.results.downloads import Reportable, report_file, requested_data, saved_calibration
from studies.results.forms import RatingSetForm, ReadingForm
from studies.results.monitor import curve_so_far, fingerprint
from studies.results.study_tables import metrics_of
from studies.results.tallies import counted_trials, raters_of

MOST_PICTURED = 6


def study_report(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    context: dict[str, Any] = {"study": study}
    if counted_trials(study).exists():
        answered = Place.objects.filter(study=OuterRef("pk"), trial__state=Trial.State.ANSWERED)
        others = [other for other in Study.objects.filter(Exists(answered)) if reports.is_comparable(study, other)]
        context |= _report_context(request, study, metrics_of(study)) | {"others": others}
        items = (
            study.items.filter(name__in=context.get("disputed", ())).exclude(pair=None).select_related("pair__original")
        )
        context["pictured"] = [
            item.pair for item in sorted(items, key=lambda item: context["disputed"].index(item.name))
        ]
    else:
        context["excluded"] = raters_of(study).filter(excluded=True).count()
    return render(request, "results/report.html", context)


def rating_set_report(request: HttpRequest, pk: int) -> HttpResponse:
    rating_set = get_object_or_404(RatingSet.objects.select_related("job"), pk=pk)
    form = form_for(ReadingForm, request, initial=ReadingForm.initial_for(rating_set), auto_id="reading_%s")
    if form.is_valid():
        with errors_beside(form, None):
            form.apply(rating_set)
            return redirect(rating_set)
    shown = _report_context(request, rating_set, rating_set.metrics) if rating_set.about else {}
    return render(
        request,
        "results/rating_set.html",
        shown
        | {"rating_set": rating_set, "upload": rating_set, "reading_form": form.with_asked_first(rating_set.job.error)},
    )


def upload_ratings(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(RatingSetForm, request), "results/rating_set_form.html")


def delete_ratings(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(
        request, get_object_or_404(RatingSet, pk=pk), also_deleted="the uploaded file", then="studies"
    )


def file(request: HttpRequest, kind: type[Reportable], pk: int, name: str, ending: str) -> StreamingHttpResponse:
    return report_file(request, _subject(kind, pk), name, ending)


@require_POST
def keep_calibration(request: HttpRequest, kind: type[Reportable], pk: int) -> HttpResponse:
    subject = _subject(kind, pk)
    try:
        return redirect(saved_calibration(request, subject))
    except InputError as error:
        messages.error(request, f"No calibration can be saved. {error}")
        return redirect(subject)


def _subject(kind: type[Reportable], pk: int) -> Reportable:
    return get_object_or_404(Study, pk=pk) if kind is Study else get_object_or_404(RatingSet, pk=pk)


def _report_context(request: HttpRequest, subject: Reportable, metrics: list[str]) -> dict[str, Any]:
    """Return the context of a report's page. The report is cached for an hour, under a hash of its data."""

    def compute() -> dict[str, Any]:
        publication = Publication.of(report_data.about, tables)
        disputes = publication.report.detection.disputes if publication.report.detection else []
        try:
            can_calibrate = bool(publication.calibration())
        except InputError:
            can_calibrate = False
        lacks_recipe = report_data.about.metric.lower() == "iou" and not report_data.about.explanation
        disputed = [each.item for each in disputes[:MOST_PICTURED]]
        return {
            "document": publication.document.for_a_page(),
            "disputed": disputed,
            "can_calibrate": can_calibrate,
            "lacks_recipe": lacks_recipe,
        }

    choices = {"metrics": {name: metric_title(name) for name in metrics}}
    try:
        report_data = requested_data(request, subject)
        tables = report_data.written(Publication.TABLES)
        digest = hashlib.sha256(repr(report_data.about).encode())
        for table in tables.values():
            digest.update(table)
        found = cache.get_or_set(f"report-{digest.hexdigest()}", compute, 3600) or {}
    except InputError as error:
        return choices | {"problem": str(error)}
    return found | choices | {"metric": request.GET.get("metric") or report_data.about.metric}


def curve(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    context = cache.get_or_set(f"curve-{fingerprint(study)}", lambda: curve_so_far(study), 3600) or {}
    return render(request, "results/curve.html", context | {"study": study})
