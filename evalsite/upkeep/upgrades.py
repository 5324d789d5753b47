"""This module migrates the database. It refuses data from a newer version, and takes a backup first."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection
from django.utils import timezone

from evalsite.upkeep import databases
from evalsite.upkeep.backups import back_up

LOCK = 0x5167_4A55  # an arbitrary id for PostgreSQL's advisory lock, which no other program may use
POLL_SECONDS = 0.5


def bring_up_to_date() -> None:
    if databases.pending_migrations():
        with _one_machine_at_a_time() if connection.vendor == "postgresql" else nullcontext():
            call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def _one_machine_at_a_time() -> Iterator[None]:
    """Hold the upgrade lock, in a transaction on a connection of its own.

    A session's lock would stay behind in a pooler. Waiting machines poll, so that they do not use up its connections.
    """
    with closing(connection.copy()) as holder, holder.cursor() as cursor:
        holder.set_autocommit(False)
        while not cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [LOCK]).fetchone()[0]:
            holder.rollback()
            time.sleep(POLL_SECONDS)
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        holder.rollback()


def before_migrating(using: str, plan: list[Any], **signal: Any) -> None:
    """Refuse data from a newer version, and back up the database if there are migrations to apply.

    This handles Django's pre_migrate signal, so `manage.py migrate` is as safe as `sightjury start`. The backup leaves
    out the stored files, because migrations do not change them.
    """
    applied = databases.applied_migrations(using)
    databases.refuse_newer(f"The site in {settings.DATA_DIR}", applied)
    if using == DEFAULT_DB_ALIAS and applied and plan:
        file = settings.DATA_DIR / "backups" / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.zip"
        back_up(file, with_files=False)
        print(f"Backed up the database to {file} before migrating it.", file=sys.stderr)
