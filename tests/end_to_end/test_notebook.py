"""The example notebook, run from the wheel, ends in a study that a rater can answer."""

import json
import os

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

import sightjury
from tests.support.rater import enter
from tests.support.server import ROOT, assert_accessible, press
from tests.support.spots import SpotNet, spot_images
from tests.support.wheel import install_the_wheel

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def token(site):
    return site.sightjury("user", "token", site.printed("Username")).stdout.strip()


def test_the_notebook_audits_a_vit_and_its_run_becomes_an_open_study(
    site, token, new_page, pretrained, tmp_path, monkeypatch
):
    pretrained("google/vit-base-patch16-224")
    (kernel := tmp_path / "kernels/wheel").mkdir(parents=True)
    start = [str(install_the_wheel(tmp_path)), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": start, "display_name": "Wheel", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/audit_a_vit.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(sightjury.__file__)"))
    variables = os.environ | {"SITE": site.url, "SIGHTJURY_TOKEN": token, "OMP_NUM_THREADS": "2"}
    NotebookClient(notebook, kernel_name="wheel", timeout=900).execute(cwd=tmp_path, env=variables)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data for output in outputs if "data" in output]
    assert ["image/png" in each for each in shown] == [False, False, True, True]
    assert "Confirmed defect rate" in shown[0]["text/html"]
    assert outputs[-1].text.startswith(f"{tmp_path}/environment/")
    run = sightjury.load_run(tmp_path / "vit-run")
    assert run.by_mutation.pairs.to_dict() == {"jpeg": 12, "shadow": 12}
    assert {"espresso", "Egyptian cat"} <= set(run.pairs.label_name)

    page = site.sign_in(new_page())
    page.goto(outputs[-2].text.strip())
    expect(page.get_by_role("heading", name="By strength")).to_be_visible()
    assert_accessible(page)
    press(page, "Make a study")
    page.get_by_label("Pairs to rate").fill("12")
    page.get_by_label("Practice trials").fill("0")
    press(page, "Save the draft")
    expect(page.get_by_text("Attentive raters excluded")).to_be_visible(timeout=240_000)
    press(page, "Open the study")
    expect(page.get_by_text("the wording are fixed")).to_be_visible()
    press(page, "Open the study")
    press(page, "Copy link")
    assert site.rows("select distinct family from studies_item order by 1") == [("corruption",), ("own",)]
    rater = new_page()
    rater.goto(page.evaluate("navigator.clipboard.readText()"))
    enter(rater)
    expect(rater.get_by_alt_text("Decision A")).to_be_visible()

    page.goto((tmp_path / "vit-run/report.html").as_uri())
    assert_accessible(page)


def test_sending_says_why_it_cannot(site, token, monkeypatch):
    run = sightjury.audit(SpotNet(), spot_images(1)[0], mutations="blur", controls=0)
    monkeypatch.delenv("SIGHTJURY_TOKEN", raising=False)
    for address, given, cause in (
        (site.url, None, "Give a token"),
        (site.url, "wrong", "refused the run: .*token"),
        (site.url.removeprefix("http://"), token, "starts with https://"),
        (f"{site.url}/static", token, "does not answer as a Sightjury site does|redirects"),
    ):
        with pytest.raises(sightjury.InputError, match=cause):
            run.send(address, given)
