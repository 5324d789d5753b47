"""These helpers run a command in this process, or Python code in a new one."""

import os
import subprocess
import sys

from click.testing import CliRunner

from evalsite.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def python(code, **variables):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | variables)


def use_the_open_site(monkeypatch):
    """Have the study commands work on the tests' site, which is open already."""
    for module in ("commands.study", "site_options"):
        monkeypatch.setattr(f"evalsite.cli.{module}.open_site", lambda folder, project: folder)
