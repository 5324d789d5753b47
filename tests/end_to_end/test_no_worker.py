"""A site without workers does a researcher's heavy work in spare ones, and shows its progress."""

import io
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import requests
from playwright.sync_api import expect

from tests.release.sample_site import Api
from tests.support.server import Server, assert_accessible, press, until

pytestmark = [pytest.mark.live, pytest.mark.on_services]

LARGE_RUN = """
from benchmarks.large_data import repeat_pairs
repeat_pairs(run := a_drawn_run(), 2_100)
print(run.pk)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), "--workers", "0", SIGHTJURY_PAGE_WAIT_SECONDS="0.5") as server:
        server.api = Api(server.url, server.sightjury("user", "token", "admin").stdout.strip())
        yield server


def spare_workers(site):
    return [each for each in psutil.Process(site.process.pid).children(recursive=True) if "spare" in command_of(each)]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@contextmanager
def held_up(site):
    """Keep every job from starting: the web process takes its suspended spare workers for busy ones."""
    stopped = set()

    def stop_all():
        for each in set(spare_workers(site)) - stopped:
            each.send_signal(signal.SIGSTOP)
            stopped.add(each)

    for each in spare_workers(site):
        each.kill()
    with ThreadPoolExecutor() as pool:
        is_over = []
        watching = pool.submit(until, lambda: stop_all() or is_over, 300)
        try:
            yield
        finally:
            is_over.append(True)
            watching.result()
            for each in stopped:
                if command_of(each):
                    each.send_signal(signal.SIGCONT)


def test_requests_that_wait_share_one_job_and_leave_the_site_answering(site):
    run = site.python(LARGE_RUN)
    with ThreadPoolExecutor(14) as pool:
        with held_up(site):
            asked = [pool.submit(site.api.get, f"runs/{run}/report/") for _ in range(14)]
            until(lambda: sum(each.done() for each in asked) == 2)
            assert requests.get(f"{site.url}/ready/", timeout=60).ok
        replies = [each.result() for each in asked]
    assert sorted(each.status_code for each in replies) == [200] * 12 + [503] * 2
    assert {each.json()["pairs"] for each in replies if each.ok} == {2_100}
    assert site.rows("select count(*) from oracle_job where kind = 'result'") == [(1,)]


def test_a_researcher_drafts_downloads_and_deletes_through_progress_pages(site, new_page):
    run, page = site.python(LARGE_RUN), site.sign_in(new_page())

    def shows_progress():
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        assert_accessible(page)

    page.goto(f"{site.url}/studies/new/?run={run}")
    page.get_by_label("Pairs to rate").fill("2050")
    with held_up(site):
        page.locator("button.primary").click()
        shows_progress()
    expect(page.get_by_text("3 for each of 2,050 pairs")).to_be_visible()
    expect(page.get_by_role("region", name="Plan")).to_contain_text("Cost")
    draft = page.url

    with page.expect_download(timeout=120_000) as download, held_up(site):
        page.evaluate("address => location.assign(address)", f"{draft}preregistration.zip")
        shows_progress()
    assert zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())).read("items.csv").count(b"\n") == 2_051
    expect(page.get_by_text("The file is ready.")).to_be_visible()

    page.goto(f"{draft}delete/")
    with held_up(site):
        press(page, "Delete")
        shows_progress()
    expect(page.get_by_text("Deleted Study of Drawn.")).to_be_visible()
    assert site.rows("select count(*) from studies_item") == [(0,)]


def expect_the_remedy(page):
    expect(page.get_by_text("start one, with the command “sightjury worker”")).to_be_visible(timeout=120_000)
    assert_accessible(page)


def test_attacks_that_nobody_takes_give_the_remedy(site, new_page):
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/workbench/{site.python('print(a_bench(200).pk)')}/")
    page.locator("[data-ready]").wait_for()
    press(page, "Pick at random")
    page.locator("#launch").click()
    expect_the_remedy(page)


def test_an_upload_that_nobody_takes_gives_the_remedy_only_after_a_while(site, new_page):
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/ratings/new/")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.locator("[type=file]").set_input_files({"name": "r.csv", "mimeType": "text/csv", "buffer": b"item\n1\n"})
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".delay")).to_contain_text("No worker")
    expect(page.locator(".delay")).to_be_hidden()
    page.clock.resume()
    expect_the_remedy(page)
