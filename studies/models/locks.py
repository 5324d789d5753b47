"""This module has the locks that keep concurrent raters' transactions from conflicting."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

LONGEST_WAIT_SECONDS = 30
STUDY_LOCKS, SLOT_LOCKS = 0x534A, 0x534B  # advisory lock keys; take them in this order to avoid deadlock
_process_lock = threading.Lock()


def lock_study(pk: int, *, shared: bool = False) -> None:
    """Lock a study until the transaction ends.

    A rater's request takes the lock shared, and locks that rater's row too. A change to the study takes it exclusively.
    It is an advisory lock, because a stream of shared row locks could starve a waiting writer.
    """
    _hold(STUDY_LOCKS, pk, shared=shared)


def lock_slots(pk: int) -> None:
    """Lock a study's answer slots. Do so before assigning or releasing one, and before reporting that none is free."""
    _hold(SLOT_LOCKS, pk, shared=False)


def _hold(kind: int, pk: int, *, shared: bool) -> None:
    """Hold a PostgreSQL advisory lock until the transaction ends. SQLite needs none, as it has one writer at a time."""
    if connection.vendor == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}({kind}, %s)", [pk])


@contextmanager
def queued_transaction() -> Iterator[None]:
    """Open a transaction. On SQLite, except on Windows, first queue for a file lock.

    SQLite's own writers poll at ever longer intervals, so under load some of them would wait for seconds.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block or sys.platform == "win32":
        with transaction.atomic():
            yield
        return
    import fcntl

    if not _process_lock.acquire(timeout=LONGEST_WAIT_SECONDS):
        raise TimeoutError("The database is busy.")
    try:
        with (settings.DATA_DIR / "turns.lock").open("ab", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # released when the file is closed or the process dies
            with transaction.atomic():
                yield
    finally:
        _process_lock.release()
