"""This module tells an outage of the database or the storage, which passes, from a fault of the work itself."""

from django.core.files.storage import default_storage
from django.db import InterfaceError, OperationalError, connection

from oracle.core.errors import is_disk_full
from oracle.platform.storage import StorageDownError


def is_outage(error: BaseException | None) -> bool:
    """Tell whether the same work may succeed later, as after a lost connection, a deadlock or a lock's timeout."""
    return isinstance(error, OperationalError | InterfaceError | StorageDownError) and not is_disk_full(error)


def drop_broken_connection() -> None:
    """Close this thread's connection to the database if it no longer works, so that the next query opens another."""
    if connection.connection is not None and not connection.is_usable():
        connection.close()


def probe_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")


def probe_storage() -> None:
    default_storage.probe()  # type: ignore[attr-defined]


def services_answer() -> bool:
    try:
        drop_broken_connection()
        probe_database()
        probe_storage()
    except Exception:  # each database and storage backend raises its own exception types
        return False
    return True
