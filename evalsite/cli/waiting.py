"""This module runs a job in the command's own process. If a worker claims a chunk first, the command waits for it."""

import threading
from collections.abc import Callable

from django.db import connection

from oracle.core.errors import InputError
from oracle.models import Job
from oracle.platform.jobs import queue, waiting


def work_until_done(job: Job | None, report: Callable[[int, int], None]) -> None:
    if job is None:
        return
    over = threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            so_far = job.progress()
            report(so_far.done, so_far.total)
        connection.close()

    threading.Thread(target=watch, daemon=True).start()
    try:
        waiting.wait_for(job)
    except KeyboardInterrupt:
        queue.cancel(job)
        raise
    finally:
        over.set()
    if not job.is_done:
        raise InputError(job.error or "The job was cancelled.")
