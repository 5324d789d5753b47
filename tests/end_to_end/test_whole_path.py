import csv
import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from oracle.core.readers.samples import sample_crops
from tests.support.files import zipped
from tests.support.rater import enter, rate_by_eye
from tests.support.server import Server, assert_accessible, press
from tests.support.wheel import install_the_wheel

pytestmark = pytest.mark.live

SLOW = {"timeout": 240_000}


@pytest.mark.on_services
def test_from_photographs_to_a_calibrated_threshold(site, new_page, pretrained):
    pretrained("resnet18.a1_in1k")
    page = site.sign_in(new_page())
    assert_accessible(page)

    press(page, "Upload images")
    photographs = dict(list(sample_crops().items())[::4]) | {"holiday.jpg": b"not a photograph"}
    page.set_input_files(
        "[type=file]", {"name": "photos.zip", "mimeType": "application/zip", "buffer": zipped(photographs)}
    )
    press(page, "Upload")
    expect(page.get_by_text("holiday.jpg")).to_be_visible(**SLOW)
    expect(page.locator(".thumbnails img")).to_have_count(7)

    press(page, "Start a run")
    for name in ("Rain", "Snow", "Fog", "Cloud", "Colour transfer", "PGD"):
        page.get_by_label(name).uncheck()
    page.get_by_label("Steering").check()  # a threshold needs pairs with a low IoU
    page.get_by_text("How pairs are drawn").click()
    page.get_by_label("Weakest strength").fill("0.5")
    assert_accessible(page)
    press(page, "Start the run")
    expect(page.locator(".job progress[value]")).to_be_visible(**SLOW)
    press(page, "Cancel")
    expect(page.get_by_text("This was cancelled")).to_be_visible()
    press(page, "Resume")
    expect(page.get_by_text("Can the masks be trusted?")).to_be_visible(**SLOW)
    assert site.rows("select count(*), count(iou), count(distinct mutation) from oracle_pair") == [(63, 63, 9)]
    assert_accessible(page)
    page.locator(".histogram a").last.click()
    expect(page.locator(".pair .badge").first).to_have_text("Consistent")
    expect(page.locator(".pair img").first).to_have_js_property("naturalWidth", 224)
    page.get_by_label("IoU from").fill("0")
    page.get_by_label("Verdict").select_option("label_changed")
    expect(page.locator(".pair .badge").first).to_have_text("Label changed")
    page.locator(".pair a").first.click()
    expect(page.get_by_text("= L0 × L2 / ΔP")).to_be_visible()
    assert_accessible(page)
    page.locator(".crumb a").click()

    press(page, "Make a study")
    page.get_by_label("Pairs to rate").fill("20")
    page.get_by_label("Raters for each pair").fill("2")
    page.get_by_label("Practice trials").fill("2")
    assert_accessible(page)
    press(page, "Save the draft")
    expect(page.get_by_text("Attentive raters excluded")).to_be_visible(**SLOW)
    assert_accessible(page)
    press(page, "Preview as a rater")
    enter(page)
    expect(page.get_by_alt_text("Decision A")).to_be_visible()
    press(page, "Back to the study")
    press(page, "Open the study")
    expect(page.get_by_text("the wording are fixed")).to_be_visible()
    press(page, "Open the study")
    press(page, "Copy link")
    link = page.evaluate("navigator.clipboard.readText()")
    assert_accessible(page)

    for by_key in (True, False):
        rater = new_page()
        rater.goto(link)
        enter(rater)
        assert rate_by_eye(rater, by_key=by_key) == 2 + 26
        rater.get_by_role("textbox").fill("The shapes")
        press(rater, "Finish")
        expect(rater.locator("#code")).to_have_text(re.compile(r"C\w{7}"))

    expect(page.get_by_text("40 of 40 answers: complete")).to_be_visible()
    expect(page.get_by_role("row", name=re.compile("R00[12] Completed 20 6 of 6 Counted"))).to_have_count(2)
    for tab in ("Progress", "Raters", "R001", "Recruiting and pay", "Design", "Log"):
        press(page, tab)
        assert_accessible(page)
    press(page, "Report")
    assert_accessible(page)
    with page.expect_download() as download:
        press(page, "Download everything")
    with zipfile.ZipFile(download.value.path()) as archive:
        report, answers = json.loads(archive.read("report.json")), archive.read("data/answers.csv").decode()
    assert report["agreement"]["fleiss_kappa"]["value"] == 1  # both judged by the same rule
    assert 0.1 < report["thresholds"]["different"]["value"] < 0.5
    expect(page.locator(".lead-figure .value")).to_have_text(f"{report['thresholds']['different']['value']:.2f}")
    assert [row["simulated"] for row in csv.DictReader(io.StringIO(answers))] == ["no"] * 40


def test_the_demo_from_the_wheel_leaves_a_study_a_report_and_a_workbench(tmp_path, new_page, pretrained):
    pretrained("resnet18.a1_in1k")
    (tmp_path / "mine.zip").write_bytes(zipped(dict(list(sample_crops().items())[::4])))
    with Server(tmp_path, "--images", "mine.zip", command="demo", python=install_the_wheel(tmp_path)) as demo:
        page = demo.sign_in(new_page(viewport={"width": 390, "height": 700}))
        for path in (
            "",
            "images/",
            "images/1/",
            "models/",
            "models/new/",
            "runs/",
            "runs/1/",
            "studies/",
            "studies/1/",
            *(
                "workbench/",
                "workbench/new/",
                "workbench/1/experiment/",
                "team/",
                "team/tokens/",
                "team/audit/",
                "projects/",
            ),
        ):
            page.goto(f"{demo.url}/{path}")
            assert_accessible(page)
        page.goto(demo.url)
        expect(page.locator("#featured")).to_contain_text("A confirmed defect, from Planted shortcut")
        page.get_by_role("link", name="See the evidence").click()
        expect(page.locator("#reliance img")).to_have_count(4)
        assert_accessible(page)
        page.goto(demo.printed("Read a report"))
        expect(page.get_by_text("Simulated raters. No person gave these answers")).to_be_visible()
        expect(page.locator(".lead-figure .value")).to_have_text(re.compile(r"0\.\d\d"))
        assert_accessible(page)
        page.goto(demo.printed("Attack a tree"))
        expect(page.locator("#measured")).to_contain_text("40 images, 120 attacks")
        page.goto(demo.printed("Rate pairs"))
        enter(page)
        expect(page.get_by_alt_text("Decision B")).to_be_visible()
