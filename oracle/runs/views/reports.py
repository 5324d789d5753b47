"""These pages show a run's diagnosis and a comparison of runs, serve their files, and start a repair."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from oracle.core.audits.facets import MUTATION, facets_of
from oracle.core.errors import InputError
from oracle.core.readers.as_read import AsRead
from oracle.core.runs.records import verdict_for
from oracle.models import Pair, Run
from oracle.platform.documents import cached, cached_for_page, exported_file
from oracle.platform.fields import errors_beside
from oracle.platform.responses import account, asked_id, form_for, form_page, page_of
from oracle.runs.forms.reports import AnnotationForm, ComparisonForm, RepairForm
from oracle.runs.repairs import why_not_repairable
from oracle.runs.reports import MOST_COMPARED, comparison_of, diagnosis_of, state_of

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
    is_busy = any(job.is_active for job in (run.job, run.annotation_job) if job)
    if not is_busy and run.pairs.exists():
        context["document"] = cached_for_page(state_of(run), lambda: diagnosis_of(run).publication.document)
    return render(request, "runs/diagnosis.html", context)


def diagnosis_file(request: HttpRequest, pk: int, name: str, ending: str) -> StreamingHttpResponse:
    run = get_object_or_404(Run, pk=pk)
    return exported_file(lambda: diagnosis_of(run), run.name, name, ending)


def repair(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    form = form_for(RepairForm, request, run=run)
    return form_page(request, form, "runs/repair_form.html", run=run, refusal=why_not_repairable(run))


def compare(request: HttpRequest) -> HttpResponse:
    runs, form = _asked_runs(request), ComparisonForm(request.GET)
    if not 2 <= len(runs) <= MOST_COMPARED:
        return render(request, "runs/compare.html", {"most": MOST_COMPARED})
    options = _options(form)
    context = {"runs": runs, "form": form, "may_download": True}
    try:
        found = cached(repr((list(map(state_of, runs)), options)), lambda: _compared(runs, options))
    except InputError as error:
        return render(request, "runs/compare.html", context | {"refusal": str(error)})
    numbers = found["numbers"]
    shown = request.GET.get("show") or next(name for name in SHOWN if numbers[name] or name == "all")
    page = page_of(numbers.get(shown, []), request, 12)
    columns = [_judged(run, [row[at] for row in page], found["threshold"]) for at, run in enumerate(runs)]
    tabs = [(name, title, len(numbers[name])) for name, title in SHOWN.items()]
    more = {"page": page, "rows": list(zip(*columns, strict=True)), "tabs": tabs, "shown": shown}
    return render(request, "runs/compare.html", context | found | more)


def comparison_file(request: HttpRequest, name: str, ending: str) -> StreamingHttpResponse:
    runs, form = _asked_runs(request), ComparisonForm(request.GET)
    if not form.is_valid():
        raise Http404
    return exported_file(lambda: comparison_of(runs, **_options(form)), "comparison", name, ending)


def _asked_runs(request: HttpRequest) -> list[Run]:
    """Return the runs in the query, oldest first, unless `before` names the one to start from."""
    wanted = [int(pk) for pk in request.GET.getlist("run") if pk.isdecimal() and len(pk) < 10]
    first = asked_id(request, "before")
    return sorted(Run.objects.filter(pk__in=wanted), key=lambda run: (run.pk != first, run.pk))


def _options(form: ComparisonForm) -> dict[str, Any]:
    """Return the valid options. The form shows the errors of the others."""
    form.is_valid()
    return {"threshold": form.cleaned_data.get("threshold"), "by": list(filter(None, [form.cleaned_data.get("by")]))}


def _compared(runs: list[Run], options: dict[str, Any]) -> dict[str, Any]:
    found = comparison_of(runs, **options).publication
    shared = list(zip(*([row.number for row in run.audit.rows] for run in found.runs), strict=True))
    by_first = {row[0]: row for row in shared}
    changed = {"failing": found.second.failing, "passing": found.second.passing}
    return {
        "document": found.document.for_a_page(),
        "threshold": found.threshold,
        "facets": [
            name
            for name, facet in facets_of(found.runs[0].audit.rows).items()
            if name != MUTATION and facet.is_testable
        ]
        if shared
        else [],
        "numbers": {name: [by_first[old.number] for old, _ in pairs] for name, pairs in changed.items()}
        | {"all": shared},
    }


def _judged(run: Run, numbers: list[int], threshold: float) -> list[Pair]:
    """Return these pairs with their verdicts at the comparison's threshold, which may not be their run's."""
    pairs = {pair.number: pair for pair in run.pairs.filter(number__in=numbers).select_related("original")}
    for pair in pairs.values():
        pair.verdict = verdict_for(same_label=pair.same_label, iou=pair.iou, threshold=threshold)
    return [pairs[number] for number in numbers]
