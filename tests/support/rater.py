"""A rater in Chromium."""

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
WAITING = (
    '.trial:is([data-phase="answer"], [data-phase="feedback"]):visible, '
    ':is([data-screen="practised"], [data-screen="break"], [data-screen="closing"], [data-screen="done"]):visible'
)


def enter(page):
    press(page, "I agree to take part")
    press(page, "Start")


def phase(page, name):
    page.locator(f'.trial[data-phase="{name}"]').wait_for()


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
