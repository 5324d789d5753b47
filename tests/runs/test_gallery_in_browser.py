"""A run's gallery, and the other pages that htmx refreshes in part."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.live

# No worker claims a job that has no chunks, so the run stays active until the test ends it.
A_RUN_UNDER_WAY = """
run = a_drawn_run(7)
Job.objects.filter(run=run).update(state="running")
run.pairs.filter(number__gt={made}).update(run=a_drawn_run(0))
print(run.pk)
"""
MORE_PAIRS = "Pair.objects.filter(original__run={run}, number__lte={made}).update(run={run})"


def test_back_from_a_pair_shows_the_filtered_page(site, new_page):
    page = site.sign_in(new_page())
    page.goto(site.url + site.python("print(a_drawn_run(7).get_absolute_url())"))
    page.get_by_label("Verdict").select_option("hidden_defect")
    expect(page.locator(".pair")).to_have_count(1)
    expect(page).to_have_url(re.compile("verdict=hidden_defect"))
    page.locator(".pair a").click()
    page.wait_for_url(re.compile("/pairs/"))
    page.go_back()
    expect(page.get_by_role("heading", name="Drawn")).to_be_visible()
    expect(page.get_by_label("Verdict")).to_have_value("hidden_defect")
    expect(page.locator(".pair")).to_have_count(1)


def test_back_to_a_studys_progress_shows_the_page(site, new_page):
    page = site.sign_in(new_page())
    address = site.url + site.python("print(an_open_study().get_absolute_url())")
    with page.expect_response(lambda reply: reply.request.headers.get("hx-target") == "pulse") as refresh:
        page.goto(address)
    refresh.value.finished()
    page.goto(f"{site.url}/runs/")
    page.go_back()
    expect(page.get_by_role("heading", name="Study", level=1)).to_be_visible()


def test_the_gallery_grows_while_the_run_runs_and_keeps_its_filter_and_focus(site, new_page):
    run, page = site.python(A_RUN_UNDER_WAY.format(made=0)), site.sign_in(new_page())
    page.goto(f"{site.url}/runs/{run}/")
    for made in (2, 4):
        site.python(MORE_PAIRS.format(run=run, made=made))
        expect(page.locator(".pair")).to_have_count(made)
    page.get_by_label("Verdict").select_option("consistent")
    expect(page.locator(".pair")).to_have_count(3)
    page.locator(".pair a").first.focus()
    site.python(MORE_PAIRS.format(run=run, made=7) + f"\nOriginal.objects.filter(run={run}).update(label_name='b')")
    expect(page.locator(".pair")).to_have_count(6)
    expect(page.locator(".pair a").first).to_be_focused()
    expect(page.locator("#labels option")).to_have_attribute("value", "b")
