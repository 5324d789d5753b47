import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe

ROOT = Path(__file__).parents[2]
NO_PANEL = {"SIGHTJURY_PROLIFIC_KEYS_URL": "", "SIGHTJURY_PROLIFIC_COMPLETION_URL": ""}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).first.click()


def assert_accessible(page):
    found = Axe().run(page)
    assert found.violations_count == 0, f"{page.url}\n{found.generate_report()}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


class Server:
    def __init__(self, folder, *options, command="start", **variables):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url, self.data, self._log = f"http://127.0.0.1:{self.port}", folder / "data", folder / "output.txt"
        self.command = [
            sys.executable,
            "-P",
            "-m",
            "evalsite",
            command,
            "--data-dir",
            "data",
            "--port",
            str(self.port),
            "--no-browser",
            *options,
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, cwd=folder, stdout=log, stderr=log, env=os.environ | NO_PANEL | variables
            )

    def __enter__(self):
        try:
            until(lambda: "is ready" in self.output or self.process.poll() is not None, 400)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)

    @property
    def output(self):
        return self._log.read_text()

    def printed(self, title):
        return re.search(rf"^{title}  +(\S+)", self.output, re.MULTILINE)[1]

    def sign_in(self, page):
        page.goto(self.url)
        page.get_by_label("Username").fill(self.printed("Username"))
        page.get_by_label("Password").fill(self.printed("Password"))
        page.get_by_role("button", name="Sign in").click()
        page.locator(".account").wait_for()
        return page

    def rows(self, query):
        with closing(sqlite3.connect(self.data / "sightjury.sqlite3", timeout=30)) as database:
            return database.execute(query).fetchall()

    def python(self, code):
        """Runs code on this site's data, and gives what it prints."""
        start = "import django; django.setup(); from tests.rows import *\n"
        variables = {"SIGHTJURY_DATA_DIR": str(self.data), "DJANGO_SETTINGS_MODULE": "evalsite.settings"}
        done = subprocess.run(
            [sys.executable, "-c", start + code], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def children(self, role=""):
        listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
        lines = [line.split(None, 2) for line in listing.splitlines()]
        return [int(pid) for pid, parent, command in lines if int(parent) == self.process.pid and role in command]
