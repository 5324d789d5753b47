from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.mutations import MUTATIONS
from oracle.models import Dataset, Run, StoredModel
from oracle.platform.documents import shown_context
from oracle.platform.prefilling import asked_object
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of, refusals_as_messages
from oracle.runs import downloads
from oracle.runs.computed import findings
from oracle.runs.confirmation import confirm_run
from oracle.runs.findings import pair_counts, run_report
from oracle.runs.forms.gallery import GalleryForm
from oracle.runs.forms.runs import STORED, RunForm, RunImportForm


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(Run.objects.select_related("job", "change_job", "dataset"), request)
    counts = pair_counts(page)
    return render(request, "runs/runs.html", {"page": page, "rows": [(run, counts[run.pk]) for run in page]})


def create(request: HttpRequest) -> HttpResponse:
    like = asked_object(request, "like", Run.objects)
    form = form_for(RunForm, request, initial=_initial(request, like))
    has_images = Dataset.objects.filter(size__gt=0).exists()
    page = form_page(request, form, "runs/run_form.html", has_images=has_images, like=like)
    if form.is_valid() and form.notice:
        messages.warning(request, form.notice)
    return page


def upload(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(RunImportForm, request), "runs/run_import_form.html")


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("job", "dataset"), pk=pk)
    gallery = GalleryForm(run, request.GET)
    context = {"run": run, "gallery": gallery, "page": page_of(gallery.pairs(), request, 18), "linked": True}
    if request.headers.get("HX-Target") == "gallery":
        return render(request, "runs/gallery.html", context)
    return render(request, "runs/run.html", context | _findings(request, run) | {"has_pairs": run.pairs.exists()})


@require_POST
def confirm(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with refusals_as_messages(request):
        confirm_run(run)
    return redirect(run)


def table(request: HttpRequest, pk: int) -> HttpResponseBase:
    return downloads.pairs_table(request, get_object_or_404(Run, pk=pk))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Run, pk=pk), also_deleted="all its pairs", then="runs")


def _initial(request: HttpRequest, like: Run | None) -> dict[str, Any]:
    model = asked_object(request, "model", StoredModel.objects)
    if like:
        return RunForm.initial_like(like) | ({"model": f"{STORED}{model.pk}", "other_model": ""} if model else {})
    # The page names its recipe, so that typing a threshold does not switch to the paper's masks.
    recipe = {"recipe": DEFAULT_EXPLANATION.recipe}
    if model:
        quick = [name for name, each in MUTATIONS.items() if each.is_default and not each.slow and model.takes(each)]
        return {"model": f"{STORED}{model.pk}", "dataset": model.trained_on_id, "mutations": quick, **recipe}
    dataset = asked_object(request, "dataset", Dataset.objects)
    return {"dataset": dataset and dataset.pk, **recipe}


def _findings(request: HttpRequest, run: Run) -> dict[str, Any]:
    if run.change_job and not run.change_job.is_done:  # its verdicts mix two thresholds
        return {}
    # A small run's findings take milliseconds, which is less than a job would.
    return shown_context(request, findings(run), "report") if run.is_large() else {"report": run_report(run)}
