"""Raters' transactions, taken in turn."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

LONGEST_WAIT_SECONDS = 30
STUDY_LOCKS, PLACE_LOCKS = 0x534A, 0x534B  # advisory locks; whoever takes both does so in this order
_in_this_process = threading.Lock()


def lock_study(pk: int, *, shared: bool = False) -> None:
    """Raters share it, each with their own row locked too. A change to the study holds it alone.

    Not a row lock, since those who share one of those could keep a waiting writer out for ever.
    """
    _hold(STUDY_LOCKS, pk, shared=shared)


def lock_slots(pk: int) -> None:
    """Before giving out or taking back any place, and before telling someone that none is left."""
    _hold(PLACE_LOCKS, pk, shared=False)


def _hold(kind: int, pk: int, *, shared: bool) -> None:
    """Until the transaction ends. SQLite has one writer at a time anyway."""
    if connection.vendor == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}({kind}, %s)", [pk])


@contextmanager
def queued_transaction() -> Iterator[None]:
    """A transaction. SQLite's own writers poll with ever longer naps, so in a crowd some wait for seconds."""
    if connection.vendor != "sqlite" or connection.in_atomic_block or sys.platform == "win32":
        with transaction.atomic():
            yield
        return
    import fcntl

    if not _in_this_process.acquire(timeout=LONGEST_WAIT_SECONDS):
        raise TimeoutError("The database is busy.")
    try:
        with (settings.DATA_DIR / "turns.lock").open("ab", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # closing the file gives it up, as does the death of the process
            with transaction.atomic():
                yield
    finally:
        _in_this_process.release()
