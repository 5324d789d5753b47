"""This module checks an installation's settings, disk, broker, storage, database, files and workers."""

import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from celery import current_app
from django.conf import settings
from django.core import checks
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from evalsite.config import variables
from evalsite.http.logs import without_secrets
from evalsite.upkeep import databases, ownership
from evalsite.upkeep.files import missing_files
from oracle.core.errors import InputError
from oracle.core.readers.limits import gigabytes
from oracle.core.reporting.words import counted
from oracle.models import Chunk
from oracle.platform import storage
from oracle.platform.disk import spare_bytes
from oracle.platform.jobs import leases, queue

GRACE_PERIOD = timedelta(minutes=1)  # a job younger than this is not reported as waiting


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str


def examine(*more: Callable[[], str]) -> Iterator[Finding]:
    """Run every check, and then `more`, which are named after their functions."""
    yield from map(_finding, (_settings, _disk, _broker, _storage))
    yield (database := _finding(_database))
    if database.ok:
        yield from map(_finding, (_files, _workers))
    yield from map(_finding, more)


def in_words(missing: dict[str, str]) -> str:
    owners = ", ".join(f"{count:,} of {owner}" for owner, count in Counter(missing.values()).most_common(10))
    return f"Missing: {counted(len(missing), 'stored file{s}')} ({owners}), such as {next(iter(missing))}."


def _finding(check: Callable[[], str]) -> Finding:
    """Run one check, which returns a description if all is well and raises if not."""
    name = check.__name__.strip("_")
    try:
        return Finding(name, True, check())
    except Exception as error:  # each service raises its own types, and the other checks must still run
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Finding(name, False, without_secrets(" ".join(cause.split())))


def _settings() -> str:
    is_secure = settings.PUBLIC_URL.startswith("https:")
    faults = [
        str(each.msg) for each in checks.run_checks(include_deployment_checks=is_secure) if each.level >= checks.WARNING
    ]
    if (
        sys.platform != "win32"
        and (settings.DATA_DIR / "secret-key").stat().st_mode & settings.DATA_DIR.stat().st_mode & 0o044
    ):
        faults.append("Other accounts on this machine can read the secret key.")
    if settings.DEBUG:
        faults.append("SIGHTJURY_DEBUG shows the site's insides to everyone.")
    if unknown := variables.unknown():
        faults.append(f"There is no such setting: {', '.join(unknown)}.")
    if faults:
        raise InputError(" ".join(faults))
    return (
        "Fit for the internet, behind HTTPS"
        if is_secure
        else "Without HTTPS, so for this machine or a network that you trust"
    )


def _disk() -> str:
    if spare_bytes() <= 0:
        raise InputError(
            f"Under {settings.DISK_RESERVE_MB:g} MB is free in {settings.DATA_DIR}. Only answers are still stored."
        )
    return f"{gigabytes(spare_bytes())} to spare"


def _broker() -> str:
    with current_app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
    return "It answers" if settings.BROKER_URL else "A folder in the data directory"


def _storage() -> str:
    folder = f"uploads/{uuid.uuid4().hex}"
    try:
        if storage.read(storage.save(f"{folder}/probe", folder.encode())) != folder.encode():
            raise InputError("A file came back changed.")
    finally:
        storage.delete_folder(folder)
    return "A file was written, read and deleted"


def _database() -> str:
    applied = databases.applied_migrations()
    databases.refuse_newer("It", applied)
    if databases.pending_migrations():
        raise InputError(
            "It has not been migrated to this version. `sightjury start` does that." if applied else "It is empty."
        )
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            [[verdict]] = cursor.execute("PRAGMA integrity_check(1)").fetchall()
            if verdict != "ok" or cursor.execute("PRAGMA foreign_key_check").fetchone():
                raise InputError(
                    f"It is damaged: {'a row points at nothing' if verdict == 'ok' else verdict}. Restore a backup."
                )
    return f"{connection.display_name}, up to date"


def _files() -> str:
    ownership.require_own_files()
    present = set(storage.walk())
    # Check twice, because a worker may store or delete a file between the listing and the query.
    first = missing_files(present)
    if missing := first and {key: owner for key, owner in missing_files(set(storage.walk())).items() if key in first}:
        raise InputError(in_words(missing))
    return f"None is missing; {len(present):,} are stored"


def _workers() -> str:
    def queues_of(chunks: QuerySet[Chunk]) -> set[str]:
        return {queue.HANDLERS[kind].queue for kind in chunks.values_list("job__kind", flat=True).distinct()}

    waiting = leases.claimable().filter(job__created_at__lt=timezone.now() - GRACE_PERIOD)
    busy = queues_of(Chunk.objects.filter(leased_until__gt=timezone.now()))
    # The worker that `start` runs serves both cpu and gpu, so work on either explains a wait on the other.
    if unserved := queues_of(waiting) - busy - ({"cpu"} if "gpu" in busy else {"gpu"} if "cpu" in busy else set()):
        raise InputError(f"Jobs are waiting, and no worker is at work on: {', '.join(sorted(unserved))}.")
    return "No job is left waiting"
