from typing import Any

from django.http import FileResponse, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render

from oracle.core.model_spec import PRETRAINED
from oracle.inputs import downloads
from oracle.inputs.forms.models import TrainingForm, WeightsForm, WeightsReadingForm
from oracle.models import Dataset, StoredModel
from oracle.platform.documents import cached_for_page
from oracle.platform.reading_views import reading_context
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of
from oracle.robustness.downloads import document_of
from oracle.runs.repairs import repair_of


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(StoredModel.objects.select_related("job", "trained_on"), request)
    return render(request, "inputs/models.html", {"page": page, "pretrained": PRETRAINED})


def upload(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(WeightsForm, request), "inputs/weights_form.html")


def train(request: HttpRequest) -> HttpResponse:
    form = form_for(TrainingForm, request, initial={"dataset": request.GET.get("dataset")})
    return form_page(
        request, form, "inputs/training_form.html", has_labels=Dataset.objects.filter(classes__gt=1).exists()
    )


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    model = get_object_or_404(StoredModel, pk=pk)
    return render(
        request,
        "inputs/model.html",
        {"model": model, "document": _report(model), "may_download": True} | reading_context(model, WeightsReadingForm),
    )


def report_file(request: HttpRequest, pk: int, name: str, ending: str) -> StreamingHttpResponse:
    return downloads.report_file(get_object_or_404(StoredModel, pk=pk), name, ending)


def weights(request: HttpRequest, pk: int) -> FileResponse:
    return downloads.weights(get_object_or_404(StoredModel, pk=pk))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(StoredModel, pk=pk), also_deleted="its weights", then="models")


def _report(model: StoredModel) -> Any:
    """Return the report on the model's hardening or repair, if it had one, ready for the page."""
    if model.repair:
        return cached_for_page(f"{model.name}{model.repair}", lambda: repair_of(model).publication.document)
    return model.hardening and cached_for_page(model.name + model.hardening, lambda: document_of(model))
