"""This module has raters' requests take turns in a web process, which is faster than working on them all at once."""

import threading
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponseBase

Handler = Callable[[HttpRequest], HttpResponseBase]
AT_ONCE = 2  # one computes while the other waits for the disk
LONGEST_WAIT_SECONDS = 0.5  # after this a request goes ahead, so that two slow ones do not stop the rest


def take_turns(get_response: Handler) -> Handler:
    """Let only a few raters' requests run at once. More would pass the GIL around while one holds the write lock.

    Requests that wait for another machine need to overlap, so this is off unless the site uses SQLite and its own disk.
    """
    if settings.DATABASE_URL or settings.S3_BUCKET:
        raise MiddlewareNotUsed
    turns = threading.Semaphore(AT_ONCE)

    def middleware(request: HttpRequest) -> HttpResponseBase:
        has_turn = request.path.startswith(("/rate/", "/join/")) and turns.acquire(timeout=LONGEST_WAIT_SECONDS)
        try:
            return get_response(request)
        finally:
            if has_turn:
                turns.release()

    return middleware
