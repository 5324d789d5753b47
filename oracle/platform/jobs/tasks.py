"""This module defines the only Celery task, which wakes a worker to claim chunks from the database.

The task carries no data, so a lost, late or duplicated message does no harm.
"""

import logging
import os
import threading
import time
from importlib import import_module

from celery import shared_task
from celery.signals import worker_ready
from celery.worker import state
from django.conf import settings
from django.db import Error, connection

from oracle.core.errors import RESTART_STATUS
from oracle.platform.jobs import leases
from oracle.platform.jobs.queue import ERRANDS, WAKE_UP_TASK, do_chores, wake_a_worker

logger = logging.getLogger(__name__)

POLL_SECONDS, CHORE_SECONDS = 2, 3600
_busy = threading.Event()


@shared_task(name=WAKE_UP_TASK, ignore_result=True)
def work() -> None:
    _busy.set()
    try:
        while not _stopping() and (chunk := leases.claim()):
            leases.work_on(chunk, _stopping)
    except Error as error:  # the lookout wakes this worker again
        logger.warning("The job table could not be used: %s", error)
        connection.close()
    finally:
        _busy.clear()
        if leases.needs_restart.is_set():
            logger.error("The GPU reported an error that only a new process recovers from. This worker restarts.")
            os._exit(RESTART_STATUS)  # an orderly exit would wait for the GPU


def _stopping() -> bool:
    # Celery sets it to an exit code, which may be 0.
    return getattr(state, "should_stop") is not None or leases.needs_restart.is_set()  # noqa: B009


@worker_ready.connect
def _start_polling(**signal: object) -> None:
    if "workbench" in settings.QUEUES:
        import_module("oracle.workbench.jobs.attack_batches")  # import now, so that the first attack starts quickly
    threading.Thread(target=_poll_for_work, name="lookout", daemon=True).start()
    if "cpu" in settings.QUEUES:
        threading.Thread(target=_run_errands, name="errands", daemon=True).start()


def _run_errands() -> None:
    """Run the errands on a thread of their own, since they may wait for another service."""
    while not _stopping():
        try:
            do_chores(ERRANDS)
        except Error as error:
            logger.warning("An errand could not use the database: %s", error)
            connection.close()
        except Exception:  # the thread has to outlive, for example, a study that was just deleted
            logger.exception("An errand failed.")
            connection.close()
        time.sleep(POLL_SECONDS)


def _poll_for_work() -> None:
    """Poll for work that no message announces: expired leases, chunks that a busy worker has left, and chores."""
    chores_due = 0.0
    while True:
        try:
            for queue in () if _busy.is_set() else leases.waiting_queues():
                wake_a_worker(queue)
            if time.time() >= chores_due:
                do_chores()
                chores_due = time.time() + CHORE_SECONDS
        except Error as error:
            logger.warning("The job table could not be read: %s", error)
            connection.close()
        except Exception:  # without this thread, the worker would never find an expired lease again
            logger.exception("A chore failed.")
            chores_due = time.time() + CHORE_SECONDS
        time.sleep(POLL_SECONDS)
