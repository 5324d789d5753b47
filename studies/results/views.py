"""These pages show reports on studies and on ratings from elsewhere.

Any member of the project may read a report, but only admins may download its files.
"""

from typing import Any

import numpy as np
from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.models import Run
from oracle.platform.documents import fragment, shown_context
from oracle.platform.fields import errors_beside
from oracle.platform.rereading import in_site_words
from oracle.platform.responses import asked_id, confirm_deletion, form_for, form_page, page_of, refusals_as_messages
from studies.analysis.marks import decode_marks
from studies.analysis.scale import metric_title
from studies.models import Item, Place, RatingSet, Study, Trial
from studies.results import computed, rater_groups, reports
from studies.results.computed import MOST_PICTURED, Reportable
from studies.results.consensus import consensus_regions, use_as_objects
from studies.results.downloads import preregistration_file, report_file, requested, saved_calibration
from studies.results.forms import RatingSetForm, ReadingForm
from studies.results.tallies import counted_trials, raters_of
from studies.stimuli.pictures import still_pictures, with_region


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
    initial = ReadingForm.initial_for(rating_set)
    if request.GET.get("metric") in rating_set.metrics:  # reading the file again keeps the metric that is on show
        initial["metric"] = request.GET["metric"]
    form = form_for(ReadingForm, request, initial=initial, auto_id="reading_%s")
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


def file(request: HttpRequest, kind: type[Reportable], pk: int, name: str, ending: str) -> HttpResponseBase:
    return report_file(request, _subject(kind, pk), name, ending)


@require_POST
def keep_calibration(request: HttpRequest, kind: type[Reportable], pk: int) -> HttpResponse:
    subject = _subject(kind, pk)
    try:
        return redirect(saved_calibration(request, subject))
    except InputError as error:
        messages.error(request, f"No calibration can be saved. {in_site_words(str(error))}")
        return redirect(subject)


def preregistration(request: HttpRequest, pk: int, ending: str) -> HttpResponseBase:
    return preregistration_file(request, get_object_or_404(Study, pk=pk), ending)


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
    choices = {"metrics": {name: metric_title(name) for name in metrics}, "metric": request.GET.get("metric")}
    return choices | shown_context(request, requested(request, computed.report_page, subject))


def curve(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    if not study.design.question.levels:
        raise Http404
    return fragment(request, computed.curve(study), "results/curve.html", "curve", study=study)
