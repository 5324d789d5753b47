from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from oracle.inputs import downloads
from oracle.inputs.forms.uploads import DatasetForm, ImageReadingForm
from oracle.models import Dataset, SourceImage
from oracle.platform.reading_views import reading_context
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of


def index(request: HttpRequest) -> HttpResponse:
    return render(request, "inputs/image_sets.html", {"page": page_of(Dataset.objects.select_related("job"), request)})


def create(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(DatasetForm, request), "inputs/image_set_form.html")


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset.objects.select_related("job"), pk=pk)
    classes = dataset.images.exclude(label="").values("label").annotate(images=Count("pk")).order_by("-images", "label")
    context = {"dataset": dataset, "page": page_of(dataset.images.all(), request, 60), "classes": classes[:20]}
    return render(request, "inputs/image_set.html", context | reading_context(dataset, ImageReadingForm))


def preview(request: HttpRequest, pk: int) -> HttpResponse:
    return downloads.preview(get_object_or_404(SourceImage, pk=pk))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Dataset, pk=pk), also_deleted="all its images", then="datasets")
