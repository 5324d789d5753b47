"""This module starts a real site in a temporary folder, on a free loopback port. The caller shares its database."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from evalsite.cli.site_options import open_site


@dataclass(frozen=True)
class LiveSite:
    url: str
    folder: Path
    cookies: dict[str, str]  # the cookies of a signed-in admin
    process: psutil.Process

    def peak_web_mb(self) -> int:
        """Return the memory of the largest web process: its peak on Linux, and its current size elsewhere."""

        def peak(process: psutil.Process) -> float:
            status = Path(f"/proc/{process.pid}/status")
            return (
                int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
                if status.exists()
                else process.memory_info().rss / 2**20
            )

        return round(max(map(peak, self._web_processes())))

    def forget_peaks(self) -> None:
        for process in self._web_processes():
            with suppress(OSError):
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")

    def _web_processes(self) -> list[psutil.Process]:
        [server] = [each for each in self.process.children() if "web" in each.cmdline()]
        return server.children()

    def wait_for(self, thing: Any) -> Any:
        while thing.job.is_active:
            time.sleep(0.1)
            thing.job.refresh_from_db()
        if not thing.job.is_done:
            raise SystemExit(thing.job.error)
        thing.refresh_from_db()
        return thing


@contextmanager
def live_site(web_processes: int = 1, database_url: str = "") -> Iterator[LiveSite]:
    # Drop any real site's settings. Raise the limit on joining, since all the raters come from one address.
    for name in [name for name in os.environ if name.startswith("SIGHTJURY_")]:
        del os.environ[name]
    os.environ |= {
        "SIGHTJURY_DATABASE_URL": database_url,
        "SIGHTJURY_JOINS_PER_ADDRESS": "1000000",
        "DJANGO_ALLOW_ASYNC_UNSAFE": "1",
    }
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as probe:
        folder, port = open_site(Path(name), may_create=True), probe.getsockname()[1]
        probe.close()
        cookies = _sign_in()
        command = f"start --no-browser --port {port} --web-processes {web_processes}"
        with subprocess.Popen(
            [sys.executable, "-m", "evalsite", *command.split()], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                if not any("is ready" in line for line in server.stdout or ()):
                    raise SystemExit("The site did not start.")
                yield LiveSite(f"http://127.0.0.1:{port}", folder, cookies, psutil.Process(server.pid))
            finally:
                server.terminate()


def start_run_on_photographs(site: LiveSite, images: Path | None, pairs: int) -> Any:
    from evalsite.cli.demo_content import MODEL, photographs
    from oracle.core.runs.settings import RunSettings
    from oracle.inputs.image_sets import create_dataset
    from oracle.runs.start import start_run

    dataset = site.wait_for(create_dataset(name="Photographs", files=photographs(images, lambda _: None), user=None))
    settings = RunSettings(("blur", "brightness", "rotation", "translation"), pairs, controls=0)
    return start_run(name="Run", dataset=dataset, model=MODEL, settings=settings)


def _sign_in() -> dict[str, str]:
    from django.test import Client

    from evalsite.teams.accounts import account_named, add_account
    from oracle.models import Project
    from oracle.platform.scope import Role

    if Project.objects.exists():
        raise SystemExit("That database has a site in it. Give an empty one.")
    add_account("benchmark", role=Role.ADMIN)
    client = Client()
    client.force_login(account_named("benchmark"), "django.contrib.auth.backends.ModelBackend")
    return {name: cookie.value for name, cookie in client.cookies.items()}
