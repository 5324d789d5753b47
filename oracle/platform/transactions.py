"""This module makes writers queue for SQLite's one write lock."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

LONGEST_WAIT_SECONDS = 30
_process_lock = threading.Lock()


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
