"""Queuing, cancelling and resuming jobs."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from celery import current_app
from django.core.files import File
from django.db import transaction
from django.utils import timezone

from oracle import storage
from oracle.models import Chunk, Job

logger = logging.getLogger(__name__)

# Each kind's handler, by dotted name: the web process must not import those that load torch.
HANDLERS: dict[str, str] = {}
WAKE_UP_TASK = "oracle.work"


def add_chunks(job: Job, chunks: Iterable[Chunk]) -> None:
    """Call it inside the transaction that makes what the job works on."""
    listed = list(chunks)
    for chunk in listed:
        chunk.job = job
    Chunk.objects.bulk_create(listed)
    transaction.on_commit(wake_a_worker)


@contextmanager
def for_uploads(kind: str, files: Sequence["File[bytes]"]) -> Iterator[Job]:
    """An urgent job that reads these files. Make what it works on inside the block, which is one transaction."""
    with storage.staged(files) as uploads, transaction.atomic():
        job = Job.objects.create(kind=kind, urgent=True)
        add_chunks(job, [Chunk(payload={"uploads": uploads})])
        yield job


def wake_a_worker() -> None:
    try:
        current_app.send_task(WAKE_UP_TASK, retry=False, ignore_result=True)
    except Exception:  # every broker has its own errors, and idle workers look for work by themselves anyway
        logger.warning("A worker could not be woken through the broker.", exc_info=True)


def cancel(job: Job) -> None:
    """What is stored so far stays."""
    end(job, Job.State.CANCELLED)


@transaction.atomic
def end(job: Job, state: Job.State, error: str = "") -> None:
    active = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
    if active.update(state=state, error=error, activity="", finished_at=timezone.now()):
        job.chunks.update(leased_until=None)


@transaction.atomic
def resume(job: Job) -> None:
    stopped = Job.objects.filter(pk=job.pk, state__in=(Job.State.CANCELLED, Job.State.FAILED))
    if stopped.update(state=Job.State.QUEUED, error="", started_at=None, finished_at=None):
        job.chunks.update(losses=0)
        transaction.on_commit(wake_a_worker)
