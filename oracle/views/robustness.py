"""Pages for evaluations, hardened models and feature tables."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render

from oracle import storage
from oracle.core.document import Document
from oracle.core.robustness.report import evaluation_document, hardening_document
from oracle.forms.robustness import AttacksForm, EvaluationForm, HardeningForm, TableForm, TableTrainingForm
from oracle.models import Evaluation, FeatureTable, StoredModel
from oracle.views.documents import document_file, shown_once
from oracle.views.responses import asked_id, confirm_deletion, download, form_for, form_page, page_of

STORED_FILES = {"attacks.csv": "text/csv; charset=utf-8", "pairs.zip": "application/zip"}


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(Evaluation.objects.select_related("job").defer("groups"), request)
    return render(
        request, "oracle/evaluations.html", {"page": page, "tables": FeatureTable.objects.select_related("job")}
    )


def create(request: HttpRequest) -> HttpResponse:
    asked = asked_id(request, "model")
    model = StoredModel.objects.filter(pk=asked or 0).first()
    source = model and (f"table:{model.table_id}" if model.table_id else f"images:{model.trained_on_id}")
    form = form_for(EvaluationForm, request, initial={"model": f"stored:{asked}", "source": source})
    return form_page(request, form, "oracle/evaluation_form.html")


def upload_attacks(request: HttpRequest) -> HttpResponse:
    return form_page(
        request, form_for(AttacksForm, request), "oracle/upload_form.html", title="Score attacks from another tool"
    )


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    evaluation = get_object_or_404(Evaluation.objects.select_related("job"), pk=pk)
    document = evaluation.findings and shown_once(evaluation.name + evaluation.result, lambda: _document(evaluation))
    form = form_for(HardeningForm, request, evaluation=evaluation)
    return form_page(
        request, form, "oracle/evaluation.html", evaluation=evaluation, document=document, may_download=True
    )


def hardening_context(model: StoredModel) -> dict[str, Any]:
    return (
        {"document": shown_once(model.name + model.hardening, lambda: _document(model)), "may_download": True}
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
    return document_file(_document(subject), name, ending)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Evaluation, pk=pk), goes_too="its results", then="evaluations")


def upload_table(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(TableForm, request), "oracle/upload_form.html", title="Add a feature table")


def table(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(FeatureTable.objects.select_related("job"), pk=pk)
    return form_page(request, form_for(TableTrainingForm, request, table=found), "oracle/table.html", table=found)


def delete_table(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(FeatureTable, pk=pk), goes_too="its rows", then="evaluations")


def _document(subject: Evaluation | StoredModel) -> Document:
    lay_out = evaluation_document if isinstance(subject, Evaluation) else hardening_document
    return lay_out(subject.name, subject.findings or {})
