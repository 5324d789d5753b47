"""A researcher's pages for studies."""

import math

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.core.histogram import Histogram
from oracle.forms.fields import errors_beside
from oracle.views.responses import account, confirm_deletion, form_for, page_of
from studies import lifecycle
from studies.design.sampling import BINS
from studies.forms import StudyForm, runs_with_pairs
from studies.models import Study, Trial
from studies.reports import raters_of, tally_of
from studies.simulating import start_simulation


def index(request: HttpRequest) -> HttpResponse:
    counted = Count("places", Q(places__trial__state=Trial.State.ANSWERED))
    studies = Study.objects.select_related("run").annotate(needed=Count("places"), counted=counted).order_by("-pk")
    return render(request, "studies/studies.html", {"page": page_of(studies, request)})


def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk) if pk else Study(created_by=account(request))
    if study.state != Study.State.DRAFT:
        messages.error(request, "This study has been opened, so its design can no longer change.")
        return redirect(study)
    form = form_for(StudyForm, request, instance=study, initial={} if pk else {"run": request.GET.get("run")})
    if form.is_valid():
        with errors_beside(form, "run"):
            lifecycle.save_draft(study)
            if study.pairs < form.cleaned_data["pairs"]:
                messages.info(
                    request, f"The run has only {study.pairs:,} pairs that kept their label. All are in the study."
                )
            return redirect(study)
    return render(request, "studies/study_form.html", {"form": form, "has_runs": runs_with_pairs().exists()})


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study.objects.select_related("run", "job"), pk=pk)
    context: dict[str, object] = {"study": study, "tally": tally_of(study)}
    if request.headers.get("HX-Target") == "tally":
        return render(request, "studies/tally.html", context)
    entry = reverse("study-entry", args=[study.link])
    context |= {
        "link": settings.PUBLIC_URL + entry if settings.PUBLIC_URL else request.build_absolute_uri(entry),
        "is_local": not settings.PUBLIC_URL and request.get_host().startswith(("127.", "localhost", "[::1]")),
        "sample": Histogram.of(study.items.values_list("iou", flat=True), BINS),
        "fewest_raters": max(
            study.raters_per_pair,
            math.ceil(study.pairs * study.raters_per_pair / (study.set_size * study.sets_per_rater)),
        ),
    }
    return render(request, "studies/study.html", context)


@require_POST
def move(request: HttpRequest, pk: int, state: Study.State) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    try:
        lifecycle.move(study, state)
    except InputError as error:
        messages.error(request, str(error))
    return redirect(study)


@require_POST
def simulate(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(start_simulation(get_object_or_404(Study, pk=pk), user=account(request)))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    people = 0 if study.simulated else raters_of(study).count()
    if people and not account(request).is_staff:
        raise PermissionDenied("People have answered in this study, so only an admin may delete it.")
    goes_too = f"every answer that {people:,} {'person' if people == 1 else 'people'} gave" if people else "its design"
    return confirm_deletion(request, study, goes_too=goes_too, then="studies")
