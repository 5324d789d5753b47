"""This module lets a worker claim a chunk, renew its lease and release it. Conditional updates settle all races."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from oracle.core.errors import InputError, is_device_fault, is_disk_full
from oracle.models import Chunk, Job
from oracle.platform import outages, scope
from oracle.platform.disk import DISK_FULL
from oracle.platform.jobs import queue
from oracle.platform.log_tags import tagged
from oracle.platform.lost_files import lost_file_message
from oracle.platform.storage import StorageDownError

logger = logging.getLogger(__name__)

MOST_LOSSES = 3  # a job fails once this many leases on one of its chunks have expired
REPORT_SECONDS, URGENT_POLL_SECONDS, OUTAGE_POLL_SECONDS = 0.5, 0.1, 2.0
MOST_NESTED = 4  # how deeply `run_urgent_chunks` may nest

needs_restart = threading.Event()  # set once this process can do no more work, as after a fatal CUDA error


class LeaseEndedError(Exception):
    """This error stops a handler: its job has ended, another worker has the chunk, or this worker must release it."""


@dataclass
class Lease:
    """A lease is a worker's time-limited claim on a chunk. A handler writes and reports its progress through it."""

    chunk: Chunk
    stopping: Callable[[], bool] = lambda: False
    nested: int = 0
    _reported_at: float = 0.0
    _polled_at: float = 0.0

    @property
    def job(self) -> Job:
        return self.chunk.job

    @contextmanager
    def writing(self, **progress: int) -> Iterator[None]:
        """Open a transaction in which to store results, and renew the lease. `progress` may set `done` and `size`.

        Raise LeaseEndedError before the block if the lease has been lost, or after it if the worker is stopping.
        """
        with transaction.atomic():
            # Lock the job first. If its last two chunks finish together, the second then sees that none is left.
            running = Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING).update(state=Job.State.RUNNING)
            if not running or not self.held().update(leased_until=_lease_end(), **progress):
                raise LeaseEndedError
            yield
        if self.stopping():
            raise LeaseEndedError

    def report(self, done: int, size: int) -> None:
        """Record the chunk's progress. Writes are throttled, so this is cheap enough to call for every item."""
        if time.monotonic() - self._reported_at > REPORT_SECONDS:
            with self.writing(done=done, size=size):
                self._reported_at = time.monotonic()

    def announce(self, activity: str) -> None:
        with self.writing():
            Job.objects.filter(pk=self.job.pk).update(activity=activity)

    def stages(self) -> Callable[[str, int, int], None]:
        """Return a progress callback that also announces each new activity."""
        announced = ""

        def report(activity: str, done: int, total: int) -> None:
            nonlocal announced
            if activity != announced:
                self.announce(announced := activity)
            self.report(done, total)

        return report

    def yield_to_urgent(self) -> None:
        """Release the chunk if an urgent job, such as reading an upload, is waiting in this worker's queues.

        Use this in a handler that can later continue from where it stopped.
        """
        if claimable().filter(_in_own_queues(), job__urgent=True).exists():
            raise LeaseEndedError

    def run_urgent_chunks(self) -> None:
        """Run the urgent chunks that are waiting in this job's queue, without releasing this chunk.

        Use this in a handler that would have to start over if it were interrupted. It is cheap enough to call often.
        """
        if self.nested < MOST_NESTED and time.monotonic() - self._polled_at > URGENT_POLL_SECONDS:
            same_queue = queue.kinds_in([queue.HANDLERS[self.job.kind].queue])
            urgent = Q(job__urgent=True, job__kind__in=same_queue) & ~Q(pk=self.chunk.pk)
            while not needs_restart.is_set() and (chunk := _claim(urgent)):
                work_on(chunk, self.stopping, self.nested + 1)
            self._polled_at = time.monotonic()

    def held(self) -> QuerySet[Chunk]:
        return Chunk.objects.filter(pk=self.chunk.pk, attempt=self.chunk.attempt, leased_until__isnull=False)


def claimable() -> QuerySet[Chunk]:
    earlier = Chunk.objects.filter(job=OuterRef("job"), stage__lt=OuterRef("stage"), finished=False)
    free = Q(leased_until=None) | Q(leased_until__lt=timezone.now())
    return Chunk.objects.filter(free, ~Exists(earlier), finished=False, job__state__in=Job.ACTIVE)


def claim(job: Job | None = None) -> Chunk | None:
    return _claim(Q(job=job) if job else _in_own_queues())


def waiting_queues() -> set[str]:
    kinds = claimable().filter(_in_own_queues()).values_list("job__kind", flat=True).distinct()
    return {queue.HANDLERS[kind].queue for kind in kinds}


def _in_own_queues() -> Q:
    return Q(job__kind__in=queue.kinds_in(settings.QUEUES))


def _claim(only: Q) -> Chunk | None:
    while chunk := claimable().filter(only).select_related("job").order_by("-job__urgent", "job", "pk").first():
        losses = chunk.losses + (chunk.leased_until is not None)
        with transaction.atomic(), scope.inside(chunk.job.project_id):
            queued = Job.objects.filter(pk=chunk.job_id, state=Job.State.QUEUED)
            queued.update(state=Job.State.RUNNING, started_at=timezone.now())
            unchanged = Chunk.objects.filter(pk=chunk.pk, attempt=chunk.attempt, leased_until=chunk.leased_until)
            if not unchanged.filter(finished=False).update(
                attempt=F("attempt") + 1, losses=losses, leased_until=_lease_end()
            ):
                continue
            if losses >= MOST_LOSSES:
                cause = f"A worker died {losses} times on this job. It may have run out of memory or been cut off."
                queue.end(chunk.job, Job.State.FAILED, cause)
                continue
        chunk.attempt, chunk.losses = chunk.attempt + 1, losses
        return chunk
    return None


def work_on(chunk: Chunk, stopping: Callable[[], bool] = lambda: False, nested: int = 0) -> None:
    lease = Lease(chunk, stopping, nested)
    with scope.inside(chunk.job.project_id), tagged(f"job {chunk.job_id}"):
        try:
            logger.info("Began chunk %s of a %s job.", chunk.pk, chunk.job.kind)
            with _heartbeat(lease):
                import_string(queue.HANDLERS[chunk.job.kind].path)(lease)
            with lease.writing():
                lease.held().update(finished=True, done=F("size"), leased_until=None)
                if not chunk.job.chunks.filter(finished=False).exists():
                    queue.end(chunk.job, Job.State.DONE)
            logger.info("Finished chunk %s.", chunk.pk)
        except LeaseEndedError:
            lease.held().update(leased_until=None)
        except Exception as error:
            if not (outages.is_outage(error) and _wait_out(lease, error)):
                _fail(lease, error)


def _wait_out(lease: Lease, error: Exception) -> bool:
    """Hand the chunk back after an outage, and wait until this worker has its services again.

    If they answer at once, the chunk itself may be the cause, so it counts a loss. Return False at its last one.
    """
    is_down = not outages.services_answer()
    if not is_down and lease.chunk.losses + 1 >= MOST_LOSSES:
        return False
    logger.warning("Chunk %s will be tried again, after an outage: %s", lease.chunk.pk, error)
    is_over = False
    while True:
        with suppress(Error):  # as soon as the database answers, since another worker may be able to go on
            lease.held().update(leased_until=None if is_down else timezone.now())
        if is_over or lease.stopping():
            return True
        time.sleep(OUTAGE_POLL_SECONDS)
        is_over = outages.services_answer()


def _fail(lease: Lease, error: Exception) -> None:
    """Mark the job as failed, if this worker still holds the chunk.

    If the database is down, this fails too. The lease then expires, and the chunk is tried again.
    """
    if not isinstance(error, InputError):
        logger.exception("The job failed.")
    if is_device_fault(error):
        needs_restart.set()
    if lease.held().exists():
        is_worded = isinstance(error, InputError | StorageDownError)
        cause = lost_file_message(error) or (str(error) if is_worded else f"{type(error).__name__}: {error}")
        fault = {"path": getattr(error, "path", ()), "lost_file": getattr(error, "filename", None)}
        refusal = fault if isinstance(error, InputError) else None
        queue.end(lease.job, Job.State.FAILED, DISK_FULL if is_disk_full(error) else cause.replace("\0", ""), refusal)


@contextmanager
def _heartbeat(lease: Lease) -> Iterator[None]:
    """Renew the lease from a background thread, so that it survives long steps without writes, such as a download."""
    over = threading.Event()

    def beat() -> None:
        while not over.wait(settings.JOB_LEASE_SECONDS / 3):
            try:
                lease.held().update(leased_until=_lease_end())
            except Error as error:
                logger.warning("The lease on job %s could not be renewed: %s", lease.job.pk, error)
                connection.close()
        connection.close()

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)
