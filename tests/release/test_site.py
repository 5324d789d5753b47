"""The second promise: a site that a release stored opens whole, and its work and its raters carry on."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import requests

from tests.release.comparing import content_of, differences
from tests.release.record import run_command
from tests.release.sample_site import Api, answer
from tests.support.files import folder_of, pictures
from tests.support.server import Server, sightjury
from tests.support.services import for_a_new_site

pytestmark = pytest.mark.live

BUILT_IN_SERVICES = dict.fromkeys(("SIGHTJURY_DATABASE_URL", "SIGHTJURY_BROKER_URL", "SIGHTJURY_S3_BUCKET"), "")


def assert_opens_whole(site, recorded):
    api = Api(site.url, recorded["token"])
    for path, released in recorded["api"].items():
        assert differences(released, content_of(api.get(path), site.url)) == [], path

    browser, sign_in = requests.Session(), f"{site.url}/sign-in/"
    csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(sign_in).text)[1]
    browser.post(sign_in, {"username": "admin", "password": recorded["password"], "csrfmiddlewaretoken": csrf})
    listed = (reply["results"] for path, reply in recorded["api"].items() if path.endswith("?limit=1000"))
    pages = {each["page"] for results in listed for each in results if "page" in each}
    assert len(pages) > 30
    assert {page: browser.get(site.url + page, allow_redirects=False).status_code for page in pages} == dict.fromkeys(
        pages, 200
    )

    # A study that is older than these two settings goes on looking as it did.
    studies = recorded["api"]["studies/?limit=1000"]["results"], api.get("studies/?limit=1000").json()["results"]
    for old, new in zip(*studies, strict=True):
        for name, earlier in (("background", "grey"), ("explain_nested", False)):
            assert new["design"]["task"][name] == old["design"]["task"].get(name, earlier)

    rater, before = site.url + recorded["rater"], api.get("studies/3/raters/2/").json()["conduct"]["answers"]
    assert differences(recorded["step"], requests.get(f"{rater}step/").json()) == []
    assert (0 < recorded["step"]["done"] == before, answer(rater)["trials"]) == (True, [])
    assert api.get("studies/3/raters/2/").json()["conduct"]["answers"] == recorded["step"]["total"]


def test_its_data_directory_opens_whole_and_takes_its_study_file(recorded, tmp_path):
    with Server(tmp_path, "--workers", "0", **BUILT_IN_SERVICES) as site:
        assert_opens_whole(site, recorded)
        api = Api(site.url, recorded["token"], tmp_path)
        api.waits = False
        draft = api.get(f"studies/{api.post('studies/', file='study.yaml')}/").json()
        released = next(each for each in recorded["api"]["studies/?limit=1000"]["results"] if each["id"] == 3)
        assert differences({key: released[key] for key in ("name", "design", "pairs")}, draft) == []


@pytest.mark.on_services
def test_its_backup_opens_whole(recorded, tmp_path):
    shutil.rmtree(tmp_path / "data")
    variables = for_a_new_site()
    restored = sightjury(tmp_path, "restore", "backup.zip", **variables)
    assert restored.returncode == 0, restored.stderr
    with Server(tmp_path, "--workers", "0", **variables) as site:
        assert_opens_whole(site, recorded)


def test_its_commands_on_a_site_print_the_same_json(recorded, tmp_path):
    commands = [each for each in recorded["commands"] if each["needs_site"]]
    assert len(commands) >= 8
    (tmp_path / "backup.zip").unlink()
    for each in commands:
        found = run_command(tmp_path, each["command"])
        assert differences(each["output"], found, values=each["is_exact"]) == [], each["command"]


def test_its_queued_jobs_are_finished_and_its_example_script_still_runs(recorded, tmp_path):
    queued = {job["kind"] for job in recorded["api"]["jobs/?limit=1000"]["results"] if job["state"] == "queued"}
    assert len(queued) >= 20
    if (fuller := tmp_path / "queued.sqlite3").exists():  # release 1 had no jobs that requests wait for
        for file in tmp_path.glob("data/sightjury.sqlite3*"):
            file.unlink()
        fuller.rename(tmp_path / "data/sightjury.sqlite3")
    with Server(tmp_path, **BUILT_IN_SERVICES) as site:
        Api(site.url, recorded["token"]).wait_for_jobs()
        photos = folder_of(tmp_path / "photos", pictures(8))
        script = [sys.executable, tmp_path / "photographs_to_report.py", site.url, photos, tmp_path / "new.zip"]
        done = subprocess.run(
            [*script, "--model", "resnet18.a1_in1k", "--pairs", "24"],
            env=os.environ | {"SIGHTJURY_TOKEN": recorded["token"]},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert any(name.endswith("report.pdf") for name in zipfile.ZipFile(tmp_path / "new.zip").namelist())
