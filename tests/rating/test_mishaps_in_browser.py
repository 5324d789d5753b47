"""What goes wrong on a rater's path: hasty keys, bad connections, phones and shared computers."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.rater import PHONE, enter, expect_position, lose_first_replies, phase, rate_by_eye, stored, tap
from tests.support.server import assert_accessible, press, until

pytestmark = pytest.mark.live

NO_CHECKS = {"identical": 0, "disjoint": 0, "repeat": 0}
# The page's own clock keeps the gap at 120 ms on a busy machine too.
TWICE = """() => new Promise((done) => {
    const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "y", bubbles: true}));
    setTimeout(() => done(press()), 120);
    press();
})"""
# Screens that are hidden for now count too.
ALL_TEXT = """() => {
    const texts = [document.title], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode());) {
        if (!node.parentElement.closest("kbd, noscript, #code")) texts.push(node.data);
    }
    for (const each of document.querySelectorAll("[alt], [aria-label]")) texts.push(each.alt ?? each.ariaLabel);
    return texts.join(" ");
}"""
LOOKS = "(buttons) => buttons.map((each) => ['background', 'border', 'outline'].map((n) => getComputedStyle(each)[n]))"


def study_of(site, page):
    return site.rows(f"select study_id from studies_rater where token = '{page.url.split('/')[-2]}'")[0][0]


def answer_offline(page):
    phase(page, "answer")
    page.context.set_offline(True)
    page.keyboard.press("s")
    expect(page.get_by_text("The connection is down")).to_be_visible()


def test_digits_follow_the_buttons_as_they_stand_and_the_captions_name_the_sides(start, site):
    page = start(question="which_altered", block_size=3, **NO_CHECKS)
    names = ["Left", "Not sure", "Right"]
    expect(page.locator("[data-response] .name:visible")).to_have_text(names)
    expect(page.locator(".stimuli figcaption")).to_have_text(["Left", "Right"], use_inner_text=True)
    for key in "231":
        phase(page, "answer")
        page.keyboard.press(key)
    expect(page.locator("#code")).to_be_visible()
    assert stored(site, page.url) == [("not_sure",), ("right",), ("left",)]


def test_a_key_pressed_twice_in_120_ms_gives_one_answer(start, site):
    page = start()
    phase(page, "answer")
    until(lambda: page.evaluate("performance.getEntriesByType('resource').some(e => e.name.includes('/2/pictures'))"))
    page.evaluate(TWICE)
    phase(page, "answer")
    expect_position(page, "2 of 8")
    page.keyboard.press("n")
    assert until(lambda: len(rows := stored(site, page.url)) == 2 and rows) == [("yes",), ("no",)]


def test_translating_every_field_of_the_wording_leaves_no_english(site, new_page):
    page = site.sign_in(new_page())
    asked = (
        "closing_questions=Design().task.closing_questions, closing=[{'text': 'Hand', 'choices': ['Left', 'Right']}]"
    )
    study, link = site.python(f"study = a_draft({asked}); print(study.pk, study.link)").split()
    page.goto(f"{site.url}/studies/{study}/wording/")
    page.locator("main form :is(textarea, input[type=text])").evaluate_all(
        "fields => fields.forEach((each) => each.value = ['字', ...each.value.match(/{\\w+}/g) ?? []].join(' '))"
    )
    page.locator("[name=language]").fill("zh")
    page.get_by_text("Buttons, keys and messages").click()
    page.locator("[name=keys]").fill("1 2 3")
    press(page, "Save the wording")
    expect(page.get_by_text("still read as in English")).to_have_count(0)
    site.sightjury("study", "open", study)
    (rater := new_page()).goto(f"{site.url}/join/{link}/")
    seen = rater.evaluate(ALL_TEXT)
    rater.locator("[name=agree]").click()
    rater.locator("#begin").click()
    phase(rater, "answer")
    assert re.findall("[A-Za-z]+", re.sub(r"\{\w+\}|Sightjury", "", seen + rater.evaluate(ALL_TEXT))) == []


def test_a_caption_that_is_another_questions_default_is_used(site, new_page):
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/studies/{site.python('print(a_draft().pk)')}/wording/")
    page.locator("[name=left]").evaluate("field => field.value = 'Image A'")
    press(page, "Save the wording")
    page.goto(f"{page.url.split('#')[0]}preview/")
    enter(page)
    expect(page.locator(".stimuli figcaption")).to_have_text(["Original", "Image A", "Decision B"], use_inner_text=True)


def test_a_restored_raters_page_says_how_many_answers_count_and_they_take_places_that_come_free(site, new_page):
    study = site.python(
        "study = an_open_study(5, raters_per_pair=1)\n"
        "answer_all(a_rater(study), always('not_sure')); a_rater(study); print(study.pk)"
    )
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/studies/{study}/raters/1/")
    page.get_by_label("Reason", exact=True).fill("Our instructions were unclear")
    page.locator("[name=verdict][value=count]").check()
    press(page, "Save the ruling")
    expect(page.get_by_text("0 of 5 counted")).to_be_visible()
    site.python(f"joining.withdraw(Rater.objects.get(study={study}, number=2))")
    page.reload()
    expect(page.get_by_text("of 5 counted")).to_have_count(0)
    assert site.python(f"print(counted_trials(Study.objects.get(pk={study})).count())") == "5"


def test_a_lost_reply_to_the_exposure_and_a_408_to_the_answer_are_both_retried(start, site, new_page):
    page = new_page()
    lose_first_replies(page, "/1/exposure/")
    page.route("**/answer/", lambda route: route.fulfill(status=408, headers={"X-Request-ID": "1"}), times=1)
    start(page, exposure_ms=2000)
    # After a long wait the page asks for a second press.
    while (
        page.locator('#rater:not([data-settling]) :is([data-phase="ready"], [data-phase="showing"])').get_attribute(
            "data-phase"
        )
        == "ready"
    ):
        page.keyboard.press("Space")
    expect_position(page, "1 of 8")
    assert (page.evaluate("lost.size"), page.locator("#interrupted").is_visible()) == (1, False)
    for _ in range(5):  # a busy machine may spoil a display, which the page then sets aside
        if page.locator('[data-phase="answer"], #interrupted:visible').get_attribute("data-phase"):
            break
        phase(page, "ready")
        page.keyboard.press("Space")
        phase(page, "showing")
    with page.expect_response(lambda reply: reply.url.endswith("/answer/") and reply.ok):
        page.keyboard.press("y")
    assert [row for row in stored(site, page.url) if row[0]] == [("yes",)]


def test_offline_stopping_tells_what_is_unsent_until_it_has_arrived(start, site):
    answer_offline(page := start())
    press(page, "Stop for now")
    expect(page.locator("#stop").get_by_text("Answers not sent yet: 1")).to_be_visible()
    expect(page.locator("#stop").get_by_text("Your answers are saved")).to_be_hidden()
    page.context.set_offline(False)
    expect(page.locator("#stop").get_by_text("Your answers are saved")).to_be_visible()
    assert stored(site, page.url) == [("not_sure",)]


def test_a_withdrawal_made_offline_says_so_and_happens_even_after_the_page_was_closed(start, site):
    phase(page := start(), "answer")
    page.keyboard.press("y")
    context, url = page.context, page.url
    until(lambda: stored(site, url))
    answer_offline(page)
    press(page, "Withdraw")
    press(page, "Erase my answers")
    expect(page.get_by_role("heading", name="You have not withdrawn yet")).to_be_visible()
    page.close()
    context.set_offline(False)
    assert stored(site, url) == [("yes",)]
    (again := context.new_page()).goto(url)
    expect(again.get_by_text("your answers have been erased")).to_be_visible()
    assert stored(site, url) == []


def test_an_answer_that_arrives_after_the_study_closed_is_not_called_saved(start, site):
    answer_offline(page := start())
    site.sightjury("study", "close", study_of(site, page))
    page.context.set_offline(False)
    for _ in range(2):
        expect(page.get_by_text("Answers that arrived too late to be saved: 1")).to_be_visible()
        expect(page.get_by_text("You are done, and your answers are saved")).to_be_hidden()
        page.reload()
    assert not any(response for (response,) in stored(site, page.url))


def test_giving_up_after_turning_the_phone_asks_first(start, site, new_page):
    page = start(new_page(**PHONE), smallest_picture=200)
    phase(page, "answer")
    page.set_viewport_size({"width": 664, "height": 320})
    press(page, "Not sure")
    press(page, "I cannot take part on this device")
    expect(page.get_by_text("cannot be undone").first).to_be_visible()
    assert_accessible(page)
    press(page, "Go back")
    page.set_viewport_size(PHONE["viewport"])
    phase(page, "answer")
    expect_position(page, "2 of 8")
    assert until(lambda: stored(site, page.url, "ending")) == [("",)]


def test_on_a_shared_computer_the_next_person_starts_afresh_and_sees_nothing_of_the_first(visit):
    link = (page := visit(block_size=1, **NO_CHECKS)).url
    enter(page)
    rate_by_eye(page)
    first, code = page.url, page.locator("#code").inner_text()
    page.goto(link)
    assert_accessible(page)
    assert not any(secret in page.content() for secret in (code, first.split("/")[-2], "Withdraw"))
    press(page, "That was me")
    expect(page.locator("#code")).to_have_text(code)
    page.goto(link)
    press(page, "I am someone else")
    enter(page)
    expect_position(page, "1 of 1")
    assert page.url != first


def test_raise_the_limit_leads_to_its_field(site, new_page):
    study = site.python("study = an_open_study(most_raters=1); answer_all(a_rater(study)); print(study.pk)")
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/studies/{study}/")
    press(page, "Raise the limit")
    expect(page.get_by_label("Most raters")).to_be_in_viewport()
    expect(page.get_by_label("Most raters")).to_have_value("1")


@pytest.mark.parametrize("question", ["same_decision", "which_altered"])
def test_on_a_phone_pictures_and_targets_are_large_and_the_next_trial_is_neutral(start, new_page, question):
    page = start(new_page(**PHONE), question=question)
    phase(page, "answer")
    assert min(each.bounding_box()["width"] for each in page.locator(".compared").all()) >= 220
    targets = page.locator("button:visible").all()
    assert min(min(box["width"], box["height"]) for box in (each.bounding_box() for each in targets)) >= 44
    buttons = page.locator("[data-response]")
    before = buttons.evaluate_all(LOOKS)
    tap(page, "Not sure")
    expect_position(page, "2 of 8")
    phase(page, "answer")
    until(lambda: buttons.evaluate_all(LOOKS) == before, 10)
    answer_offline(page)
    banner, heading = page.locator("#offline").bounding_box(), page.locator("#question").bounding_box()
    assert banner["y"] + banner["height"] <= heading["y"]


def test_slow_pictures_show_a_sign_of_loading_and_no_empty_frames(start, new_page):
    page, held = new_page(), []
    page.route("**/1/pictures/", lambda route: held.append(route))
    start(page)
    expect(page.get_by_text("Loading…")).to_be_visible()
    expect(page.locator(".frame:visible")).to_have_count(0)
    page.keyboard.press("y")
    until(lambda: page.evaluate("1") and held)[0].continue_()
    phase(page, "answer")
    expect(page.get_by_text("Loading…")).to_be_hidden()
    expect_position(page, "1 of 8")
