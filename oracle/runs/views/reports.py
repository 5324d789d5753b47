"""These pages show a run's diagnosis and a comparison of runs, serve their files, and start a repair."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from oracle.core.readers.as_read import AsRead
from oracle.core.runs.records import verdict_for
from oracle.models import Pair, Run
from oracle.platform.documents import shown_context
from oracle.platform.fields import errors_beside
from oracle.platform.responses import account, asked_id, form_for, form_page, page_of
from oracle.runs import computed, downloads
from oracle.runs.forms.reports import AnnotationForm, ComparisonForm, RepairForm
from oracle.runs.repairs import why_not_repairable
from oracle.runs.reports import MOST_COMPARED

SHOWN = {"failing": "Newly failing", "passing": "Newly passing", "all": "All shared pairs"}
READINGS = {"objects": "The objects", "table": "The table"}


def diagnosis(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    form = form_for(AnnotationForm, request, run=run)
    if form.is_valid():
        with errors_beside(form, None):
            form.save(account(request))
            return redirect("run-report", pk)
    readings = {READINGS[name]: AsRead(**stored) for name, stored in run.annotations.items()}
    context = {
        "run": run,
        "form": form,
        "readings": readings,
        "may_download": True,
        "can_repair": not why_not_repairable(run),
    }
    is_busy = any(job.is_active for job in (run.job, run.annotation_job, run.change_job) if job)
    if not is_busy and run.pairs.exists():
        context |= shown_context(request, computed.diagnosis_page(run))
    return render(request, "runs/diagnosis.html", context)


def diagnosis_file(request: HttpRequest, pk: int, name: str, ending: str) -> HttpResponseBase:
    run = get_object_or_404(Run, pk=pk)
    return downloads.diagnosis(request, run, f"{name}.{ending}")


def repair(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    form = form_for(RepairForm, request, run=run)
    return form_page(request, form, "runs/repair_form.html", run=run, refusal=why_not_repairable(run))


def compare(request: HttpRequest) -> HttpResponse:
    runs, form = _asked_runs(request), ComparisonForm(request.GET)
    if not 2 <= len(runs) <= MOST_COMPARED:
        return render(request, "runs/compare.html", {"most": MOST_COMPARED})
    context: dict[str, Any] = {"runs": runs, "form": form, "may_download": True}
    context |= shown_context(request, computed.comparison_page(*runs, **_options(form)))
    if not (counts := context.get("counts")):
        return render(request, "runs/compare.html", context)
    listed = request.GET.get("show") or next(name for name in SHOWN if counts[name] or name == "all")
    page = page_of(computed.unpacked(context["numbers"][listed], len(runs)) if listed in SHOWN else [], request, 12)
    columns = [_judged(run, [int(row[at]) for row in page], context["threshold"]) for at, run in enumerate(runs)]
    tabs = [(name, title, counts[name]) for name, title in SHOWN.items()]
    more = {"page": page, "rows": list(zip(*columns, strict=True)), "tabs": tabs, "listed": listed}
    return render(request, "runs/compare.html", context | more)


def comparison_file(request: HttpRequest, name: str, ending: str) -> HttpResponseBase:
    runs, form = _asked_runs(request), ComparisonForm(request.GET)
    if not form.is_valid():
        raise Http404
    return downloads.comparison(request, runs, f"{name}.{ending}", **_options(form))


def _asked_runs(request: HttpRequest) -> list[Run]:
    """Return the runs in the query, oldest first, unless `before` names the one to start from."""
    wanted = [int(pk) for pk in request.GET.getlist("run") if pk.isdecimal() and len(pk) < 10]
    first = asked_id(request, "before")
    return sorted(Run.objects.filter(pk__in=wanted), key=lambda run: (run.pk != first, run.pk))


def _options(form: ComparisonForm) -> dict[str, Any]:
    """Return the valid options. The form shows the errors of the others."""
    form.is_valid()
    return {"threshold": form.cleaned_data.get("threshold"), "by": list(filter(None, [form.cleaned_data.get("by")]))}


def _judged(run: Run, numbers: list[int], threshold: float) -> list[Pair]:
    """Return these pairs with their verdicts at the comparison's threshold, which may not be their run's."""
    pairs = {pair.number: pair for pair in run.pairs.filter(number__in=numbers).select_related("original")}
    for pair in pairs.values():
        pair.verdict = verdict_for(same_label=pair.same_label, iou=pair.iou, threshold=threshold)
    return [pairs[number] for number in numbers]
