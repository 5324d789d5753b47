"""This module has the locks that keep concurrent raters' transactions from conflicting."""

from django.db import connection

STUDY_LOCKS, SLOT_LOCKS = 0x534A, 0x534B  # advisory lock keys; take them in this order to avoid deadlock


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
