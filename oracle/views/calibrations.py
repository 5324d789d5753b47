import json

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from oracle.calibrations import judge_run, save_calibration, saved_as
from oracle.core.calibration import MOST_BYTES, CalibratedThreshold
from oracle.core.settings import PAPER_THRESHOLD
from oracle.forms.calibrations import CalibrationFileForm, ThresholdForm
from oracle.forms.fields import errors_beside
from oracle.models import Run, SavedCalibration
from oracle.views.responses import account, confirm_deletion, download, form_for, page_of


def index(request: HttpRequest) -> HttpResponse:
    form = form_for(CalibrationFileForm, request)
    if form.is_valid():
        with errors_beside(form, "file"):
            file = form.cleaned_data["file"]
            threshold = CalibratedThreshold.from_file(file.name, file.read(MOST_BYTES + 1))
            return redirect(save_calibration(threshold, account(request)))
    context = {"form": form, "page": page_of(SavedCalibration.objects.all(), request)}
    return render(request, "oracle/calibrations.html", context)


def apply(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    current = run.settings.calibration
    initial = {"calibration": saved_as(current), "threshold": PAPER_THRESHOLD if current else run.settings.threshold}
    form = form_for(ThresholdForm, request, initial=initial)
    if form.is_valid():
        with errors_beside(form, "calibration"):
            chosen = form.cleaned_data["calibration"]
            judge_run(run, chosen and chosen.threshold, form.cleaned_data["threshold"])
            return redirect(run)
    return render(request, "oracle/threshold_form.html", {"form": form, "run": run})


def as_file(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    saved = get_object_or_404(SavedCalibration, pk=pk)
    return download([json.dumps(saved.stored, indent=1)], saved.name, "-calibration.json", "application/json")


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    saved = get_object_or_404(SavedCalibration, pk=pk)
    return confirm_deletion(request, saved, goes_too="nothing else: runs that use it keep it", then="calibrations")
