import json

import pytest
from playwright.sync_api import expect

from tests.live.server import assert_accessible, until

WATCH = """() => {
    window.visibleAt = [];
    (function look(now) {
        if (document.querySelector(".decision img")?.checkVisibility({visibilityProperty: true})) visibleAt.push(now);
        requestAnimationFrame(look);
    })();
}"""


@pytest.fixture
def start(site, new_page):
    def open_study(page=None, **design):
        link = site.python(f"print(an_open_study(**{design}).link)")
        page = page or new_page()
        page.goto(f"{site.url}/join/{link}/")
        assert_accessible(page)
        page.get_by_role("button", name="Start").click()
        return page

    return open_study


def phase(page, name):
    page.locator(f'.trial[data-phase="{name}"]').wait_for()


def stored(site, page, columns="choice"):
    token = page.url.split("/")[-2]
    return site.rows(
        f"select {columns} from studies_trial t left join studies_answer a on a.trial_id = t.id "
        f"join studies_rater r on r.id = t.rater_id where token = '{token}' and state != 'pending' order by number"
    )


@pytest.mark.parametrize("size", [(1280, 620), (360, 640), (740, 360)], ids=str)
def test_a_trial_fits_the_window(start, new_page, size):
    page = start(new_page(viewport={"width": size[0], "height": size[1]}))
    phase(page, "answer")
    for element in [*page.locator(".frame").all(), *page.locator("[data-choice]").all()]:
        expect(element).to_be_in_viewport(ratio=1)
    assert_accessible(page)


def test_a_held_key_and_a_double_click_each_give_one_answer(start, site):
    page = start()
    phase(page, "answer")
    page.keyboard.down("n")
    expect(page.locator("#position")).to_have_text("2 of 7")
    for _ in range(5):
        page.keyboard.down("n")
    page.keyboard.up("n")
    page.get_by_role("button", name="Yes").dblclick(delay=150)
    expect(page.locator("#position")).to_have_text("3 of 7")
    page.reload()
    expect(page.locator("#position")).to_have_text("3 of 7")
    assert stored(site, page) == [("no",), ("yes",)]


def test_an_answer_given_while_offline_is_sent_later(start, site):
    page = start()
    phase(page, "answer")
    page.context.set_offline(True)
    page.keyboard.press("s")
    expect(page.get_by_text("The connection is down")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#position")).to_have_text("2 of 7", timeout=15_000)
    expect(page.get_by_text("The connection is down")).to_be_hidden()
    assert stored(site, page) == [("not_sure",)]


def test_a_timed_trial_shows_the_decisions_once_and_records_for_how_long(start, site):
    page = start(exposure_ms=2000)
    phase(page, "ready")
    page.evaluate(WATCH)
    expect(page.get_by_alt_text("Decision A")).to_be_hidden()
    page.keyboard.press("Space")
    phase(page, "showing")
    page.keyboard.press("n")  # too early to count
    phase(page, "answer")
    expect(page.get_by_alt_text("Decision A")).to_be_hidden()
    page.keyboard.press("y")
    [(choice, reported)] = until(lambda: stored(site, page, "choice, reported"))
    frames, measured = page.evaluate("visibleAt"), json.loads(reported)["exposure_ms"]
    assert choice == "yes"
    assert measured == pytest.approx(2000, abs=110)  # a later one is set aside
    assert measured == pytest.approx(frames[-1] - frames[0], abs=150)


def test_a_reload_during_the_display_gives_no_second_look(start, site):
    page = start(exposure_ms=2000)
    phase(page, "ready")
    page.keyboard.press("Space")
    phase(page, "showing")
    page.reload()
    phase(page, "ready")
    expect(page.get_by_text("was interrupted")).to_be_visible()
    assert stored(site, page, "number, state, choice")[0] == (1, "void", None)
