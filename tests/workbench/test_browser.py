"""The workbench in Chromium, with real drags. What is drawn is checked against the API's own rows."""

import re
from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.replies import held_back
from tests.support.server import assert_accessible, press, until

pytestmark = pytest.mark.live

INKED = """(canvas, [x, y, width, height]) => {
    const { data } = canvas.getContext("2d").getImageData(x, y, width, height);
    let coloured = 0;
    for (let at = 0; at < data.length; at += 4) {
        const parts = [...data.slice(at, at + 3)];
        coloured += Math.max(...parts) - Math.min(...parts) > 25;
    }
    return coloured;
}"""

OVERFLOWING = """() => [...document.querySelectorAll("#bench :not(svg, svg *, option, .unseen)")]
    .filter((element) => element.clientWidth && element.scrollWidth > element.clientWidth + 1)
    .map((element) => element.outerHTML.slice(0, 80))"""

TEXT_HEIGHTS = """() => ["#tree text", "#scatter text", "#parallel .title text", "#parallel .tick", "#trace text"]
    .map((selector) => document.querySelector(selector).getBoundingClientRect().height)"""

CLIPPED = """() => [...document.querySelectorAll("#bench svg text")].filter((text) => {
    const [own, plot] = [text, text.ownerSVGElement].map((element) => element.getBoundingClientRect());
    return Math.max(plot.left - own.left, own.right - plot.right, plot.top - own.top, own.bottom - plot.bottom) > 2;
}).map((text) => text.textContent)"""

SEEDED = "{ let seed = 1; Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647; }"


@pytest.fixture(scope="module")
def bench(site):
    return site.python("print(a_bench().pk)")


@pytest.fixture
def page(site, bench, new_page):
    page = site.sign_in(new_page(viewport={"width": 1500, "height": 2400}))
    page.add_init_script(SEEDED)
    page.goto(f"{site.url}/workbench/{bench}/")
    page.locator("[data-ready]").wait_for()
    wait_for_drawing(page)
    page.rows = {
        name: np.array(column)
        for name, column in page.request.get(f"{site.url}/api/v1/workbenches/{bench}/rows/").json().items()
    }
    return page


def wait_for_drawing(page):
    """The views replace their elements in the frame after a change. Only `expect` is safe until then."""
    page.evaluate("new Promise(requestAnimationFrame)")


def set_font_size(page, pixels):
    page.evaluate("(size) => (document.documentElement.style.fontSize = `${size}px`)", pixels)


def choose(page, label):
    page.get_by_label(label, exact=True).check()
    wait_for_drawing(page)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=6)
    page.mouse.up()
    wait_for_drawing(page)


def expect_selected(page, chosen):
    """In the bar, the tree and the confusion matrix."""
    truth, predicted = page.rows["truth"][chosen], page.rows["predicted"][chosen]
    right = int((truth == predicted).sum())
    expect(page.locator("#selected-count")).to_have_text(f"{chosen.sum()} of 359 images")
    flow = re.compile(f"Originals: {right} right, {chosen.sum() - right} wrong")
    expect(page.locator('[data-node="0"]')).to_have_attribute("aria-label", flow)
    cells = np.bincount(10 * truth + predicted, minlength=100)
    expect(page.locator("#confusion button")).to_have_text([str(count or "") for count in cells])


def assert_no_labels_meet(page):
    boxes = page.locator("[data-node] > text:last-child").evaluate_all(
        "all => all.map((text) => ({ ...text.getBoundingClientRect().toJSON(), text: text.textContent }))"
    )
    assert len(boxes) > 50
    assert all(box["width"] for box in boxes)
    assert not [
        (a["text"], b["text"])
        for a, b in combinations(boxes, 2)
        if min(a["right"], b["right"]) > max(a["left"], b["left"])
        and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1
    ]


def start_attacks(page, images, attacks=1, iterations=20):
    """Start an attack batch, and return its number once the page follows it."""
    page.fill("#pick-count", str(images))
    press(page, "Pick at random")
    page.fill("[name=attacks]", str(attacks))
    page.fill("[name=iterations]", str(iterations))
    with page.expect_response("**/attack/") as reply:
        press(page, f"Attack {images} images")
    number = str(reply.value.json()["id"])
    expect(page.locator("#history")).to_have_value(number)
    return number


def attack(page, images, attacks=1):
    number = start_attacks(page, images, attacks)
    expect(page.locator("#standing")).to_have_text(re.compile(f"^{images * attacks} finished"), timeout=60_000)
    expect(page.locator("#stop")).to_be_hidden()
    return number


def test_a_brush_selects_in_every_view_and_stays_with_its_axis_when_that_is_moved(page):
    choose(page, "Original")
    values, plot = page.rows["features"][0], page.locator("#parallel").bounding_box()
    line = page.locator("#parallel .axis-line").first.bounding_box()
    x, top, height = line["x"] + line["width"] / 2, plot["y"] + 46, plot["height"] - 64
    lower_half = [20, int(46 + 0.55 * height), 4, int(0.4 * height)]
    assert page.locator("#parallel canvas").evaluate(INKED, [26, *lower_half[1:]]) > 100

    drag(page, (x, top - 3), (x, top + 0.4 * height))
    chosen = values >= values.max() - 0.4 * np.ptp(values)
    expect_selected(page, chosen)
    assert page.locator("#parallel canvas").evaluate(INKED, [26, lower_half[1], 1, lower_half[3]]) == 0
    assert page.locator("#scatter canvas").evaluate(INKED, [0, 0, 150, 330]) == 0
    expect(page.locator("#browser li").first).to_have_attribute("data-row", str(chosen.argmax()))

    titles = page.locator("#parallel .title")
    first, fourth = (titles.nth(at).bounding_box() for at in (0, 3))
    drag(page, (first["x"] + 12, first["y"] + 15), (fourth["x"] + 12, first["y"] + 15))
    expect(titles.locator("text")).to_contain_text(["PC2", "PC3", "PC4", "PC1", "PC5"])
    assert page.locator("#parallel .brush").bounding_box()["x"] == pytest.approx(fourth["x"], abs=12)
    titles.nth(3).focus()
    page.keyboard.press("ArrowRight")
    expect(titles.nth(4)).to_be_focused()
    expect_selected(page, chosen)

    area, second = page.locator("#scatter").bounding_box(), page.rows["features"][1]
    drag(
        page,
        (area["x"] + 42, area["y"] + 2),
        (area["x"] + area["width"] - 1, area["y"] + 6 + (area["height"] - 32) / 2),
    )
    expect_selected(page, chosen & (second >= second.min() + np.ptp(second) / 2))
    page.keyboard.press("Escape")
    expect_selected(page, np.ones(359, bool))


def test_a_cell_and_a_node_select_their_images_and_the_tree_is_drawn_to_scale_and_stays_readable(page):
    choose(page, "Original")
    tree, is_right = page.rows["tree"].item(), page.rows["truth"] == page.rows["predicted"]
    upper, lower = tree["children"][0]
    goes_up = page.rows["features"][tree["feature"][0]] <= tree["threshold"][0]
    expect_selected(page, np.ones(359, bool))
    widths = [
        float(page.locator(f'.band.group-0[data-into="{node}"]').get_attribute("stroke-width"))
        for node in (upper, lower)
    ]
    assert widths[0] / widths[1] == pytest.approx((goes_up & is_right).sum() / (~goes_up & is_right).sum())

    page.locator(f'[data-node="{upper}"] circle').click()
    expect_selected(page, goes_up)
    page.locator(f'[data-node="{upper}"] circle').click()
    expect_selected(page, np.ones(359, bool))
    page.locator('[data-cell="3 3"]').click()
    expect_selected(page, is_right & (page.rows["truth"] == 3))

    choose(page, "Unfold every branch")
    expect(page.locator("[data-node]")).to_have_count(len(tree["children"]))
    assert_no_labels_meet(page)


@pytest.mark.parametrize(
    ("control", "outcome", "text"),
    [
        ('[data-node="0"] circle', "#filters", "Through"),
        ("#browser-pages button:enabled", "#browser-pages", "Page 2 of"),
    ],
)
def test_a_click_counts_although_the_views_are_drawn_between_its_press_and_release(page, control, outcome, text):
    page.locator(control).hover()
    page.mouse.down()
    page.get_by_label("Original", exact=True).dispatch_event("click")
    wait_for_drawing(page)
    page.mouse.up()
    expect(page.locator(outcome)).to_contain_text(text)


def test_a_view_that_waited_for_a_press_catches_up_when_no_click_follows(page):
    last, label = page.locator("#browser li").last, page.rows["truth"][0]
    page.locator("#browser input").first.hover()
    page.mouse.down()
    page.select_option("#only-class", str(label))
    expect(page.locator("#filters")).to_contain_text("Class")
    expect(last).to_have_attribute("data-row", "31")
    page.mouse.move(0, 0)
    page.mouse.up()
    expect(last).to_have_attribute("data-row", str(np.flatnonzero(page.rows["truth"] == label)[:32][-1]))
    expect(page.locator("#browser input").first).to_be_checked()


def test_attacks_stream_in_are_drawn_and_measured_and_are_there_again_after_a_reload(page, site):
    url = f"{site.url}/api/v1/attacks/{attack(page, 40, attacks=2)}/"
    results = page.request.get(f"{url}results/?limit=100").json()["results"]
    won = [each for each in results if each["success"]]
    expect(page.locator('[data-share="general.breach"]')).to_have_text(f"{int(len(won) / 80 * 1000 + 0.5) / 10:.1f}%")
    expect(page.locator("#measured")).to_contain_text("40 images, 80 attacks")
    assert page.locator("#tree circle.turn").count() > 0
    assert_no_labels_meet(page)  # a node where attacks turn is larger

    page.select_option("#only-kind", "breached")
    images = {each["image"] for each in won}
    expect(page.locator("#measured")).to_contain_text(f"{len(images)} images, {2 * len(images)} attacks")
    page.get_by_label("Grid").check()
    page.locator("#grid button", has_text="→").first.click()
    expect(page.locator("#original-caption")).to_contain_text(f"Image {won[0]['image']}:")
    expect(page.locator("#attacked-caption")).to_contain_text("Success")
    path = page.request.get(f"{url}results/{won[0]['number']}/").json()["path"]
    expect(page.locator("#trace .success")).to_have_count(sum(step[3] for step in path))
    [[x, y, grey]] = won[0]["pixels"]
    drawn = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(56 * x + 28, 56 * y + 28, 1, 1).data]"
    # Each canvas is drawn when its own reply has come.
    until(lambda: page.locator("#attacked").evaluate(drawn, [x, y]) == [grey] * 3 + [255], 30)
    expect(page.locator("#exact")).to_have_text(re.compile(f"^{won[0]['weak_pixels']} pixel"))
    until(lambda: page.locator("#original").evaluate(INKED, [0, 0, 448, 448]) == 56 * 56 * won[0]["weak_pixels"], 30)

    page.get_by_label("Animation").check()
    expect(page.locator("#original-caption")).not_to_contain_text(f"Image {won[0]['image']}:")
    page.reload()
    expect(page.locator("#standing")).to_have_text(f"80 finished, {len(won)} successful.")
    assert_accessible(page)
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#scatter canvas")).to_have_js_property(
        "width", round(page.locator("#scatter").bounding_box()["width"])
    )
    assert_accessible(page)


def test_a_long_attack_can_be_stopped_and_a_bad_one_says_why(page):
    page.get_by_label("Lowest x").fill("5")
    page.get_by_label("Highest x").fill("2")
    page.click("#launch")
    expect(page.locator("#problem")).to_contain_text("the lower one first")
    page.get_by_label("Lowest x").fill("0")
    start_attacks(page, 300, attacks=30, iterations=200)
    expect(page.locator("#standing")).to_have_text(re.compile(r"^[1-9][\d,]* finished"), timeout=60_000)
    expect(page.locator("#stop")).to_be_visible()
    press(page, "Stop")
    expect(page.locator("#standing")).to_contain_text("of 9,000 finished")
    page.get_by_text("Use all", exact=True).click()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete them")
    expect(page.locator("#history option", has_text="300 images")).to_have_count(0)


def test_a_refusal_stays_when_results_that_were_on_their_way_arrive(page):
    attack(page, 2)
    with held_back(page, "**/results/?*") as results:
        page.reload()
        results.wait()
        page.get_by_label("Lowest x").fill("5")
        page.get_by_label("Highest x").fill("2")
        page.click("#launch")
        expect(page.locator("#problem")).to_contain_text("the lower one first")
    expect(page.locator("#measured")).to_contain_text("2 images, 2 attacks")
    expect(page.locator("#problem")).to_contain_text("the lower one first")
    page.get_by_label("Lowest x").fill("0")
    page.keyboard.press("Tab")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_lost_reply_is_reported_until_the_next_one_comes(page):
    attack(page, 2)
    page.route("**/measures/?*", lambda route: route.abort())
    page.select_option("#positive", "3")
    expect(page.locator("#problem")).to_contain_text("The server did not answer")
    page.unroute("**/measures/?*")
    page.select_option("#positive", "4")
    expect(page.locator("#scores-of")).to_have_text("For class 4")
    expect(page.locator("#problem")).to_be_hidden()


def test_the_results_chosen_last_are_shown_whichever_reply_comes_last(page):
    numbers = [attack(page, images) for images in (2, 3, 4)]
    with held_back(page, f"**/attacks/{numbers[0]}/") as overtaken:
        page.select_option("#history", numbers[0])
        overtaken.wait()
        page.select_option("#history", numbers[1])
        expect(page.locator("#measured")).to_contain_text("3 images, 3 attacks")
    page.select_option("#positive", "3")
    expect(page.locator("#scores-of")).to_have_text("For class 3")
    assert page.input_value("#history") == page.url.rpartition("=")[2] == numbers[1]


def test_deleted_attacks_leave_no_complaint_from_what_was_still_being_asked(page):
    attack(page, 2)
    with held_back(page, f"**/attacks/{attack(page, 3)}/results/?*") as results:
        page.reload()
        results.wait()
        page.get_by_text("Use all", exact=True).click()
        page.once("dialog", lambda dialog: dialog.accept())
        press(page, "Delete them")
        expect(page.locator("#measured")).to_contain_text("2 images, 2 attacks")
    page.select_option("#positive", "3")
    expect(page.locator("#scores-of")).to_have_text("For class 3")
    expect(page.locator("#problem")).to_be_hidden()


def test_the_attack_view_follows_the_selection_to_an_attacked_image(page, site, bench):
    threes = page.rows["image"][page.rows["truth"] == 3].tolist()
    number = a_batch(site, bench, [int(page.rows["image"][page.rows["truth"] == 5][0]), threes[4]])
    page.goto(f"{site.url}/workbench/{bench}/?attack={number}")
    expect(page.locator("#standing")).to_contain_text("2 finished")
    page.select_option("#only-class", "3")
    expect(page.locator("#original-caption")).to_contain_text(f"Image {threes[4]}:")
    expect(page.locator("#attacked-caption")).to_contain_text("Iteration")

    page.locator("#browser button").first.click()
    expect(page.locator("#original-caption")).to_contain_text(f"Image {threes[0]}:")
    page.select_option("#only-class", "7")
    expect(page.locator("#original-caption")).to_contain_text(": class 7")
    expect(page.locator("#browser input").first).to_be_checked()  # the button attacks the image that is shown

    page.select_option("#only-kind", "attacked")
    expect(page.locator("#none-selected")).to_be_visible()
    expect(page.locator("#original")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator("#original")).to_be_visible()


def a_batch(site, bench, images):
    return site.python(f"""
from oracle.core.workbench.settings import SearchSettings
from oracle.models import Bench
from oracle.workbench.attack_batches import start_batch
bench = Bench.objects.get(pk={bench})
print(finished(start_batch(bench, {images}, SearchSettings(40, 10))).pk)
""")


def test_an_attack_that_is_stopped_in_its_search_says_so(page, site, bench):
    image = int(page.rows["image"][0])
    number = a_batch(site, bench, [image])
    # The batch is put back in mid-search, where it stays: a real search could end before the press.
    site.python(f"""
from oracle.models import Launch
batch = Launch.objects.get(pk={number})
batch.attacks.all().delete()
batch.under_way = {{"image": {image}, "path": [[[[1, 1, 255]], 0, 1.0, False]]}}
batch.save()
batch.job.chunks.all().delete()
Job.objects.filter(pk=batch.job_id).update(state="running")
""")
    page.goto(f"{site.url}/workbench/{bench}/?attack={number}")
    expect(page.locator("#attacked-caption")).to_contain_text("Searching. Iteration")
    press(page, "Stop")
    expect(page.locator("#standing")).to_contain_text("Stopped. 0 of 1 finished")
    expect(page.locator("#attacked-caption")).to_contain_text("Stopped. Iteration")
    page.reload()
    expect(page.locator("#attacked-caption")).to_contain_text("Stopped. Iteration")


def test_the_link_of_deleted_attacks_shows_the_latest_ones(page, site, bench):
    number = attack(page, 2)
    page.goto(f"{site.url}/workbench/{bench}/?attack=99999")
    expect(page.locator("#problem")).to_contain_text("Those attacks have been deleted")
    expect(page.locator("#history")).to_be_visible()
    expect(page).to_have_url(re.compile(f"attack={number}$"))
    expect(page.locator("#measured")).to_contain_text("2 images, 2 attacks")


def test_a_proof_of_safety_names_its_bounds_and_those_of_the_success_beside_it(page):
    attack(page, 40)
    expect(page.locator("#exact-measures")).to_contain_text("With no bounds")
    page.select_option("#only-kind", "breached")
    expect(page.locator("#attacked-caption")).to_contain_text("Success")
    for axis in ("x", "y", "grey"):  # a digit's corner is black already
        page.get_by_label(f"Highest {axis}").fill("0")
    page.keyboard.press("Tab")
    expect(page.locator("#exact")).to_have_text(
        "Proved safe within the form's bounds (x 0–0, y 0–0, grey 0–0): no change of one pixel gives another label. "
        "The attack shown had no bounds."
    )
    page.keyboard.press("Escape")
    attack(page, 2)
    expect(page.locator("#exact-measures")).to_contain_text("these attacks' bounds (x 0–0, y 0–0, grey 0–0)")


@pytest.mark.parametrize(
    ("button", "table", "then"),
    [("#to-sars", "oracle_evaluation", "robustness"), ("#to-study", "studies_pairset", "pair-sets")],
)
def test_a_double_click_makes_one(page, site, button, table, then):
    attack(page, 10)
    asked = []
    page.on("request", lambda request: request.method == "POST" and asked.append(request.url))
    page.get_by_text("Use all", exact=True).click()
    with held_back(page, re.compile("/score/|/from-attacks/")) as first:
        page.locator(button).dblclick()
        first.wait()
    expect(page).to_have_url(re.compile(f"/{then}/"))
    assert (len(asked), site.rows(f"select count(*) from {table}")) == (1, [(1,)])


def test_a_batch_is_renamed_from_its_menu(page):
    number = attack(page, 2)
    page.get_by_text("Use all", exact=True).click()
    press(page, "Rename them")
    assert_accessible(page)
    page.get_by_label("Name").fill("Two for the talk")
    press(page, "Rename")
    expect(page.locator("#history")).to_have_value(number)
    expect(page.locator("#history option:checked")).to_have_text("Two for the talk")


@pytest.fixture(scope="module")
def bench_with_long_names(site):
    return site.python("""
from sklearn.datasets import load_digits
names = "airplane automobile bird cat deer dog frog horse ship truck".split()
digits, buffer = load_digits(), io.BytesIO()
np.savez(buffer, images=(15 * digits.images).astype("uint8"), labels=np.array(names)[digits.target])
dataset = create_dataset(name="Named", files=[ContentFile(buffer.getvalue(), "named.npz")], user=None)
print(finished(create_bench(dataset=finished(dataset), model=TreeSettings())).pk)
""")


@pytest.mark.parametrize("font_size", [16, 24, 32])
def test_no_label_is_cut_or_runs_into_its_neighbour_at_1280_pixels(page, site, bench_with_long_names, font_size):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto(f"{site.url}/workbench/{bench_with_long_names}/")
    page.locator("[data-ready]").wait_for()
    attack(page, 20)
    expect(page.locator("#measured")).to_contain_text("20 images")
    set_font_size(page, font_size)
    until(lambda: not page.evaluate(OVERFLOWING), 30)


def test_text_grows_with_the_browsers_font_and_stays_inside_its_plot(page):
    attack(page, 2)
    page.locator("#trace text").first.wait_for()
    usual = page.evaluate(TEXT_HEIGHTS)
    set_font_size(page, 32)
    until(lambda: page.evaluate(TEXT_HEIGHTS) == pytest.approx([2 * height for height in usual], rel=0.15), 30)
    until(lambda: not page.evaluate(CLIPPED), 30)
    assert_no_labels_meet(page)
