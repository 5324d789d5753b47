"""Killed processes, a full disk, and backups while people rate."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import requests

from tests.support.files import png
from tests.support.server import EVERYTHING, Server, sightjury, until
from tests.support.services import new_bucket, new_database

pytestmark = pytest.mark.live

OPEN = "print(an_open_study(pairs=60, raters_per_pair=100, block_size=50, rule='off').link)"
ANSWERS = """select token, t.number, response from studies_trial t join studies_rater r on r.id = rater_id
    where state = 'answered'"""
TALLIES = """select stored_conduct, (select count(*) from studies_trial where rater_id = r.id and state = 'answered')
    from studies_rater r"""
DUMP = """
import hashlib, json
from django.core import serializers
from django.apps import apps
models = [model for model in apps.get_models() if model.__name__ != "Site"]
rows = [serializers.serialize("python", model._base_manager.order_by("pk")) for model in models]
files = {key: hashlib.sha256(storage.read(key)).hexdigest() for key in storage.walk() if storage.DISPOSABLE not in key}
print(json.dumps([rows, files], default=str))
"""


@contextmanager
def people_rating(site, link):
    """Gives the answers that the server has acknowledged. They send each again until it does, as the page would."""
    acknowledged, over = set(), threading.Event()

    def post(url, **body):
        while not over.is_set():
            try:
                return requests.post(url, timeout=10, **body)
            except requests.RequestException:
                time.sleep(0.1)
        raise InterruptedError

    def rate():
        while True:
            url = post(f"{site.url}/join/{link}/", data={"agree": "yes"}).url
            step = post(f"{url}begin/", json={}).json()
            while step["trials"]:
                number = step["trials"][0]["number"]
                step = post(f"{url}{number}/answer/", json={"response": "yes"}).json()
                acknowledged.add((url.split("/")[-2], number, "yes"))
                time.sleep(0.02)

    with ThreadPoolExecutor(4) as pool:
        raters = [pool.submit(rate) for _ in range(4)]
        try:
            until(lambda: len(acknowledged) > 20)
            yield acknowledged
        finally:
            over.set()
    assert [type(each.exception()) for each in raters] == [InterruptedError] * 4


@pytest.mark.on_services
def test_every_acknowledged_answer_survives_kill_9_of_the_server(tmp_path):
    with Server(tmp_path) as site, people_rating(site, site.python(OPEN)) as acknowledged:
        for _ in range(2):
            [web] = site.children("web")
            time.sleep(max(0, 5.5 - (time.time() - psutil.Process(web).create_time())))
            os.killpg(web, signal.SIGKILL)
            before = len(acknowledged)
            until(lambda before=before: len(acknowledged) > before + 40)
        given = set(acknowledged)
        assert given <= set(site.rows(ANSWERS))
        assert site.sightjury("doctor").returncode == 0


def test_a_full_disk_gives_a_clear_error_and_no_half_of_anything(tmp_path):
    (tmp_path / "data").mkdir()
    on_a_small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=12m none data && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"], cwd=tmp_path).returncode:
        pytest.skip("a small disk cannot be mounted here")
    with Server(tmp_path, "--workers", "0", before=on_a_small_disk, SIGHTJURY_DISK_RESERVE_MB="2") as site:
        inside = ["nsenter", "-t", str(site.process.pid), "-U", "-m", "--preserve-credentials", f"--wd={tmp_path}"]
        site.before, disk = inside, Path(f"/proc/{site.process.pid}/root{tmp_path}/data")
        url = requests.post(f"{site.url}/join/{site.python(OPEN)}/", {"agree": "yes"}).url
        requests.post(f"{url}begin/", json={})
        token = {"Authorization": f"Bearer {site.sightjury('user', 'token', 'admin').stdout.strip()}"}

        def fill(leaving):
            subprocess.run(["dd", "if=/dev/zero", f"of={disk}/ballast", "bs=4096"], capture_output=True)
            os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - leaving)

        def answer(number):
            return requests.post(f"{url}{number}/answer/", json={"response": "no"})

        def stored():
            query = "from studies.models import *; r = Rater.objects.get(); from oracle.models import Dataset\n"
            return site.python(
                f"{query}print(r.trials.filter(state='answered').count(), r.conduct.answers, Dataset.objects.count())"
            )

        fill(leaving=2**20)
        for size in (0, 100_000):
            refused = requests.post(
                f"{site.url}/api/v1/image-sets/", files={"uploads": ("a.png", png(0) + bytes(size))}, headers=token
            )
            assert (refused.status_code, refused.json()["code"]) == (507, "disk_full")
        assert answer(1).ok  # the reserve is for answers
        assert "Only answers are still stored" in site.sightjury("doctor").stdout

        # A log that the migrations made long would hold every answer without growing.
        site.python("from django.db import connection; connection.cursor().execute('PRAGMA wal_checkpoint(TRUNCATE)')")
        fill(leaving=0)
        number, reply = next((number, reply) for number in range(2, 53) if not (reply := answer(number)).ok)
        assert (reply.status_code, "disk is full" in reply.text) == (507, True)
        (disk / "ballast").unlink()
        assert stored() == f"{number - 1} {number - 1} 0"
        assert not list((disk / "files").glob("uploads/*/*"))
        assert answer(number).ok
        assert site.sightjury("doctor").returncode == 0


def test_a_backup_taken_while_people_rate_comes_back_whole_on_sqlite_and_on_postgresql_with_s3(
    tmp_path, postgresql, s3
):
    def elsewhere(name, backup, **variables):
        (tmp_path / name).mkdir()
        done = sightjury(tmp_path / name, "restore", backup, **variables)
        assert done.returncode == 0, done.stderr
        return Server(tmp_path / name, "--workers", "0", **variables)

    with Server(tmp_path) as site:
        link = site.python(EVERYTHING + OPEN)
        with people_rating(site, link) as acknowledged:
            before = set(acknowledged)
            assert site.sightjury("backup", "busy.zip").returncode == 0
            assert len(acknowledged) > len(before)
        site.wait_for_jobs()
    site.sightjury("backup", "quiet.zip")
    whole, password = json.loads(site.python(DUMP)), site.printed("Password")
    assert (tmp_path / "busy.zip").stat().st_mode & 0o077 == 0

    with elsewhere("busy", tmp_path / "busy.zip") as copy:
        assert before <= set(copy.rows(ANSWERS))
        assert all(json.loads(conduct).get("answers", 0) == count for conduct, count in copy.rows(TALLIES))
        assert copy.sightjury("doctor").returncode == 0
        assert "nothing is ever overwritten" in copy.sightjury("restore", tmp_path / "quiet.zip").stderr

    with elsewhere("moved", tmp_path / "quiet.zip", **new_database(postgresql.url), **new_bucket(s3.url)) as moved:
        assert json.loads(moved.python(DUMP)) == whole
        assert moved.sightjury("backup", "back.zip").returncode == moved.sightjury("doctor").returncode == 0
        assert (
            moved.python(
                f"from django.contrib.auth.models import User; print(User.objects.get().check_password({password!r}))"
            )
            == "True"
        )
        with people_rating(moved, link):  # new rows get new ids
            pass
    with elsewhere("back", tmp_path / "moved" / "back.zip") as back:
        assert json.loads(back.python(DUMP)) == whole


def test_two_sites_never_share_their_files(tmp_path, postgresql, s3):
    def run(site, *arguments, **variables):
        (tmp_path / site).mkdir(exist_ok=True)
        done = sightjury(tmp_path / site, *arguments, **variables)
        return done.stderr if done.returncode == 2 else done.returncode

    bucket, database, backup = new_bucket(s3.url), new_database(postgresql.url), tmp_path / "live.zip"
    assert run("live", "user", "add", "one", **bucket) == run("live", "backup", backup, **bucket) == 0
    assert run("other", "user", "add", "two") == 0
    secret = (tmp_path / "other/data/secret-key").read_text()

    assert "There are files in the bucket" in run("trial", "restore", backup, **bucket)
    assert "The database is empty" in run("trial", "user", "list")
    assert "NoSuchBucket" in run("trial", "restore", backup, **bucket | {"SIGHTJURY_S3_BUCKET": "absent"})
    assert "holds another site" in run("other", "restore", backup, **database)
    assert "belong to another database" in run("other", "start", "--no-browser", **database)
    assert (tmp_path / "other/data/secret-key").read_text() == secret

    assert run("trial", "restore", backup) == 0
    assert "belong to another database" in run("trial", "user", "list", **bucket)
    assert run("live", "restore", backup, "--no-files", **bucket, **database) == 0
    assert run("live", "doctor", **bucket, **database) == 0
    assert run("live", "doctor", **bucket, SIGHTJURY_DATABASE_URI="misspelt") == 1


def test_a_missing_file_a_damaged_backup_an_upgrade_and_a_newer_site(tmp_path):
    def run(*arguments, folder=tmp_path):
        return sightjury(folder, *arguments)

    for command in (["user", "list"], ["study", "list"], ["worker"], ["backup"], ["doctor"]):
        assert "There is no site" in run(*command).stderr
    with Server(tmp_path, "--workers", "0") as site:
        lost = site.python("print(a_dataset().images.first().file)")
    assert (run("backup", "nightly/").returncode, len(list(tmp_path.glob("nightly/*.zip")))) == (0, 1)
    assert "would have to hold itself" in run("backup", "data/files/in.zip").stderr
    (site.data / "secret-key").unlink()
    assert "The secret key was missing" in run("doctor").stdout
    (site.data / "files" / lost).unlink()
    for done in (run("doctor"), run("backup", "partial.zip")):
        assert (done.returncode, "1 of the image set “Photos”" in done.stdout + done.stderr) == (1, True)

    (fresh := tmp_path / "fresh").mkdir()
    data = (tmp_path / "partial.zip").read_bytes()
    (tmp_path / "damaged.zip").write_bytes(data.replace(b"IDAT", b"JDAT", 1))
    assert "is damaged" in run("restore", tmp_path / "damaged.zip", folder=fresh).stderr
    assert "Stored files  4" in run("restore", tmp_path / "partial.zip", folder=fresh).stdout

    # Without one app's tables, the site is as an older version left it.
    site.rows("delete from django_migrations where app = 'sessions'")
    site.rows("drop table django_session")
    assert "before migrating" in run("user", "list").stderr
    [backup] = (site.data / "backups").iterdir()
    assert ["sessions", "0001_initial"] not in json.loads(zipfile.ZipFile(backup).read("manifest.json"))["migrations"]
    assert (site.rows("select count(*) from django_session"), run("user", "list").stderr) == ([(0,)], "")

    site.rows("insert into django_migrations (app, name, applied) values ('studies', '0099_later', '2030-01-01')")
    for command in (["start", "--no-browser"], ["manage", "migrate"], ["backup"]):
        assert (lambda done: (done.returncode, "newer version" in done.stderr))(run(*command)) == (2, True)
