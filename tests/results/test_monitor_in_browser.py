"""A study's Progress page, which refreshes itself while raters answer."""

import pytest
from playwright.sync_api import expect

from tests.support.rater import enter

pytestmark = pytest.mark.live

REFRESHED = """() => new Promise((done) => {
    document.getElementById("pulse").addEventListener("htmx:afterRequest", () => done(), {once: true});
})"""


def test_the_page_keeps_up_with_raters_and_a_click_counts_although_a_refresh_comes_during_it(site, new_page):
    study, link = site.python("study = a_draft(); print(study.pk, study.link)").split()
    site.sightjury("study", "open", study)
    page = site.sign_in(new_page(viewport={"width": 1280, "height": 1600}))
    page.goto(f"{site.url}/studies/{study}/")
    (rater := new_page()).goto(f"{site.url}/join/{link}/")
    enter(rater)

    page.locator("#rater-1").hover()
    page.mouse.down()
    page.evaluate(REFRESHED)
    page.mouse.up()
    expect(page).to_have_url(f"{site.url}/studies/{study}/raters/1/")
