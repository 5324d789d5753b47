"""A job whose query fails is tried again, unless trying again cannot help."""

import sqlite3

import pytest
from django.db import InterfaceError, OperationalError

from oracle.platform.disk import DISK_FULL
from oracle.platform.jobs import leases, queue
from tests.support.rows import work

pytestmark = pytest.mark.django_db

faults = []


def stumble(lease):
    if faults:
        raise faults.pop()


def a_full_disk():
    error = OperationalError("database or disk is full")
    error.sqlite_errorcode = sqlite3.SQLITE_FULL
    return error


@pytest.mark.parametrize(
    ("errors", "ending"),
    [
        ([OperationalError("deadlock detected"), InterfaceError("the connection is closed")], ("done", "", 3)),
        ([OperationalError("database is locked")] * 9, ("failed", "OperationalError: database is locked", 3)),
        ([a_full_disk()], ("failed", DISK_FULL, 1)),
    ],
)
def test_a_job_gets_three_tries_at_an_error_that_may_pass(monkeypatch, errors, ending):
    monkeypatch.setitem(queue.HANDLERS, "stumble", queue.Handler(f"{__name__}.stumble", "cpu"))
    monkeypatch.setattr(leases, "OUTAGE_POLL_SECONDS", 0)
    faults[:] = errors
    job = queue.enqueue("stumble")
    work()
    job.refresh_from_db()
    assert (job.state, job.error, job.chunks.get().attempt) == ending
