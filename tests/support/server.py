import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psycopg
from axe_playwright_python.sync_playwright import Axe

from tests.support.forking import run_forked
from tests.support.services import for_a_new_site, free_port

ROOT = Path(__file__).parents[2]
NO_PANEL = {f"SIGHTJURY_PROLIFIC_{name}_URL": "" for name in ("KEYS", "COMPLETION", "API")}
NO_GIVING_WAY = {"SIGHTJURY_WORKER_NICENESS": "0"}  # or the tests beside it would starve a worker
NO_PROGRESS_PAGES = {"SIGHTJURY_PAGE_WAIT_SECONDS": "300"}  # or the page that a test meets would depend on the load
EVERYTHING = """
from types import SimpleNamespace
from oracle.models import Membership
from tests.support.everything import everything
everything(SimpleNamespace(member=Membership.objects.get()))
"""


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


def press(page, name):
    """A click returns when the next page begins, which may be long before it is whole and its scripts have run."""
    page.wait_for_load_state()
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).first.click()
    page.wait_for_load_state()


def assert_accessible(page):
    page.wait_for_load_state()
    found = Axe().run(page)
    assert found.violations_count == 0, f"{page.url}\n{found.generate_report()}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def run_python(folder, code, before, variables):
    """Run code on the site in a folder. `before` is a command, such as nsenter, that starts the process."""
    variables = os.environ | {"SIGHTJURY_DATA_DIR": str(folder / "data")} | variables
    if not before:
        return run_forked(code, folder, variables)
    command = [*before, sys.executable, "-P", "-c", code]
    return subprocess.run(
        command, cwd=folder, env=variables | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True
    )


def sightjury(folder, *arguments, before=(), **variables):
    """Run a command on the site in a folder, in a process of its own."""
    code = f"from evalsite.cli import main; main({list(map(str, arguments))}, prog_name='sightjury')"
    return run_python(folder, code, before, variables)


class Server:
    def __init__(self, folder, *options, command="start", python=sys.executable, before=(), **variables):
        self.port, self.before = free_port(), before
        self.variables = NO_PANEL | NO_GIVING_WAY | NO_PROGRESS_PAGES | for_a_new_site() | variables
        self.url, self.data, self._log = f"http://127.0.0.1:{self.port}", folder / "data", folder / "output.txt"
        arguments = f"-P -m evalsite {command} --data-dir data --port {self.port} --no-browser".split()
        self.command = [*before, python, *arguments, *options]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, cwd=folder, stdout=log, stderr=log, env=os.environ | self.variables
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
        url, file = self.variables.get("SIGHTJURY_DATABASE_URL"), self.data / "sightjury.sqlite3"
        with closing(
            psycopg.connect(url) if url else sqlite3.connect(file, timeout=30, isolation_level=None)
        ) as database:
            return database.execute(query).fetchall()

    def wait_for_jobs(self):
        until(lambda: not self.rows("select kind from oracle_job where state in ('queued', 'running')"), 300)

    def sightjury(self, *arguments):
        return sightjury(self.data.parent, *arguments, before=self.before, **self.variables)

    def python(self, code):
        """Runs code on this site's data, and gives what it prints."""
        start = "import django; django.setup(); from tests.support.rows import *\n"
        start += "from oracle.platform import scope; scope.enter(scope.EVERYWHERE)\n"
        variables = self.variables | {"DJANGO_SETTINGS_MODULE": "evalsite.settings"}
        done = run_python(self.data.parent, start + code, self.before, variables)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def children(self, role=""):
        listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
        lines = [line.split(None, 2) for line in listing.splitlines()]
        return [int(pid) for pid, parent, command in lines if int(parent) == self.process.pid and role in command]
