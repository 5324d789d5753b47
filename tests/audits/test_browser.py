import re

import pytest

from tests.support.drawn_runs import as_zip, blur_fails, drawn_run
from tests.support.server import assert_accessible, press


@pytest.mark.live
def test_the_pages_are_accessible_at_both_widths(site, new_page, tmp_path):
    page = site.sign_in(new_page())
    for name, failing in (("good", 2), ("bad", 14)):
        (archive := tmp_path / f"{name}.zip").write_bytes(as_zip(drawn_run(tmp_path / name, blur_fails(failing))))
        page.goto(f"{site.url}/runs/import/")
        page.get_by_label("Zip of the run's folder").set_input_files(archive)
        page.locator("main form button.primary").click()
        page.wait_for_url(re.compile(r"/runs/\d+/$"))
        page.get_by_role("link", name="Diagnosis and report").wait_for()
    press(page, "Diagnosis and report")
    page.get_by_role("heading", name="What the model moved from and to").wait_for()
    addresses = [page.url]
    page.goto(f"{site.url}/runs/")
    for name in ("good", "bad"):
        page.get_by_label(f"Compare {name}").check()
    press(page, "Compare the ticked runs")
    page.get_by_text("“bad” is worse than “good”").wait_for()
    for address in (page.url, *addresses):
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 900})
            page.goto(address)
            assert_accessible(page)
            edges = page.locator("img.chart").evaluate_all("all => all.map((img) => img.getBoundingClientRect().right)")
            assert max(edges) <= width
