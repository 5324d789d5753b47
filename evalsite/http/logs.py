"""This module tags each log line with its request or job, and removes credentials from it."""

import logging
import re
import secrets
import time
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from oracle.platform.log_tags import current_tag, tagged

logger = logging.getLogger("sightjury.requests")

HIDDEN = "[hidden]"
CREDENTIALS = re.compile(
    r"(/rate/|/join/(?:invited/)?|/invited/|\bsj_|\b(?:prolific_token|ticket|Signature|Credential)=)[^\s/&'\"]+"
    r"|(://[^\s/:@]*:)[^\s/]+(?=@)"
)
ID_FROM_A_PROXY = re.compile(r"[A-Za-z0-9_-]{8,64}")


def without_secrets(text: str) -> str:
    urls = (urlsplit(each).password or "" for each in (settings.DATABASE_URL, settings.BROKER_URL))
    for secret in (settings.SECRET_KEY, settings.S3_SECRET_KEY, settings.PROLIFIC_TOKEN, *map(unquote, urls)):
        if len(secret) >= 8:  # a shorter secret could also match ordinary words
            text = text.replace(secret, HIDDEN)
    return CREDENTIALS.sub(lambda found: (found[1] or found[2]) + HIDDEN, text)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.tag = current_tag()
        return without_secrets(super().format(record))


def tag_requests(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        given, began = request.META.get("HTTP_X_REQUEST_ID", ""), time.perf_counter()
        name = given if ID_FROM_A_PROXY.fullmatch(given) else secrets.token_hex(6)
        with tagged(f"request {name}"):
            response = get_response(request)
            logger.info(
                "%s %r %d %.0f ms",
                request.method,
                request.path,
                response.status_code,
                1000 * (time.perf_counter() - began),
            )
        response["X-Request-ID"] = name
        return response

    return middleware
