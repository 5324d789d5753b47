"""This module registers job handlers, and queues, cancels and resumes jobs."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from celery import current_app
from django.core.files import File
from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from oracle.core.errors import InputError
from oracle.models import Chunk, Job
from oracle.platform import audit, scope, storage

logger = logging.getLogger(__name__)

WAKE_UP_TASK = "oracle.work"
LONGEST_ACTIVITY = 80


@dataclass(frozen=True)
class Handler:
    path: str  # a dotted path, because the web process must not import handlers that load torch
    queue: str


HANDLERS: dict[str, Handler] = {}  # by the kind of job
AWAITED: set[str] = set()  # the kinds that requests wait for, which a spare worker takes if no other does
CHORES: list[str] = []  # the dotted paths of functions that every worker calls at its start, and then hourly
ERRANDS: list[str] = []  # the same for functions that a worker on the cpu queue calls every few seconds, even when busy


def register(queue: str, paths: dict[str, str]) -> None:
    HANDLERS.update({kind: Handler(path, queue) for kind, path in paths.items()})


def register_awaited(paths: dict[str, str]) -> None:
    register("cpu", paths)
    AWAITED.update(paths)


def do_chores(paths: Sequence[str] = CHORES) -> None:
    with scope.everywhere():
        for path in paths:
            import_string(path)()


def kinds_in(queues: Sequence[str]) -> list[str]:
    return [kind for kind, handler in HANDLERS.items() if handler.queue in queues]


def enqueue(kind: str, payload: dict[str, Any] | None = None, *, urgent: bool = False, activity: str = "") -> Job:
    """Queue a job with one chunk. Call this inside the transaction that creates whatever the job works on."""
    job = Job.objects.create(kind=kind, urgent=urgent, activity=activity[:LONGEST_ACTIVITY])
    add_chunks(job, [Chunk(payload=payload or {})])
    return job


def add_chunks(job: Job, chunks: Iterable[Chunk]) -> None:
    """Add chunks to a job. Call this inside the transaction that creates whatever the job works on."""
    listed = list(chunks)
    for chunk in listed:
        chunk.job = job
    Chunk.objects.bulk_create(listed)
    logger.info("Queued work for job %s.", job.pk)
    transaction.on_commit(partial(wake_a_worker, HANDLERS[job.kind].queue))


@transaction.atomic
def run_again(job: Job, payload: dict[str, Any]) -> Job:
    """Queue one more chunk of a recurring job, after any that it still has. Its finished chunks are forgotten."""
    job = Job.objects.select_for_update().get(pk=job.pk)  # a worker that ends the job takes this lock too
    if not job.is_active:
        job.chunks.all().delete()
        job.state, job.error, job.started_at, job.finished_at = Job.State.QUEUED, "", None, None
        job.save()
    if not any(chunk.payload == payload for chunk in job.chunks.filter(attempt=0)):
        add_chunks(job, [Chunk(payload=payload, stage=job.chunks.count())])
    return job


@contextmanager
def for_uploads(kind: str, files: Sequence["File[bytes]"]) -> Iterator[Job]:
    """Store uploaded files, and yield an urgent job that will read them.

    The block is one transaction. Create whatever the job works on inside it.
    """
    with storage.staged(files) as uploads, transaction.atomic():
        yield enqueue(kind, {"uploads": uploads}, urgent=True)


def wake_a_worker(queue: str) -> None:
    try:
        current_app.send_task(WAKE_UP_TASK, queue=queue, retry=False, ignore_result=True)
    except Exception as error:  # each broker raises its own types, and idle workers poll for work anyway
        logger.warning("A worker could not be woken through the broker: %s", error)


@transaction.atomic
def cancel(job: Job) -> None:
    """Cancel a job if it is active. The results that it has already stored are kept."""
    if job.is_irrevocable and job.is_active:
        raise InputError("This job cannot be cancelled, as it would leave its work half done.")
    if end(job, Job.State.CANCELLED):
        audit.record(audit.Action.CHANGE, f"Cancelled the {job.kind} job {job.pk}.", job.project_id)


@transaction.atomic
def end(job: Job, state: Job.State, error: str = "", refusal: dict[str, Any] | None = None) -> bool:
    """Move an active job to a final state and revoke its leases. Return whether the job was active."""
    active = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
    outcome = {"state": state, "error": error, "refusal": refusal}
    if ended := bool(active.update(**outcome, activity="", finished_at=timezone.now())):
        job.chunks.update(leased_until=None)
    return ended


@transaction.atomic
def resume(job: Job) -> None:
    stopped = Job.objects.filter(pk=job.pk, state__in=(Job.State.CANCELLED, Job.State.FAILED))
    if stopped.update(state=Job.State.QUEUED, error="", started_at=None, finished_at=None):
        job.chunks.update(losses=0)
        audit.record(audit.Action.CHANGE, f"Resumed the {job.kind} job {job.pk}.", job.project_id)
        transaction.on_commit(partial(wake_a_worker, HANDLERS[job.kind].queue))
