"""This module limits the size of requests, and makes room for uploads of many files."""

import sys
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from evalsite.http.errors import ask_for_a_token, refusal
from oracle.core.readers.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.platform.api.errors import is_api
from oracle.platform.disk import DISK_FULL, spare_bytes

MAX_ANONYMOUS_BYTES = 64 * 1024
View = Callable[[HttpRequest], HttpResponse]


def refuse_large_requests(get_response: View) -> View:
    """Refuse a request whose declared length is too large, before any of its body is read."""

    def middleware(request: HttpRequest) -> HttpResponse:
        declared = request.headers.get("Content-Length", "")
        size = int(declared) if declared.isdecimal() else 0
        if size <= MAX_ANONYMOUS_BYTES:
            return get_response(request)
        if not request.user.is_authenticated:
            if is_api(request):
                return ask_for_a_token(request)
            status, message = 413, "You are not signed in, or were signed out. Sign in, then upload again."
        elif size > MAX_UPLOAD_BYTES:
            status, message = 413, f"The limit for one upload is {gigabytes(MAX_UPLOAD_BYTES)}. Send it in parts."
        elif 2 * size > spare_bytes():  # an upload takes the space twice: as received, and as stored
            status, message = 507, DISK_FULL
        else:
            return get_response(request)
        return refusal(request, status, "That upload was refused", message)

    return middleware


def allow_many_open_files() -> None:
    """Raise this process's limit on open files.

    Django keeps each file of an upload open, and many systems allow only a few hundred by default.
    """
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 4 * MAX_UPLOAD_FILES if hard == resource.RLIM_INFINITY else min(4 * MAX_UPLOAD_FILES, hard)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
