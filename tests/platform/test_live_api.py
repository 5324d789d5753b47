"""The API of a running site: the example script, generated requests, and the browsable schema."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.files import pictures
from tests.support.server import EVERYTHING, ROOT, Server, press

pytestmark = pytest.mark.live


@pytest.mark.on_services
def test_the_example_takes_photographs_to_a_report_that_recomputes(site, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, data in pictures(8).items():
        (folder / name).write_bytes(data)
    model, report = site.python("print(finished(a_model()).pk)"), tmp_path / "report.zip"
    script = [sys.executable, ROOT / "examples/photographs_to_report.py", site.url, folder, report]
    token = {"SIGHTJURY_TOKEN": site.sightjury("user", "token", "admin").stdout.strip()}
    done = subprocess.run(
        [*script, "--model", f"stored:{model}", "--pairs", "48"], env=os.environ | token, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "simulated" in done.stdout.lower()
    assert any(name.endswith("report.pdf") for name in zipfile.ZipFile(report).namelist())
    assert subprocess.run([sys.executable, "-m", "evalsite", "recompute", report], capture_output=True).returncode == 0
    assert site.sightjury("doctor").returncode == 0


def test_schemathesis_finds_no_server_error(tmp_path):
    # With no worker, so that no generated request can start a download or hours of work.
    with Server(tmp_path, "--workers", "0") as site:
        site.python(EVERYTHING)
        token = site.sightjury("user", "token", "admin").stdout.strip()
        (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.id" = 1\n"query.project" = 1\n')
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/api/v1/schema.json"]
        options = "--phases fuzzing --max-examples 8 --seed 0 --no-color --max-redirects 0 --suppress-health-check all"
        checks = "--checks not_a_server_error,response_schema_conformance"
        # Deleting goes last, or the rest would find nothing to work on. The token itself has to stay.
        for part in (
            "--exclude-method DELETE --exclude-path-regex /members/",
            "--include-method DELETE --exclude-path-regex /tokens/",
        ):
            arguments = f"{options} {checks} {part}".split()
            done = subprocess.run(
                [*command, *arguments, "-H", f"Authorization: Bearer {token}"],
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout[-6000:] + site.output[-3000:]
        assert site.rows("select count(*) from oracle_auditentry where action = 'create'")[0][0] > 10
        assert "Traceback" not in site.output


def test_reloading_a_new_token_makes_no_second_one(site, new_page):
    page = site.sign_in(new_page())
    page.goto(f"{site.url}/team/tokens/")
    page.get_by_label("What it is for").fill("laptop")
    with page.expect_event("load"):
        press(page, "Make a token")
    page.reload()
    assert site.rows("select count(*) from evalsite_apitoken where name = 'laptop'") == [(1,)]


def test_the_schema_can_be_browsed_and_tried_and_no_page_calls_out(site, new_page):
    page, asked = site.sign_in(new_page()), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site.url}/api/v1/#/projects/projects_list")
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"Main"')
    assert [url for url in asked if not url.startswith((site.url, "data:", "blob:"))] == []
