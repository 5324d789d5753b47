"""This module computes reports and files in jobs, and keeps each result until its data changes.

Requests for the same result share one job, in whichever web process they arrive.
"""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, Generic, ParamSpec, TypeVar, cast, get_type_hints

from django.apps import apps
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string
from pydantic import ConfigDict, TypeAdapter

from oracle.core.errors import InputError
from oracle.models import Job, StoredResult
from oracle.models.base import Named
from oracle.platform import storage
from oracle.platform.jobs import queue, waiting
from oracle.platform.jobs.leases import Lease, LeaseEndedError

KEPT = timedelta(days=7)
FAILURE_KEPT = timedelta(seconds=15)  # long enough for a waiting page to show it; a later request tries again
REST = 4  # while a large subject keeps changing, pages reuse a result for this many times as long as it took
MOST_TRIES = 3  # a result can be replaced or forgotten just before it is read
OUTDATED = "outdated"  # the revision of a result whose data changed while it was computed

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
_lease: ContextVar[Lease | None] = ContextVar("lease", default=None)


@dataclass(frozen=True)
class Computation(Generic[Arguments, Value]):
    """A computation is a function that a worker runs. Calling it only names a result, which can then be asked for.

    The function's positional arguments are its subjects, which are stored objects, and its keyword arguments are JSON.
    It returns a file as an `Iterable[bytes]`, or else a value that pydantic can write as JSON.
    """

    function: Callable[Arguments, Value]
    activity: str

    def __call__(self, *subjects: Arguments.args, **options: Arguments.kwargs) -> "Result[Value]":
        return Result(self, cast(tuple[Named, ...], subjects), options)

    @property
    def path(self) -> str:
        return f"{self.function.__module__}.{self.function.__name__}"

    @cached_property
    def adapter(self) -> TypeAdapter[Any] | None:
        kind = get_type_hints(self.function, include_extras=True)["return"]
        config = ConfigDict(ser_json_inf_nan="constants")
        return None if kind == Iterable[bytes] else TypeAdapter(tuple[kind], config=config)  # type: ignore[valid-type]


def computation(activity: str) -> Callable[[Callable[Arguments, Value]], Computation[Arguments, Value]]:
    """Define a computation at the top of a module. `activity` is shown to whoever waits for it."""
    return lambda function: Computation(function, activity)


@dataclass(frozen=True)
class Shown(Generic[Value]):
    """This is what a page can show of a result now: its value, an older value and its time, or the job that is due."""

    value: Value | None = None
    as_of: datetime | None = None
    job: Job | None = None


@dataclass(frozen=True)
class Result(Generic[Value]):
    """A result is one computation on given subjects. Asking for it raises the InputError that the computation did."""

    computation: Computation[..., Value]
    subjects: tuple[Named, ...]
    options: dict[str, Any]

    def value(self) -> Value:
        """Wait for the result, which is then at least as new as this call, and return it."""
        return self._read(self.file())

    def file(self) -> IO[bytes]:
        for _ in range(MOST_TRIES):
            if file := self.opened(self.started(None)):
                return file
        raise waiting.JobError("A worker left no result. Check that all machines run the same version of Sightjury.")

    def shown(self, patience: float | None) -> Shown[Value]:
        """Return what there is after `patience` seconds. While a subject keeps changing, that may be an older value."""
        if patience is None:
            return Shown(self.value())
        if (older := self._older()) and any(each.is_large() for each in self.subjects):
            if older.age < REST * older.duration and (shown := self._dated(older)):
                return shown
            patience = 0
        latest = self.started(patience)
        if file := self.opened(latest):
            return Shown(self._read(file))
        # Look again, since a job that ended during the wait has replaced the older result.
        return self._dated(self._older()) or Shown(job=latest.job if latest.job.is_active else self.started(0).job)

    def stored(self) -> QuerySet[StoredResult]:
        return StoredResult.objects.filter(topic=self._topic).select_related("job").order_by("pk")

    def started(self, patience: float | None) -> StoredResult:
        """Find or queue the job for the subjects as they are now, and wait for it."""
        # A job that has not begun will read data that is at least as new as this request.
        fitting = self.stored().filter(revision__in=("", revision_of(self.subjects)))
        found = fitting.first()
        if found and not found.job.is_active and not found.job.is_done and found.age > FAILURE_KEPT:
            _drop([found])
            found = None
        if not found or found.job.is_active:
            with waiting.place_to_wait(patience):
                found = found or self._queued()
                waiting.wait_for(found.job, patience)
        return found

    def opened(self, stored: StoredResult) -> IO[bytes] | None:
        """Open a result's file. Return None if it is not ready or has gone, as it has after restoring a backup."""
        if stored.job.state != Job.State.CANCELLED:
            waiting.require_success(stored.job)
        if stored.job.is_active:
            return None
        try:
            return storage.open_stored(stored.file)
        except FileNotFoundError:
            _drop([stored])
            return None

    def _older(self) -> StoredResult | None:
        """Return the last finished result, if a subject keeps changing so that a page may make do with that."""
        is_changing = any(each.is_changing for each in self.subjects)
        return self.stored().filter(job__state=Job.State.DONE).last() if is_changing else None

    def _dated(self, stored: StoredResult | None) -> Shown[Value] | None:
        """Return a finished result, with its time if the data has changed since. Return None if it has gone."""
        if not (stored and (file := self.opened(stored))):
            return None
        return Shown(self._read(file), None if stored.revision == revision_of(self.subjects) else stored.job.started_at)

    @cached_property
    def _payload(self) -> dict[str, Any]:
        subjects = [[each._meta.label, each.pk] for each in self.subjects]
        return {"computation": self.computation.path, "subjects": subjects, "options": self.options}

    @cached_property
    def _topic(self) -> str:
        return digest_of([_source_digest(), self._payload])

    @transaction.atomic
    def _queued(self) -> StoredResult:
        def enqueue() -> Job:
            return queue.enqueue("result", self._payload, urgent=True, activity=self.computation.activity)

        new: dict[str, Any] = {"job": enqueue, "subjects": "".join(f" {each.folder} " for each in self.subjects)}
        return StoredResult.objects.get_or_create(topic=self._topic, revision="", defaults=new)[0]

    def _read(self, file: IO[bytes]) -> Value:
        with file:
            adapter, data = self.computation.adapter, file.read()
        return cast(Value, adapter.validate_json(data)[0] if adapter else [data])


def revision_of(subjects: Iterable[Named]) -> str:
    return digest_of([each.revision() for each in subjects])


def announce(activity: str) -> None:
    """Tell whoever waits for the running computation what it is doing. Outside one, do nothing."""
    if lease := _lease.get():
        lease.announce(activity)


def compute(lease: Lease) -> None:
    """Compute a result and store it, in place of the earlier ones on the same topic. This is a job's handler."""
    payload, stored = lease.chunk.payload, StoredResult.objects.get(job=lease.job)
    try:
        found = import_string(payload["computation"])
    except ImportError:  # an earlier version queued it, under a topic that nobody asks for any more
        found = None
    if not isinstance(found, Computation):
        return
    stored.revision = revision_of(_subjects(payload))
    with lease.writing():
        stored.save(update_fields=["revision"])
    token = _lease.set(lease)
    try:
        value = found.function(*_subjects(payload), **payload["options"])
        parts = [found.adapter.dump_json((value,), fallback=lambda each: each.item())] if found.adapter else value
        with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
            file.writelines(parts)
            default_storage.save(stored.file, File(file))
    finally:
        _lease.reset(token)
    same = StoredResult.objects.filter(pk=stored.pk)
    if not same.exists():  # it was forgotten meanwhile, so its file must not stay
        storage.delete([stored.file])
        raise LeaseEndedError
    if revision_of(_subjects(payload)) != stored.revision:
        same.update(revision=OUTDATED)
    _drop(StoredResult.objects.filter(topic=stored.topic, pk__lt=stored.pk).exclude(job__state__in=Job.ACTIVE))


def forget(folder: str) -> None:
    """Delete every result on the subject with this folder. Call this once data has been erased from the subject."""
    found = list(StoredResult.objects.filter(subjects__contains=f" {folder} "))
    storage.delete(each.file for each in found)  # if this fails, the rows are still there for another try
    _drop(found)


def drop_old_results() -> None:
    _drop(StoredResult.objects.filter(job__finished_at__lt=timezone.now() - KEPT))


def _drop(results: Iterable[StoredResult]) -> None:
    if listed := list(results):
        Job.objects.filter(pk__in=[each.job_id for each in listed]).delete()
        storage.delete(each.file for each in listed)


def _subjects(payload: dict[str, Any]) -> list[Named]:
    found = [apps.get_model(label).objects.filter(pk=pk).first() for label, pk in payload["subjects"]]
    if None in found:
        raise InputError("What this was asked about has been deleted.")
    return found


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


@cache
def _source_digest() -> str:
    """Return a hash of the code and the templates, so that no result outlives the version that computed it."""
    folders = [Path(apps.get_app_config(name).path) for name in ("oracle", "studies")]
    files = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
    files += sorted(Path(cast(Any, settings.TEMPLATES)[0]["DIRS"][0]).rglob("*.html"))
    return digest_of([hashlib.sha256(file.read_bytes()).digest() for file in files])
