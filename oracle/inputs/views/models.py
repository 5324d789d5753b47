from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from oracle.core.model_spec import PRETRAINED
from oracle.inputs import downloads
from oracle.inputs.forms.models import TrainingForm, WeightsForm, WeightsReadingForm
from oracle.models import Dataset, StoredModel
from oracle.platform.documents import shown_context
from oracle.platform.reading_views import reading_context
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of
from oracle.robustness.downloads import report_page
from oracle.runs.computed import repair_page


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
    page = repair_page if model.repair else report_page
    report = shown_context(request, page(model), "document") if model.repair or model.hardening else {}
    context = {"model": model, "may_download": True} | report | reading_context(model, WeightsReadingForm)
    return render(request, "inputs/model.html", context)


def report_file(request: HttpRequest, pk: int, name: str, ending: str) -> HttpResponseBase:
    return downloads.report_file(request, get_object_or_404(StoredModel, pk=pk), name, ending)


def weights(request: HttpRequest, pk: int) -> FileResponse:
    return downloads.weights(get_object_or_404(StoredModel, pk=pk))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(StoredModel, pk=pk), also_deleted="its weights", then="models")
