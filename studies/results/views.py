"""These pages show reports on studies and on ratings from elsewhere.

Any member of the project may read a report, but only admins may download its files.
"""

import hashlib
from typing import Any

import numpy as np
from django.contrib import messages
from django.core.cache import cache
from django.db.models import Exists, OuterRef
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.models import Run
from oracle.platform.fields import errors_beside
from oracle.platform.responses import asked_id, confirm_deletion, form_for, form_page, page_of, refusals_as_messages
from studies.analysis.marks import decode_marks
from studies.analysis.report import Report
from studies.analysis.scale import metric_title
from studies.models import Item, Place, RatingSet, Study, Trial
from studies.publishing.publication import Publication
from studies.results import rater_groups, reports
from studies.results.consensus import consensus_regions, use_as_objects
from studies.results.downloads import Reportable, preregistration_file, report_file, requested_data, saved_calibration
from studies.results.forms import RatingSetForm, ReadingForm
from studies.results.monitor import curve_so_far, fingerprint
from studies.results.tallies import counted_trials, raters_of
from studies.stimuli.pictures import still_pictures, with_region

MOST_PICTURED = 6


def study_report(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    context: dict[str, Any] = {"study": study}
    if counted_trials(study).exists():
        answered = Place.objects.filter(study=OuterRef("pk"), trial__state=Trial.State.ANSWERED)
        others = [other for other in Study.objects.filter(Exists(answered)) if reports.is_comparable(study, other)]
        context |= _report_context(request, study, reports.metrics_to_plot(study)) | {"others": others}
        context["traits"] = rater_groups.TRAITS if rater_groups.has_demographics(study) else {}
        items = (
            study.items.filter(name__in=context.get("disputed", ())).exclude(pair=None).select_related("pair__original")
        )
        context["pictured"] = [
            item.pair for item in sorted(items, key=lambda item: context["disputed"].index(item.name))
        ]
        if study.design.question.unit == "image":
            context["marked"] = page_of(study.sampled.order_by("number"), request, MOST_PICTURED)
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


def preregistration(request: HttpRequest, pk: int, ending: str) -> StreamingHttpResponse:
    return preregistration_file(get_object_or_404(Study, pk=pk), ending)


@require_POST
def objects_for_a_run(request: HttpRequest, pk: int) -> HttpResponse:
    study, run = get_object_or_404(Study, pk=pk), get_object_or_404(Run, pk=asked_id(request, "run") or 0)
    with refusals_as_messages(request):
        use_as_objects(study, run)
        return redirect("run-report", run.pk)
    return redirect("report", pk)


def item_picture(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    """Return one of an item's pictures: one of the question's slots, "consensus", or "decision-" and a position."""
    item = get_object_or_404(Item, pk=pk)
    design = item.study.design
    regions = {f"decision-{at}": each.get("region") for at, each in enumerate(item.decisions)}
    gold = design.gold[item.number - item.study.pairs].answer if item.number >= item.study.pairs else ""
    try:
        if name == "consensus" and design.question.unit == "image":
            data = with_region(item, dict(consensus_regions(item.study, [item])).get(pk, np.zeros((1, 1), bool)))
        elif region := regions.get(name):
            data = with_region(item, decode_marks(region))
        else:
            data = still_pictures(design, item, gold)[name]
    except (KeyError, FileNotFoundError, InputError) as error:
        raise Http404 from error
    return HttpResponse(data, "image/png")


def _subject(kind: type[Reportable], pk: int) -> Reportable:
    return get_object_or_404(Study, pk=pk) if kind is Study else get_object_or_404(RatingSet, pk=pk)


def _report_context(request: HttpRequest, subject: Reportable, metrics: list[str]) -> dict[str, Any]:
    """Return the context of a report's page. The report is cached for an hour, under a hash of its data."""

    def compute() -> dict[str, Any]:
        publication = Publication.of(report_data.about, tables)
        report = publication.report
        disputes = report.detection.disputes if isinstance(report, Report) and report.detection else []
        try:
            can_calibrate = bool(publication.calibration())
        except InputError:
            can_calibrate = False
        about = report_data.about
        lacks_recipe = about.analysis == "ratings" and about.metric.lower() == "iou" and not about.explanation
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
    if not study.design.question.levels:
        raise Http404
    context = cache.get_or_set(f"curve-{fingerprint(study)}", lambda: curve_so_far(study), 3600) or {}
    return render(request, "results/curve.html", context | {"study": study})
