import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.server import NO_GIVING_WAY


@contextmanager
def worker(folder, queues, variables, before=()):
    """Run `sightjury worker` with a data directory of its own. `before` is a command that starts the process."""
    command = [*before, sys.executable, "-m", "evalsite", "worker", "--queues", queues, "--data-dir", folder]
    variables = os.environ | NO_GIVING_WAY | variables
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "is ready" in process.stdout.readline()
            yield
        finally:
            process.terminate()
