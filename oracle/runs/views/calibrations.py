from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404

from oracle.models import Run, SavedCalibration
from oracle.platform.jobs.waiting import patience_of
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of
from oracle.runs import downloads
from oracle.runs.forms.calibrations import CalibrationFileForm, ThresholdForm


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(SavedCalibration.objects.all(), request)
    return form_page(request, form_for(CalibrationFileForm, request), "runs/calibrations.html", page=page)


def apply(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    form = form_for(ThresholdForm, request, run=run, patience=patience_of(request))
    return form_page(request, form, "runs/threshold_form.html", run=run)


def as_file(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    return downloads.calibration_file(get_object_or_404(SavedCalibration, pk=pk))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    saved = get_object_or_404(SavedCalibration, pk=pk)
    return confirm_deletion(
        request,
        saved,
        also_deleted="the saved calibration, but runs that use it keep their threshold",
        then="calibrations",
    )
