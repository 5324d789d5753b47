"""The overview, and the error pages."""

from django.core.exceptions import TooManyFilesSent
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from oracle.core.limits import MAX_UPLOAD_FILES
from oracle.models import Dataset, Run
from studies.models import Study, Trial


def home(request: HttpRequest) -> HttpResponse:
    context = {
        "has_images": Dataset.objects.filter(size__gt=0).exists(),
        "runs": list(Run.objects.select_related("job")[:5]),
        "studies": list(Study.objects.all()[:5]),
        "reported": Study.objects.filter(places__trial__state=Trial.State.ANSWERED).first(),
    }
    return render(request, "home.html", context)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, TooManyFilesSent):
        return _error(400, "Too many files", f"One upload may hold {MAX_UPLOAD_FILES:,} files. Put them in a zip.")
    hint = "If the site is reached by a name of its own, start it with --public-url."
    return _error(400, "That request was not understood", hint)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(403, "Not allowed", str(exception) or "Your account may not do that.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _error(403, "That form has expired", "Go back, reload the page and try again. Signing in needs cookies.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(404, "There is nothing here", "The address may be incomplete, or what it led to has been deleted.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _error(500, "Something went wrong", "The cause is in the server's log. What was saved before is safe.")


def _error(status: int, title: str, message: str) -> HttpResponse:
    return render(None, "error.html", {"title": title, "message": message}, status=status)
