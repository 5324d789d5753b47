"""This module turns the errors that any view may meet, and that need no trace in the log, into replies."""

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from evalsite.http.errors import refusal
from oracle.core.errors import InputError
from oracle.platform.disk import DISK_FULL
from oracle.platform.jobs.waiting import BusyError, JobError
from oracle.platform.rereading import in_site_words
from oracle.platform.storage import LostFileError


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, BusyError):
            response = refusal(request, 503, "The site is busy", str(error))
            response["Retry-After"] = "10"
            return response
        if isinstance(error, JobError):
            return refusal(request, 507 if str(error) == DISK_FULL else 500, "That could not be finished", str(error))
        if isinstance(error, InputError) and not isinstance(error, LostFileError):  # that one is a 404
            return refusal(request, 409, "That cannot be done now", in_site_words(str(error)))
        return None
