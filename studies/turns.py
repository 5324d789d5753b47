"""Raters' transactions, taken in turn."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

from studies.prepared import rows

LONGEST_WAIT_SECONDS = 30
STUDY_LOCKS = 0x534A  # sets our advisory locks apart from any others in the database
_in_this_process = threading.Lock()


def hold_study(pk: int, *, shared: bool = False) -> None:
    """Until the transaction ends. SQLite has one writer at a time anyway.

    Not a row lock, since those who share one of those could keep a waiting writer out for ever.
    """
    if connection.vendor == "postgresql":
        rows(f"SELECT pg_advisory_xact_lock{'_shared' * shared}({STUDY_LOCKS}, %s)", pk)


@contextmanager
def in_turn() -> Iterator[None]:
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
