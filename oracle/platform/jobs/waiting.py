"""This module lets a request or a command wait for a job, and sees that some process takes the job."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from oracle.core.errors import InputError
from oracle.models import Job
from oracle.platform.api.errors import is_api
from oracle.platform.jobs import leases, queue
from oracle.platform.storage import LostFileError

UNCLAIMED_SECONDS = 0.4  # how long the workers have to claim a job before a spare one is called
MOST_WAITING = 12  # requests in one web process; it has further threads, which stay free for raters

# A web process sets this, and then never works on a job itself. Any other process does the work that it waits for.
call_spare_worker: Callable[[], None] | None = None
_places = threading.BoundedSemaphore(MOST_WAITING)


class BusyError(Exception):
    """This error refuses a request that would have to wait for a job, because too many are waiting already."""

    def __init__(self) -> None:
        super().__init__(f"{MOST_WAITING} requests are already waiting for reports or other work. Try again shortly.")


class JobError(Exception):
    """This error says that a job for which a request waited has failed, through no fault of the input."""


def patience_of(request: HttpRequest) -> float | None:
    """Return how many seconds a request waits for a job. A browser can show progress, and a program waits it out."""
    is_browser = "text/html" in request.headers.get("Accept", "") or "HX-Request" in request.headers
    return settings.PAGE_WAIT_SECONDS if is_browser and not is_api(request) else None


@contextmanager
def place_to_wait(patience: float | None) -> Iterator[None]:
    """Hold one of this process's places for a wait without end. Raise BusyError if none is free.

    Enter this before queueing the job, so that a refused request has changed nothing.
    """
    if patience is not None:
        yield
        return
    if not _places.acquire(blocking=False):
        raise BusyError
    try:
        yield
    finally:
        _places.release()


def run(start: Callable[[], Job], patience: float | None = None) -> Job:
    """Queue a job by calling `start` in a transaction, wait for it, and return it as it then is."""
    with place_to_wait(patience):
        with transaction.atomic():
            job = start()
        wait_for(job, patience)
    return job


def wait_for(job: Job, patience: float | None = None) -> None:
    """Return when the job has ended or `patience` has run out, with `job` refreshed. A deleted job is cancelled."""
    began = time.monotonic()
    while job.is_active:
        waited = time.monotonic() - began
        if not call_spare_worker and (chunk := leases.claim(job)):
            leases.work_on(chunk)
        elif patience is not None and waited >= patience:
            return
        else:
            if waited >= UNCLAIMED_SECONDS:
                find_a_worker(job)
            time.sleep(min(0.02 + waited / 10, 0.5))
        try:
            job.refresh_from_db()
        except Job.DoesNotExist:
            job.state = Job.State.CANCELLED


def find_a_worker(job: Job) -> None:
    """Call a spare worker if the job is of a kind that requests wait for, and no worker has it."""
    if call_spare_worker and job.kind in queue.AWAITED and leases.claimable().filter(job=job).exists():
        call_spare_worker()


def require_success(job: Job) -> None:
    """Raise the error with which a job has ended, if it has. A refusal of the input is raised as InputError."""
    if job.is_active or job.is_done:
        return
    if job.refusal and job.refusal["lost_file"]:
        raise LostFileError(job.refusal["lost_file"])
    if job.refusal or job.state == Job.State.CANCELLED:
        raise InputError(job.error or "The job was cancelled.")
    raise JobError(job.error)
