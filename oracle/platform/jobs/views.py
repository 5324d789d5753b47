from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from oracle.models import Job
from oracle.platform.jobs import queue, waiting
from oracle.platform.responses import refusals_as_messages


def progress(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    waiting.find_a_worker(job)
    if job.kind == "deletion" and "HX-Request" not in request.headers:
        return _deletion(request, job)
    return render(request, "platform/job_progress.html", {"job": job}) if job.is_active else HttpResponseClientRefresh()


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        queue.cancel(get_object_or_404(Job, pk=pk))
    return _back(request)


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    queue.resume(get_object_or_404(Job, pk=pk))
    return _back(request)


def _deletion(request: HttpRequest, job: Job) -> HttpResponse:
    """Show how far the deletion of a large object has come, and go on to the next page once it is done."""
    if not job.is_done:
        return render(request, "platform/deleting.html", {"job": job})
    messages.success(request, f"Deleted {job.chunks.get().payload['name']}.")
    return _back(request)


def _back(request: HttpRequest) -> HttpResponse:
    page = request.POST.get("next") or request.GET.get("next", "")
    return redirect(page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else "home")
