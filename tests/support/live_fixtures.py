"""The real product: `sightjury start` in its own processes, and a browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.chromium import launch_chromium
from tests.support import services
from tests.support.panel import Panel
from tests.support.server import Server

# As long as Playwright waits for a click. Its five seconds are too few beside another test's training run.
expect.set_options(timeout=30_000)


def _launch_firefox(playwright):
    """Playwright drives an ordinary Firefox through WebDriver BiDi."""
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        raise FileNotFoundError("no Firefox is on PATH")
    return playwright.firefox.launch(channel="moz-firefox", executable_path=path)


LAUNCHERS = {"chromium": launch_chromium, "firefox": _launch_firefox}
# Firefox cannot be told to pretend these, so none is asked for.
NO_MEDIA = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")


@pytest.fixture(scope="module")
def browser_name():
    return "chromium"


@pytest.fixture(scope="module")
def browser(browser_name):
    with sync_playwright() as playwright:
        try:
            launched = LAUNCHERS[browser_name](playwright)
        except FileNotFoundError as error:
            pytest.skip(str(error))
        yield launched


@pytest.fixture
def new_page(browser, browser_name):
    """Each page is a browser of its own. A script error or a blocked resource fails the test."""
    problems, contexts = [], []
    usual = NO_MEDIA if browser_name == "firefox" else {"permissions": ["clipboard-read", "clipboard-write"]}

    def open_page(**options):
        contexts.append(browser.new_context(**usual | options))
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


@pytest.fixture(params=[services.Redis, services.RabbitMQ])
def broker(request):
    yield from _running(request.param)


@pytest.fixture
def s3():
    yield from _running(services.S3)


@pytest.fixture
def bucket(settings):
    """This process keeps its stored files in a bucket."""
    from tests.support.bucket import Bucket  # moto takes seconds to import

    with Bucket() as made:
        settings.STORAGES = settings.STORAGES | {"default": made.backend}
        yield made
