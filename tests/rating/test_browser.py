import json
import time

import pytest
from playwright.sync_api import expect

from tests.support.rater import enter, expect_position, lose_first_replies, phase, rate_by_eye, stored, tap
from tests.support.server import assert_accessible, press, until

pytestmark = pytest.mark.live

WATCH = """() => {
    window.frames_ = [];
    (function look(now) {
        const images = [...document.querySelectorAll(".compared img")];
        const seen = images.length && images.every((each) => each.checkVisibility({visibilityProperty: true}));
        frames_.push([now, Boolean(seen), images.every((each) => each.naturalWidth > 0)]);
        requestAnimationFrame(look);
    })();
}"""
NO_STORAGE = (
    """Object.defineProperty(window, "localStorage", {get() { throw new DOMException("", "SecurityError") }})"""
)


def test_the_whole_way_by_keyboard_passes_axe_on_every_screen(visit, site):
    page = visit(practice_trials=2, blocks_per_rater=2, instructed=0, closing_questions=["Why?"])

    def tab_to(name):
        expect(target := page.get_by_role("button", name=name, exact=True)).to_be_visible()
        assert_accessible(page)
        expect(page.locator("[data-settling]")).to_have_count(0)
        for _ in range(12):
            page.keyboard.press("Tab")
            if target.evaluate("button => button === document.activeElement"):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {name}")

    tab_to("I agree to take part")
    tab_to("Start")
    phase(page, "answer")
    assert_accessible(page)
    page.keyboard.press("s")
    expect(page.get_by_text("The answer is")).to_be_visible()
    assert_accessible(page)
    assert rate_by_eye(page) == 1 + 2 + 8  # the rest of the first try, a second one, and the block
    tab_to("Finish here")
    page.get_by_label("Why?").click()
    page.keyboard.type("yes no 123")
    tab_to("Finish")
    expect(page.locator("#code")).to_be_visible()
    assert stored(site, page.url, "distinct closing_answers, excluded") == [('["yes no 123"]', 0)]
    tab_to("Withdraw")
    tab_to("Erase my answers")
    expect(page.get_by_text("your answers have been erased")).to_be_visible()
    assert stored(site, page.url) == []


def test_a_trial_fits_every_window_takes_taps_and_resumes_on_another_device(start, site, new_page):
    page = start(new_page(has_touch=True, is_mobile=True, viewport={"width": 360, "height": 640}), practice_trials=1)
    for name in ("Yes", "Go on", "Go on"):
        tap(page, name)
    for done, (width, height) in enumerate([(360, 640), (740, 360), (1280, 620)], 1):
        page.set_viewport_size({"width": width, "height": height})
        phase(page, "answer")
        for element in page.locator(".frame, [data-response], footer button").all():
            expect(element).to_be_in_viewport(ratio=0.99)
        tap(page, "Not sure")
        expect_position(page, f"{done + 1} of 8")
    press(page, "Stop for now")
    page.keyboard.press("y")  # no answer while the dialog is open
    press(page, "Copy link")
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name="Do the two decisions")).to_be_focused()
    elsewhere = new_page()
    until(lambda: len(stored(site, page.url)) == 4)
    elsewhere.goto(page.evaluate("navigator.clipboard.readText()"))
    expect_position(elsewhere, "4 of 8")


def test_a_small_window_is_stopped_before_any_work_and_may_grow(visit, new_page):
    page = visit(new_page(viewport={"width": 400, "height": 700}), smallest_picture=300)
    press(page, "I agree to take part")
    expect(page.get_by_role("heading", name="This window is too small")).to_be_visible()
    assert_accessible(page)
    page.set_viewport_size({"width": 1280, "height": 720})
    press(page, "Start")
    phase(page, "answer")
    page.set_viewport_size({"width": 400, "height": 700})
    page.keyboard.press("y")
    press(page, "I cannot take part on this device")
    press(page, "End the study")
    expect(page.get_by_text("This device cannot show the study")).to_be_visible()


def test_a_long_address_in_the_consent_text_fits_a_phone(visit, new_page):
    consent = f"Read https://example.org/{'participant_information_' * 6}.pdf first."
    assert_accessible(visit(new_page(viewport={"width": 360, "height": 640}), wording={"consent": consent}))


def test_a_held_key_and_a_double_click_each_give_one_answer(start, site):
    page = start()
    phase(page, "answer")
    page.keyboard.down("n")
    expect_position(page, "2 of 8")
    phase(page, "answer")
    for _ in range(5):
        page.keyboard.down("n")
    page.keyboard.up("n")
    page.get_by_role("button", name="Yes").dblclick(delay=150)
    expect_position(page, "3 of 8")
    page.reload()
    expect_position(page, "3 of 8")
    assert stored(site, page.url) == [("no",), ("yes",)]


def test_offline_the_next_trial_is_there_and_answers_outlive_a_closed_page(start, site):
    page = start()
    phase(page, "answer")
    page.wait_for_load_state("networkidle")
    until(
        lambda: (
            page.evaluate("performance.getEntriesByType('resource').filter(e => /\\/2\\//.test(e.name)).length") == 1
        )
    )
    context, url = page.context, page.url
    context.set_offline(True)
    page.keyboard.press("s")
    expect_position(page, "2 of 8")
    phase(page, "answer")
    page.keyboard.press("y")
    expect(page.get_by_text("The connection is down")).to_be_visible()
    page.close()
    context.set_offline(False)
    assert stored(site, url) == []
    (again := context.new_page()).goto(url)
    expect_position(again, "3 of 8")
    assert stored(site, url) == [("not_sure",), ("yes",)]


def test_with_cookies_and_storage_blocked_and_replies_lost_every_answer_arrives_once(visit, site, new_page):
    page = new_page()
    page.add_init_script(NO_STORAGE)
    lose_first_replies(page, "/answer/")
    press(visit(page), "I agree to take part")
    page.wait_for_url("**/rate/**")
    page.context.clear_cookies()
    press(page, "Start")
    assert rate_by_eye(page) == len(stored(site, page.url)) == page.evaluate("lost.size") == 8
    expect(page.get_by_text("The connection is down")).to_be_hidden()


def test_an_instructed_response_names_its_button_and_arrow_keys_pick_a_side(start, site):
    page = start(question="which_altered", block_size=1, identical=0, disjoint=0, repeat=0, instructed=1)
    for position in (1, 2):
        expect_position(page, f"{position} of 2")
        phase(page, "answer")
        if page.locator("#instruction").is_visible():
            expect(page.locator(".frame").first).to_be_hidden()
            press(page, page.locator("#instruction strong").inner_text())
        else:
            page.keyboard.press("ArrowRight")
    expect(page.locator("#code")).to_be_visible()
    rows = dict(stored(site, page.url, "kind, case kind when 'pair' then response else passed end"))
    assert rows == {"pair": "right", "instructed": 1}


@pytest.mark.parametrize(("target", "late"), [(100, 0), (750, 0), (2000, 6)])
def test_a_display_lasts_within_two_frames_of_its_time_however_late_the_images_are(start, site, new_page, target, late):
    page, due = new_page(), []

    def arrive_late(route):
        due.append(due[0] if due else time.monotonic() + late)
        page.keyboard.press("Space")  # an impatient rater
        page.wait_for_timeout(max(0, 1000 * (due[0] - time.monotonic())))
        route.continue_()

    if late:
        page.route("**/1/pictures/", arrive_late)
    start(page, exposure_ms=target)
    for _ in range(5):  # a busy machine may spoil a display, which the page then sets aside
        phase(page, "ready")
        page.evaluate(WATCH) if page.evaluate("!window.frames_") else page.evaluate("frames_.length = 0")
        expect(page.get_by_alt_text("Decision A")).to_be_hidden()
        page.keyboard.press("Space")
        page.keyboard.press("n")  # too early to count
        if page.locator('[data-phase="answer"], #interrupted:visible').get_attribute("data-phase"):
            break
    expect(page.get_by_alt_text("Decision A")).to_be_hidden()
    page.keyboard.press("y")
    [(response, reported)] = until(lambda: [row for row in stored(site, page.url, "response, reported") if row[0]])
    frames, reported = page.evaluate("frames_"), json.loads(reported)
    visible = [at for at, (_, seen, _) in enumerate(frames) if seen]
    watched = frames[visible[-1] + 1][0] - frames[visible[0]][0]
    assert (response, all(frames[at][2] for at in visible)) == ("yes", True)
    assert reported["exposure_ms"] == pytest.approx(target, abs=2 * reported["frame_ms"] + 0.2)
    assert watched == pytest.approx(reported["exposure_ms"], abs=2 * reported["frame_ms"])


def test_a_reload_or_a_hidden_tab_voids_the_display_and_gives_no_second_look(start, site):
    page = start(exposure_ms=5000)
    for interrupt in (page.reload, lambda: page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")):
        phase(page, "ready")
        page.keyboard.press("Space")
        phase(page, "showing")
        interrupt()
        expect(page.get_by_text("was interrupted")).to_be_visible()
    voided = [row for row in stored(site, page.url, "state, exposed_at is not null") if row[1]]
    assert voided == [("void", 1)] * 2


def test_from_a_secured_link_back_to_the_panel_and_the_code_again_if_that_fails(site, panel, new_page):
    link = f"{site.url}/join/" + site.python(
        "print(an_open_study(via='prolific', secured=True, completed_code='DONE1').link + '/')"
    )
    page = new_page()
    page.goto(f"{link}?prolific_token={panel.token(link)}")
    enter(page)
    phase(page, "answer")
    panel.is_down = True
    rate_by_eye(page)
    # Chromium has no history to give until the page from the other origin has taken over.
    page.wait_for_url(f"{panel.url}/complete?cc=DONE1")
    expect(page.get_by_text("The panel is down")).to_be_visible()
    page.go_back()
    expect(page.locator("#code")).to_have_text("DONE1")
    panel.is_down = False
    press(page, "Return to the panel")
    expect(page.get_by_text("Back at the panel")).to_be_visible()


def test_without_a_return_code_the_last_page_says_to_return_the_study_and_leads_back(site, panel, new_page):
    link = site.python("print(an_open_study(via='prolific', completed_code='DONE1').link)")
    (page := new_page()).goto(f"{site.url}/join/{link}/?PROLIFIC_PID=p1")
    enter(page)
    phase(page, "answer")
    site.python(f"joining.withdraw(Rater.objects.get(study__link='{link}'))")
    page.reload()
    expect(page.get_by_text("return your submission there")).to_be_visible()
    expect(page.get_by_role("link", name="Return to the panel")).to_have_attribute("href", f"{panel.url}/")


def test_the_predicted_class_is_shown_only_where_the_design_asks(start):
    shown, plain = start(show_class=True), start()
    expect(shown.locator(".stimuli figcaption").first).to_have_text("Named: a", use_inner_text=True)
    expect(shown.get_by_alt_text("Original", exact=True)).to_be_visible()
    expect(plain.locator(".stimuli figcaption").first).to_have_text("Original")
