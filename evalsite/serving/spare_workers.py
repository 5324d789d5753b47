"""This module gives a web process spare workers, for the jobs that requests wait for when no worker is free."""

import subprocess
import sys
import threading
import time

from oracle.platform.jobs import leases, queue
from oracle.platform.jobs.waiting import JobError

MOST_SPARE = 2  # so that a short report need not wait behind one long job
START_SECONDS, IDLE_SECONDS, POLL_SECONDS = 8, 60, 0.1
MOST_FAILURES = 3


class SpareWorkers:
    """Spare workers are child processes, so that a job's memory and its hold on the GIL stay out of the web process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._children: list[subprocess.Popen[bytes]] = []
        self._started_at = 0.0
        self._failures = 0

    def call(self) -> None:
        """Start another spare worker, unless one has just started or there are enough."""
        with self._lock:
            for child in [each for each in self._children if each.poll() is not None]:
                self._children.remove(child)
                self._failures = self._failures + 1 if child.returncode > 0 else 0
            if self._failures >= MOST_FAILURES:
                self._failures = 0
                raise JobError("No worker is free, and a spare one keeps stopping. The cause is in the server's log.")
            is_starting = self._children and time.monotonic() - self._started_at < START_SECONDS
            if not is_starting and len(self._children) < MOST_SPARE:
                command = [sys.executable, "-P", "-m", "evalsite.serving.processes", "spare"]
                self._children.append(subprocess.Popen(command, stdin=subprocess.PIPE))
                self._started_at = time.monotonic()


def work_until_idle() -> None:
    busy_at = time.monotonic()
    while time.monotonic() - busy_at < IDLE_SECONDS:
        waiting = leases.claimable().filter(job__kind__in=queue.AWAITED).select_related("job").order_by("pk").first()
        if waiting and (chunk := leases.claim(waiting.job)):
            leases.work_on(chunk)
            busy_at = time.monotonic()
        else:
            time.sleep(POLL_SECONDS)
