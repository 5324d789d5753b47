"""A form that is on its way is not sent twice, but can be sent again once the user has stopped it."""

import pytest
from playwright.sync_api import expect

from tests.support.replies import held_back
from tests.support.server import press

pytestmark = pytest.mark.live

SEND_AND_STOP = """(button) => new Promise((resolve) => {
    navigation.addEventListener("navigate", () => setTimeout(stop), { once: true });
    navigation.addEventListener("navigateerror", () => resolve(), { once: true });
    button.click();
})"""


def test_a_form_whose_sending_was_stopped_can_be_sent_again(site, new_page):
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/team/tokens/")
    page.get_by_label("What it is for").fill("CI")
    page.route("**/team/tokens/", lambda route: None)  # no reply comes
    page.get_by_role("button", name="Make a token").evaluate(SEND_AND_STOP)
    page.unroute_all(behavior="ignoreErrors")
    press(page, "Make a token")
    expect(page.get_by_role("heading", name="Your new token")).to_be_visible()


def test_a_form_is_sent_once_although_it_is_pressed_again_while_its_reply_is_awaited(site, new_page):
    page = site.sign_in(new_page(viewport={"width": 1500, "height": 2400}))
    page.goto(f"{site.url}/team/")
    asked = []
    page.on("request", lambda request: request.method == "POST" and asked.append(request.url))
    page.locator("form[action*=rename] [name=name]").fill("Pressed twice")
    box = page.get_by_role("button", name="Rename").bounding_box()
    with held_back(page, "**/rename/"):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.mouse.click(box["x"] + 5, box["y"] + 5, delay=200)
    expect(page.locator(".account")).to_contain_text("Pressed twice")
    assert len(asked) == 1
