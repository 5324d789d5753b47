"""This module is the entry point of the web server and worker processes.

The supervisor runs it as `python -m evalsite.serving.processes web HOST PORT COUNT` or `... worker QUEUES`, and a web
process runs it as `... spare`.
"""

import os
import signal
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path

from evalsite.serving.startup import loading_for_good

WEB_THREADS = 16  # more than may wait for jobs; see `oracle.platform.jobs.waiting`
ALL_QUEUES = ("cpu", "gpu", "workbench")


def serve(host: str, port: int, processes: int) -> None:
    from granian import Granian
    from granian.constants import Interfaces
    from granian.log import LogLevels

    Granian(
        "evalsite.wsgi:application",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        workers=processes,
        blocking_threads=WEB_THREADS,
        websockets=False,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=3,
    ).serve()


def work(queues: str) -> None:
    os.environ["SIGHTJURY_QUEUES"] = queues
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would import every view, which a worker never uses
    import django
    from celery.exceptions import SecurityWarning
    from django.conf import settings

    if sys.platform != "win32" and queues != "workbench":
        _lower_priority(settings.WORKER_NICENESS)
    with loading_for_good():
        django.setup()
        from evalsite.celery import app

    # Celery's warning about running as root is about pickled messages, and these are JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Use the solo pool, because neither torch nor CUDA survives a fork.
    options = f"--queues={queues} --pool=solo --loglevel=WARNING --without-gossip --without-mingle --without-heartbeat"
    app.start(["--quiet", "worker", *options.split()])


def work_as_a_spare() -> None:
    import django
    from django.conf import settings

    if sys.platform != "win32":
        _lower_priority(settings.WORKER_NICENESS)
    with loading_for_good():
        django.setup()
        from evalsite.serving.spare_workers import work_until_idle
        from oracle.platform import scope

    with scope.everywhere():
        work_until_idle()


def _lower_priority(niceness: int) -> None:
    """Lower this worker's CPU priority, so that raters and workbench testers are served first.

    Linux may share the cores out by session, and a worker has its own session, so that is lowered too.
    """
    os.nice(niceness)
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))


def stop_with_parent() -> None:
    """Have this process stop when the supervisor ends.

    The supervisor holds this process's standard input open, so its end is noticed even after `kill -9`. The pipe is
    first moved to another descriptor: on Windows, importing NumPy inspects standard input and waits for any read on it.
    """
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(pipe, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    stop_with_parent()
    if sys.argv[1] == "web":
        serve(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
    elif sys.argv[1] == "spare":
        work_as_a_spare()
    else:
        work(sys.argv[2])
