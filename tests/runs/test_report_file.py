import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.files import folder_of, pictures
from tests.support.server import ROOT, assert_accessible

pytestmark = pytest.mark.live


def test_the_report_filters_and_sorts_with_nothing_beside_it(tmp_path, new_page):
    options = ["--model", "tests.support.networks:tiny", "--mutations", "blur,shear", "--out", tmp_path / "out"]
    command = [sys.executable, "-m", "evalsite", "oracle", folder_of(tmp_path / "in", pictures(4)), *options]
    subprocess.run(command, cwd=ROOT, check=True)
    page = new_page()
    page.goto((tmp_path / "out/report.html").rename(tmp_path / "alone.html").as_uri())
    assert_accessible(page)
    page.get_by_role("combobox", name="Mutation").select_option("shear")
    page.get_by_role("combobox", name="Order").select_option("highest")
    expect(page.locator(".pair")).to_have_count(4)
    ious = [float(text.split()[1]) for text in page.locator(".iou").all_inner_texts()]
    assert ious == sorted(ious, reverse=True) != sorted(ious)
