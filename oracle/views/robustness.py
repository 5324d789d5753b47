"""Pages for evaluations, hardened models and feature tables."""

import hashlib
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from django.core.cache import cache
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string

from oracle import robustness, storage
from oracle.core.document import Document
from oracle.core.drawing import MEDIA_TYPES
from oracle.core.robustness.report import evaluation_document, hardening_document
from oracle.forms.fields import errors_beside
from oracle.forms.robustness import AttacksForm, EvaluationForm, HardeningForm, TableForm, TableTrainingForm
from oracle.models import Evaluation, FeatureTable, StoredModel
from oracle.stored_models import start_training
from oracle.views.responses import account, confirm_deletion, download, form_for, page_of

STORED_FILES = {"attacks.csv": "text/csv; charset=utf-8", "pairs.zip": "application/zip"}


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(Evaluation.objects.select_related("job").defer("groups"), request)
    return render(
        request, "oracle/evaluations.html", {"page": page, "tables": FeatureTable.objects.select_related("job")}
    )


def create(request: HttpRequest) -> HttpResponse:
    asked = request.GET.get("model", "")
    model = StoredModel.objects.filter(pk=int(asked)).first() if asked.isdecimal() and len(asked) < 10 else None
    source = model and (f"table:{model.table_id}" if model.table_id else f"images:{model.trained_on_id}")
    form = form_for(EvaluationForm, request, initial={"model": f"stored:{asked}", "source": source})
    if form.is_valid():
        with errors_beside(form, None):
            return redirect(robustness.start_evaluation(**form.arguments(), user=account(request)))
    return render(request, "oracle/evaluation_form.html", {"form": form})


def upload_attacks(request: HttpRequest) -> HttpResponse:
    form = form_for(AttacksForm, request)
    if not form.is_valid():
        return render(request, "oracle/upload_form.html", {"form": form, "title": "Score attacks from another tool"})
    file = form.cleaned_data["file"]
    name = form.cleaned_data["name"] or PurePath(file.name).stem[:120]
    return redirect(robustness.score_attacks(name=name, file=file, user=account(request)))


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    evaluation = get_object_or_404(Evaluation.objects.select_related("job"), pk=pk)
    form = form_for(HardeningForm, request, evaluation=evaluation)
    if form.is_valid():
        with errors_beside(form, "groups"):
            return redirect(
                robustness.start_hardening(evaluation=evaluation, **form.cleaned_data, user=account(request))
            )
    document = evaluation.findings and _for_a_page(evaluation.result, lambda: _document(evaluation))
    context = {"evaluation": evaluation, "form": form, "document": document, "may_download": True}
    return render(request, "oracle/evaluation.html", context)


def hardening_context(model: StoredModel) -> dict[str, Any]:
    return (
        {"document": _for_a_page(model.hardening, lambda: _document(model)), "may_download": True}
        if model.hardening
        else {}
    )


def file(
    request: HttpRequest, kind: type[Evaluation | StoredModel], pk: int, name: str, ending: str
) -> StreamingHttpResponse:
    subject = get_object_or_404(Evaluation, pk=pk) if kind is Evaluation else get_object_or_404(StoredModel, pk=pk)
    result, whole = subject.result if isinstance(subject, Evaluation) else subject.hardening, f"{name}.{ending}"
    if not result:
        raise Http404
    if isinstance(subject, Evaluation) and whole in STORED_FILES and (subject.has_pairs or name != "pairs"):
        return download([storage.read(f"{subject.folder}/{whole}")], subject.name, f"-{whole}", STORED_FILES[whole])
    if whole == "result.json":
        return download([result], subject.name, f"-{whole}", "application/json")
    document = _document(subject)
    if whole == "report.html":
        page = render_to_string("document_file.html", {"document": document.for_a_page()})
        return download([page], subject.name, f"-{whole}", "text/html; charset=utf-8")
    charts = {chart.name: chart for chart in document.charts}
    if name not in charts or ending not in MEDIA_TYPES:
        raise Http404
    return download([charts[name].file(ending)], subject.name, f"-{whole}", MEDIA_TYPES[ending])


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Evaluation, pk=pk), goes_too="its results", then="evaluations")


def upload_table(request: HttpRequest) -> HttpResponse:
    form = form_for(TableForm, request)
    if not form.is_valid():
        return render(request, "oracle/upload_form.html", {"form": form, "title": "Add a feature table"})
    given = form.cleaned_data
    table = robustness.create_table(
        name=given["name"] or PurePath(given["file"].name).stem[:120],
        files=[given["file"], *filter(None, [given["ranges"]])],
        label=given["label"],
        group=given["group"],
        fixed=[part.strip() for part in given["fixed"].split(",") if part.strip()],
        user=account(request),
    )
    return redirect(table)


def table(request: HttpRequest, pk: int) -> HttpResponse:
    found, form = (
        get_object_or_404(FeatureTable.objects.select_related("job"), pk=pk),
        form_for(TableTrainingForm, request),
    )
    if found.summary and form.is_valid():
        name = f"{form.cleaned_data['architecture']} ({found.name})"[:120]
        return redirect(start_training(name=name, dataset=found, **form.cleaned_data, user=account(request)))
    return render(request, "oracle/table.html", {"table": found, "form": form})


def delete_table(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(FeatureTable, pk=pk), goes_too="its rows", then="evaluations")


def _document(subject: Evaluation | StoredModel) -> Document:
    lay_out = evaluation_document if isinstance(subject, Evaluation) else hardening_document
    return lay_out(subject.name, subject.findings or {})


def _for_a_page(result: str, document: Callable[[], Document]) -> Any:
    key = hashlib.sha256(result.encode()).hexdigest()
    return cache.get_or_set(f"robustness-{key}", lambda: document().for_a_page(), 3600)
