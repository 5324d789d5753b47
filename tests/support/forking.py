"""This module runs Python code in a new process that has the large libraries imported already.

Importing them takes from three to twelve seconds, which is nearly all the time of a command on a small site.
"""

import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


def run_forked(code, folder, variables):
    """Run code as `python -c` would, in a folder and with these environment variables alone."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = _context.Process(target=_run, args=(code, folder, variables, outputs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(code, process.exitcode, *(path.read_text() for path in outputs))


def _run(code, folder, variables, outputs):
    from django.conf import settings
    from django.db import connections

    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    assert not settings.configured
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    try:
        exec(code, {"__name__": "__main__"})
    finally:
        if settings.configured:
            connections.close_all()
