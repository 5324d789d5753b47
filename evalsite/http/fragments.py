"""This module keeps a browser from taking the part of a page that htmx fetched for the page itself."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import patch_cache_control, patch_vary_headers

Handler = Callable[[HttpRequest], HttpResponseBase]


def keep_fragments_apart(get_response: Handler) -> Handler:
    """Mark every page as depending on whether htmx asked for it, and let no cache keep a reply to htmx.

    Both have one address, and Back shows whatever the browser last stored for an address.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            patch_vary_headers(response, ("HX-Request",))
            if "HX-Request" in request.headers:
                patch_cache_control(response, no_store=True)
        return response

    return middleware
