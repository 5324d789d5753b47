from pathlib import PurePath

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from oracle import storage
from oracle.core.model_spec import PRETRAINED, TRAINABLE
from oracle.forms.models import TrainingForm, WeightsForm
from oracle.models import Dataset, Job, StoredModel
from oracle.stored_models import add_weights, start_training
from oracle.views.responses import account, confirm_deletion, form_for, page_of
from oracle.views.robustness import hardening_context


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(StoredModel.objects.select_related("job", "trained_on"), request)
    return render(request, "oracle/models.html", {"page": page, "pretrained": PRETRAINED})


def upload(request: HttpRequest) -> HttpResponse:
    form = form_for(WeightsForm, request)
    if not form.is_valid():
        return render(request, "oracle/weights_form.html", {"form": form})
    weights = form.cleaned_data["weights"]
    name = form.cleaned_data["name"] or PurePath(weights.name).stem[:120]
    return redirect(add_weights(name=name, spec=form.spec, weights=weights, user=account(request)))


def train(request: HttpRequest) -> HttpResponse:
    form = form_for(TrainingForm, request, initial={"dataset": request.GET.get("dataset")})
    if not form.is_valid():
        has_labels = Dataset.objects.filter(classes__gt=1).exists()
        return render(request, "oracle/training_form.html", {"form": form, "has_labels": has_labels})
    chosen = form.cleaned_data
    fallback = f"{TRAINABLE[chosen['architecture']].split(' (')[0]} ({chosen['dataset']})"[:120]
    chosen["name"] = chosen["name"] or fallback
    return redirect(start_training(**chosen, user=account(request)))


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    model = get_object_or_404(StoredModel, pk=pk)
    return render(request, "oracle/model.html", {"model": model} | hardening_context(model))


def weights(request: HttpRequest, pk: int) -> FileResponse:
    model = get_object_or_404(StoredModel, pk=pk, job__state=Job.State.DONE)
    file = storage.open_stored(model.weights)
    return FileResponse(file, as_attachment=True, filename=model.file_name, content_type="application/octet-stream")


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(StoredModel, pk=pk), goes_too="its weights", then="models")
