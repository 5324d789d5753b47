"""A rater in a browser."""

from playwright.sync_api import expect

from tests.support.server import press

OVERLAP = """() => {
    const [a, b] = [...document.querySelectorAll(".compared img")].map((image) => {
        const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return [...new Uint32Array(canvas.getImageData(0, 0, image.naturalWidth, image.naturalHeight).data.buffer)]
            .map((pixel) => ![0xff946470, 0xffb2828e].includes(pixel));
    });
    return a.filter((on, at) => on && b[at]).length / a.filter((on, at) => on || b[at]).length;
}"""
LOSE_REPLIES = """(ending) => {
    const send = fetch;
    window.lost = new Set();
    window.fetch = async (url, options) => {
        const reply = await send(url, options);
        if (!String(url).endsWith(ending) || lost.has(url)) return reply;
        lost.add(url);
        throw new TypeError("The reply was lost");
    };
}"""
PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 390, "height": 664}}
SETTLED = "#rater:not([data-settling])"  # until then, the page takes a press for a bounce
WAITING = (
    f'{SETTLED} .trial:is([data-phase="answer"], [data-phase="feedback"]):visible, {SETTLED} '
    ':is([data-screen="practised"], [data-screen="break"], [data-screen="closing"], [data-screen="done"]):visible'
)


def enter(page):
    press(page, "I agree to take part")
    press(page, "Start")


def tap(page, name):
    """Playwright cannot touch in Firefox, so it clicks there. Without the pause, two taps would be a double one."""
    button = page.get_by_role("button", name=name)
    button.click() if page.context.browser.browser_type.name == "firefox" else button.tap()
    page.wait_for_timeout(700)


def lose_first_replies(page, ending):
    """Let the first request to each such address reach the server, and fail all the same."""
    page.add_init_script(f"({LOSE_REPLIES})({ending!r})")


def phase(page, name):
    page.locator(f'{SETTLED} .trial[data-phase="{name}"]').wait_for()


def expect_position(page, text):
    expect(page.locator("#position")).to_have_text(text, use_inner_text=True)


def stored(site, url, columns="response"):
    return site.rows(
        f"select {columns} from studies_trial t join studies_rater r on r.id = t.rater_id "
        f"where token = '{url.split('/')[-2]}' and state != 'pending' order by t.number"
    )


def rate_by_eye(page, *, by_key=True):
    """Judges as a careful rater would, from the pixels alone, until a break or the end. Gives the number of trials."""
    answered = 0
    for _ in range(2_000):
        screen, state = page.locator(WAITING).evaluate("screen => [screen.dataset.screen, screen.dataset.phase]")
        if screen not in ("trial", "practised"):
            return answered
        if state == "answer":
            answer = "Yes" if page.evaluate(OVERLAP) > 0.35 else "No"
            page.keyboard.press(answer[0].lower()) if by_key else press(page, answer)
            answered += 1
        else:
            page.keyboard.press("Space") if by_key else press(page, "Go on")
    raise AssertionError("The page does not move on.")
