"""Replies that come late, in the order that a test chooses."""

from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.server import until


@contextmanager
def held_back(page, pattern):
    """The first matching request reaches the server only when the block is left. `wait()` returns once it is made."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    # Playwright hands over a route only while it is being called.
    yield SimpleNamespace(wait=lambda: until(lambda: page.evaluate("0") or held))
    [route] = held
    with page.expect_event("requestfinished", lambda request: request == route.request):
        route.continue_()
