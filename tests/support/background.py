"""Fixtures for the work that a request leaves to a job."""

import pytest

from oracle.platform.jobs import waiting

BROWSER = {"headers": {"Accept": "text/html"}}
HTMX = {"headers": {"HX-Request": "true"}}


@pytest.fixture
def everything_is_large(monkeypatch):
    for name in ("oracle.models.base.FEW_ROWS", "studies.setup.drafting.FEW_ROWS"):
        monkeypatch.setattr(name, 3)
    monkeypatch.setattr("oracle.platform.steps.FEWEST_ROWS", 4)
    monkeypatch.setattr("oracle.platform.steps.MOST_ROWS", 4)


@pytest.fixture
def as_a_web_process(monkeypatch, settings):
    """Calling this leaves jobs to `work()`, and has pages show their progress at once."""

    def begin():
        monkeypatch.setattr(waiting, "call_spare_worker", lambda: None)
        settings.PAGE_WAIT_SECONDS = 0

    return begin
