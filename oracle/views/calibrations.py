import json

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404

from oracle.forms.calibrations import CalibrationFileForm, ThresholdForm
from oracle.models import Run, SavedCalibration
from oracle.views.responses import confirm_deletion, download, form_for, form_page, page_of


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(SavedCalibration.objects.all(), request)
    return form_page(request, form_for(CalibrationFileForm, request), "oracle/calibrations.html", page=page)


def apply(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    return form_page(request, form_for(ThresholdForm, request, run=run), "oracle/threshold_form.html", run=run)


def as_file(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    saved = get_object_or_404(SavedCalibration, pk=pk)
    return download([json.dumps(saved.stored, indent=1)], saved.name, "-calibration.json", "application/json")


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    saved = get_object_or_404(SavedCalibration, pk=pk)
    return confirm_deletion(
        request, saved, goes_too="the saved calibration, but runs that use it keep their threshold", then="calibrations"
    )
