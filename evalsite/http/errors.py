"""This module answers refused and failed requests: with a page for a browser, and with a JSON error for the API."""

import sys

from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import is_valid_path

from oracle.core.errors import is_disk_full
from oracle.core.readers.limits import MAX_UPLOAD_FILES
from oracle.platform.api.errors import error_body, is_api
from oracle.platform.disk import DISK_FULL
from oracle.platform.log_tags import current_tag
from oracle.platform.outages import is_outage


def refusal(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if is_api(request):
        return JsonResponse(error_body(status, message), status=status)
    return render(None, "http/error.html", {"title": title, "message": message}, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    causes: dict[type, str] = {
        TooManyFilesSent: f"One upload may hold {MAX_UPLOAD_FILES:,} files. Put them in a zip.",
        RequestDataTooBig: "Apart from its files, a request may have 2.5 MB.",
        DisallowedHost: "If the site is reached by a name of its own, start it with --public-url.",
    }
    return refusal(request, 400, "That request was refused", causes.get(type(exception), "Its body is malformed."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 403, "Not allowed", str(exception) or "Your account may not do that.")


def ask_for_a_token(request: HttpRequest) -> HttpResponse:
    response = refusal(
        request, 401, "Not signed in", "Send a token that has not been revoked, as “Authorization: Bearer TOKEN”."
    )
    response["WWW-Authenticate"] = "Bearer"
    return response


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    hint = "Go back, reload the page and try again. Signing in needs cookies."
    return refusal(request, 403, "That form has expired", hint)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    from oracle.platform.lost_files import lost_file_message  # this module is imported before the models are ready

    if is_api(request) and request.method != "GET" and is_valid_path(f"{request.path}/"):
        # A client would follow Django's redirect with a GET, and take the reply for a success.
        return refusal(request, 400, "", f"The address ends in a slash: {request.path}/")
    if request.path.startswith(("/rate/", "/join/")):
        message = "The link may be incomplete, or the study has been taken down. Please ask whoever sent it to you."
        return render(
            None,
            "http/error.html",
            {"title": "This link does not work", "message": message, "is_rater": True},
            status=404,
        )
    if message := lost_file_message(exception):
        return refusal(request, 404, "A stored file is missing", message)
    hint = "The address may be incomplete, or what it led to has been deleted or is in a project that you are not in."
    return refusal(request, 404, "There is nothing here", hint)


def server_error(request: HttpRequest) -> HttpResponse:
    if is_disk_full(sys.exception()):
        return refusal(request, 507, "The disk is full", DISK_FULL)
    hint = f"The cause is in the server's log, under “{current_tag()}”. What was saved before is safe."
    if is_outage(sys.exception()):
        hint = f"The database or the file storage did not answer. Try again in a moment. {hint}"
        response = refusal(request, 503, "The site is unavailable for now", hint)
        response["Retry-After"] = "5"
        return response
    return refusal(request, 500, "Something went wrong", hint)


def locked_out(request: HttpRequest, *details: object) -> HttpResponse:
    hint = "Wait 15 minutes. Whoever runs this site can also give you a new password, which ends the wait."
    response = refusal(request, 429, "Too many wrong passwords", hint)
    response["Retry-After"] = "900"
    return response
