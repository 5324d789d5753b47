"""This module answers a load balancer's probes, /health/ and /ready/, under whatever host name they arrive."""

import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase, JsonResponse

from oracle.platform.outages import probe_database, probe_storage

logger = logging.getLogger(__name__)

Handler = Callable[[HttpRequest], HttpResponseBase]


def answer_probes(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path == "/health/":
            return JsonResponse({"alive": True})
        if request.path != "/ready/":
            return get_response(request)
        # Raters need neither the broker nor a worker, so those are left to `sightjury doctor`.
        parts = {"database": _works(probe_database), "storage": _works(probe_storage)}
        return JsonResponse({"ready": all(parts.values()), **parts}, status=200 if all(parts.values()) else 503)

    return middleware


def _works(probe: Callable[[], None]) -> bool:
    try:
        probe()
    except Exception as error:  # each database and storage backend raises its own exception types
        logger.warning("Not ready: %s", error)
        return False
    return True
