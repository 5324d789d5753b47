"""These pages start, show and delete evaluations, and serve their files."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from oracle.models import Evaluation, FeatureTable, StoredModel
from oracle.platform.documents import shown_context
from oracle.platform.prefilling import asked_object
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of
from oracle.robustness.downloads import report_page, result_file
from oracle.robustness.forms import AttacksForm, EvaluationForm, HardeningForm


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(Evaluation.objects.select_related("job").defer("groups"), request)
    return render(
        request, "robustness/evaluations.html", {"page": page, "tables": FeatureTable.objects.select_related("job")}
    )


def create(request: HttpRequest) -> HttpResponse:
    form = form_for(EvaluationForm, request)
    form.initial = form.fitting_pair(asked_object(request, "model", StoredModel.objects))
    return form_page(request, form, "robustness/evaluation_form.html")


def upload_attacks(request: HttpRequest) -> HttpResponse:
    return form_page(
        request, form_for(AttacksForm, request), "platform/upload_form.html", title="Score attacks from another tool"
    )


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    evaluation = get_object_or_404(Evaluation.objects.select_related("job"), pk=pk)
    report = shown_context(request, report_page(evaluation), "document") if evaluation.result else {}
    form = form_for(HardeningForm, request, evaluation=evaluation)
    return form_page(request, form, "robustness/evaluation.html", evaluation=evaluation, may_download=True, **report)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(
        request, get_object_or_404(Evaluation, pk=pk), also_deleted="its results", then="evaluations"
    )


def file(request: HttpRequest, pk: int, name: str, ending: str) -> HttpResponseBase:
    return result_file(request, get_object_or_404(Evaluation, pk=pk), name, ending)
