"""What can be checked here of Windows, macOS and containers."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml

from evalsite.cli import main
from evalsite.config import backends
from tests.support.server import ROOT


def test_no_thread_reads_standard_input_and_the_parents_end_is_still_noticed():
    code = "from evalsite.serving.processes import stop_with_parent; stop_with_parent()\n"
    code += "import os, time; print(os.path.samestat(os.fstat(0), os.stat(os.devnull)), flush=True); time.sleep(60)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert (child.stdout.readline().strip(), child.poll()) == (b"True", None)
        child.stdin.close()
        assert child.wait(30) != 0


@pytest.mark.parametrize(("system", "tool"), [("Windows_NT", ".venv/Scripts/pytest"), ("", ".venv/bin/pytest")])
def test_make_finds_the_tools_where_the_system_puts_them(system, tool):
    commands = subprocess.check_output(["make", "--dry-run", "quick", f"OS={system}"], cwd=ROOT, text=True)
    assert tool in commands
    assert not system or ".venv/bin" not in commands


def test_sqlite_is_told_to_flush_the_drives_cache(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "site.sqlite3")) as database:
        database.executescript(backends.sqlite(file)["OPTIONS"]["init_command"])
        assert [database.execute(f"PRAGMA {name}").fetchone() for name in ("fullfsync", "synchronous")] == [(1,), (2,)]


@pytest.fixture(scope="module")
def services():
    """Return the services as Compose itself reads them, which needs no Docker engine."""
    for compose in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(compose[0]) and not subprocess.run([*compose, "version"], capture_output=True).returncode:
            variables = os.environ | {"POSTGRES_PASSWORD": "secret"}
            read = subprocess.check_output([*compose, "-f", "compose.yaml", "config"], cwd=ROOT, env=variables)
            return yaml.safe_load(read)["services"]
    return pytest.skip("Docker Compose is not installed")


def test_compose_accepts_the_file_and_no_two_services_build_one_image(services):
    tags = [service.get("image", name) for name, service in services.items() if "build" in service]
    assert len(tags) == len(set(tags)) == 4


def test_each_service_runs_a_command_that_exists(services):
    [entry] = [line for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("ENTRYPOINT")]
    assert json.loads(entry.removeprefix("ENTRYPOINT")) == ["sightjury"]
    for command in (service["command"] for service in services.values() if "build" in service):
        name, *arguments = command.split() if isinstance(command, str) else command
        assert main.get_command(None, name).make_context(name, arguments).args == []
