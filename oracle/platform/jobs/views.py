from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from oracle.models import Job
from oracle.platform.jobs import queue


def progress(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    return render(request, "platform/job_progress.html", {"job": job}) if job.is_active else HttpResponseClientRefresh()


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    queue.cancel(get_object_or_404(Job, pk=pk))
    return _back(request)


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    queue.resume(get_object_or_404(Job, pk=pk))
    return _back(request)


def _back(request: HttpRequest) -> HttpResponse:
    page = request.POST.get("next", "")
    return redirect(page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else "home")
