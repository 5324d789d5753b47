"""Scales, preferences, marked regions and surveys, as a rater meets them."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from studies.analysis.marks import GRID, decode_marks
from tests.support.rater import PHONE, enter, expect_position, phase, stored
from tests.support.server import assert_accessible, press, until

pytestmark = pytest.mark.live

NO_CHECKS = {"identical": 0, "disjoint": 0, "repeat": 0}


def responses(site, page):
    expect(page.locator("#code")).to_be_visible()
    return [response for (response,) in stored(site, page.url)]


def at_trial(page, number, total):
    expect_position(page, f"{number} of {total}")
    phase(page, "answer")


def place(target, across, down=0.5):
    box = target.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def stroke(page, start, end):
    page.mouse.move(*place(page.locator("canvas"), *start))
    page.mouse.down()
    page.mouse.move(*place(page.locator("canvas"), *end))
    page.mouse.up()


def extent(response):
    """Return the left, top, right and bottom of the marks, as shares of the picture."""
    rows, columns = np.nonzero(decode_marks(response))
    return [edge / GRID for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


def test_eleven_points_take_keys_and_clicks_and_show_the_researchers_ends(start, site):
    page = start(question="rate_pair", points=11, block_size=3, wording={"negative_end": "Apart"}, **NO_CHECKS)
    at_trial(page, 1, 3)
    assert_accessible(page)
    expect(page.locator("#anchor-1")).to_have_text("0 Apart")
    page.keyboard.press("0")
    at_trial(page, 2, 3)
    page.keyboard.press("x")
    at_trial(page, 3, 3)
    press(page, "7")
    assert responses(site, page) == ["0", "10", "7"]


def test_a_slider_has_no_value_until_it_is_moved_and_forgets_the_last_one(start, site):
    page = start(question="rate_decision", slider=True, block_size=2, **NO_CHECKS)
    for number in (1, 2):
        at_trial(page, number, 2)
        expect(page.get_by_role("button", name="Next")).to_be_disabled()
        page.keyboard.press("Enter")
        assert_accessible(page)
        page.mouse.click(*place(page.locator("#slider"), 0.999)) if number == 1 else page.keyboard.press("ArrowLeft")
        page.keyboard.press("Enter")
    assert responses(site, page) == ["100", "49"]


@pytest.mark.parametrize(
    "design",
    [
        {"question": "rate_pair", "points": 11},
        {
            "question": "rate_images",
            "points": 5,
            "wording": {"point_labels": "Not at all\nSlightly\nSo so\nVery\nQuite"},
        },
        {"question": "rate_decision", "slider": True},
        {"question": "preference", "show_class": True},
        {"question": "region", "show_class": True},
    ],
    ids=lambda design: design["question"],
)
def test_every_question_fits_a_phone_with_large_targets(start, new_page, design):
    page = start(new_page(**PHONE), **design)
    phase(page, "answer")
    assert_accessible(page)
    for element in page.locator(":is(.frame, button, input):visible").all():
        expect(element).to_be_in_viewport(ratio=0.99)
        assert min(element.bounding_box()["width"], element.bounding_box()["height"]) >= 44


@pytest.mark.parametrize("browser_name", ["chromium"], indirect=True)  # Playwright cannot touch in Firefox
def test_a_finger_sets_the_slider_and_paints(start, site, new_page):
    pages = [
        start(new_page(**PHONE), block_size=1, **NO_CHECKS, **design)
        for design in ({"question": "rate_pair", "slider": True}, {"question": "region"})
    ]
    for page in pages:
        phase(page, "answer")
        page.touchscreen.tap(*place(page.locator("#slider, canvas"), 0.25, 0.75))
        page.get_by_role("button", name="Next").tap()
    [rating], [region] = (responses(site, page) for page in pages)
    assert int(rating) == pytest.approx(25, abs=3)
    assert extent(region) == pytest.approx([0.19, 0.69, 0.31, 0.81], abs=0.02)


def test_the_brush_paints_erases_undoes_and_follows_the_keyboard(start, site):
    page = start(question="region", block_size=3, **NO_CHECKS)
    at_trial(page, 1, 3)
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    stroke(page, (0.2, 0.25), (0.9, 0.25))
    stroke(page, (0.5, 0.8), (0.6, 0.8))
    press(page, "Undo")
    press(page, "Eraser")
    for across in (0.75, 0.85, 0.95):
        stroke(page, (across, 0.1), (across, 0.4))
    press(page, "Next")
    at_trial(page, 2, 3)
    for key in ("Space", *["ArrowDown"] * 8, "Space", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    at_trial(page, 3, 3)
    stroke(page, (0.5, 0.5), (0.6, 0.6))
    press(page, "I cannot tell")
    by_mouse, by_keys, nothing = responses(site, page)
    assert extent(by_mouse) == pytest.approx([0.14, 0.19, 0.68, 0.31], abs=0.02)
    assert extent(by_keys) == pytest.approx([0.44, 0.44, 0.56, 0.81], abs=0.02)
    assert not decode_marks(nothing).any()


def test_a_timed_preference_is_gone_when_it_is_asked_for(start, site):
    page = start(question="preference", exposure_ms=1000, **NO_CHECKS)
    for _ in range(5):  # a busy machine may spoil a display, which the page then sets aside
        phase(page, "ready")
        page.keyboard.press("Space")
        phase(page, "showing")
        if page.locator('[data-phase="answer"], #interrupted:visible').get_attribute("data-phase"):
            break
    expect(page.locator(".compared img:visible")).to_have_count(0)
    press(page, "No preference")
    assert until(lambda: [row for row in stored(site, page.url) if row[0]]) == [("not_sure",)]


def test_screening_and_closing_questions_are_checked_on_the_page_and_the_debrief_follows(visit, site):
    page = visit(
        screening=[{"text": "Age", "kind": "number", "highest": 120, "admit_from": 18}],
        closing=[{"text": "Used", "kind": "choices", "choices": ["Shape", "Size"], "required": True}],
        wording={"debrief": "It was about **attention**."},
        block_size=1,
        **NO_CHECKS,
    )
    press(page, "I agree to take part")
    page.get_by_label("Age").fill("300")
    assert_accessible(page)
    press(page, "Go on")
    expect(page.get_by_label("Age")).to_be_focused()
    page.get_by_label("Age").click()
    page.keyboard.press("End")
    page.keyboard.press("Backspace")
    press(page, "Go on")
    press(page, "Start")
    press(page, "Yes")
    press(page, "Finish")
    expect(page.get_by_label("Shape")).to_be_focused()
    page.get_by_label("Size").check()
    assert_accessible(page)
    press(page, "Finish")
    expect(page.get_by_text("It was about attention.")).to_be_visible()
    [answers] = stored(site, page.url, "screening_answers, closing_answers")
    assert [json.loads(each) for each in answers] == [["30"], ["Size"]]


def test_a_region_that_the_researcher_paints_as_gold_judges_the_practice(site, new_page):
    page = site.sign_in(new_page())
    code = "from tests.support.contenders import a_draft_of; print(a_draft_of('region', practice_mark=0).pk)"
    draft = f"{site.url}/studies/{site.python(code)}/"
    page.goto(f"{draft}gold/")
    assert_accessible(page)
    form = page.locator("form:has(canvas)").first
    expect(form.locator("canvas")).to_have_attribute("width", "512")
    form.locator("canvas").click(position={"x": 30, "y": 30})
    form.get_by_label("Practice").check()
    form.get_by_label("Why").fill("The ear gives it away.")
    press(page, "Make it a gold item")
    expect(page.get_by_role("button", name="Remove")).to_be_visible()
    page.goto(f"{draft}preview/")
    enter(page)
    phase(page, "answer")
    stroke(page, (0.8, 0.8), (0.9, 0.9))
    press(page, "Next")
    expect(page.locator("#feedback")).to_contain_text("inside the outline. The ear gives it away.", use_inner_text=True)
    assert_accessible(page)


def test_left_and_right_name_the_outer_pictures_of_a_preference(start):
    phase(page := start(question="preference"), "answer")
    places = {name: page.locator(f"[data-slot={name}]").bounding_box()["x"] for name in ("right", "original", "left")}
    assert sorted(places, key=places.get) == ["left", "original", "right"]
