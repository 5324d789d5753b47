"""The real product: `sightjury start` in its own processes, and Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests import services
from tests.live.server import Server
from tests.panel import Panel

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def chromium():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("no Chromium is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def new_page(chromium):
    """Each page is a browser of its own. A script error or a blocked resource fails the test."""
    problems, contexts = [], []

    def open_page(**options):
        contexts.append(chromium.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture(scope="module")
def panel():
    with Panel() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def site(tmp_path_factory, panel):
    variables = {f"SIGHTJURY_{name}": value for name, value in panel.settings.items()}
    with Server(tmp_path_factory.mktemp("site"), **variables) as server:
        yield server


def _running(kind):
    try:
        with kind() as service:
            yield service
    except FileNotFoundError as error:
        pytest.skip(str(error))


@pytest.fixture
def postgresql():
    yield from _running(services.PostgreSQL)


@pytest.fixture
def redis():
    yield from _running(services.Redis)


@pytest.fixture
def s3():
    yield from _running(services.S3)
