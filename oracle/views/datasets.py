from pathlib import PurePath

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from oracle.datasets import create_dataset, preview_of
from oracle.forms.uploads import DatasetForm
from oracle.models import Dataset, SourceImage
from oracle.views.responses import account, confirm_deletion, form_for, page_of, picture


def index(request: HttpRequest) -> HttpResponse:
    return render(request, "oracle/datasets.html", {"page": page_of(Dataset.objects.select_related("job"), request)})


def create(request: HttpRequest) -> HttpResponse:
    form = form_for(DatasetForm, request)
    if not form.is_valid():
        return render(request, "oracle/dataset_form.html", {"form": form})
    files = form.cleaned_data["uploads"]
    fallback = PurePath(files[0].name).stem[:90] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
    return redirect(create_dataset(name=form.cleaned_data["name"] or fallback, files=files, user=account(request)))


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset.objects.select_related("job"), pk=pk)
    classes = dataset.images.exclude(label="").values("label").annotate(images=Count("pk")).order_by("-images", "label")
    context = {"dataset": dataset, "page": page_of(dataset.images.all(), request, 60), "classes": classes[:20]}
    return render(request, "oracle/dataset.html", context)


def preview(request: HttpRequest, pk: int) -> HttpResponse:
    return picture(preview_of(get_object_or_404(SourceImage, pk=pk)))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Dataset, pk=pk), goes_too="all its images", then="datasets")
