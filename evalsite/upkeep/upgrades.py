"""This module migrates the database. It refuses data from a newer version, and takes a backup first."""

import sys
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection
from django.utils import timezone

from evalsite.upkeep import databases
from evalsite.upkeep.backups import back_up

LOCK = 0x5167_4A55  # an arbitrary id for PostgreSQL's advisory lock, which no other program may use


def bring_up_to_date() -> None:
    if not databases.pending_migrations():
        return
    is_shared = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        if is_shared:  # several machines may start at once
            cursor.execute("SELECT pg_advisory_lock(%s)", [LOCK])
        try:
            call_command("migrate", verbosity=0, interactive=False)
        finally:
            if is_shared:
                connection.close()  # releases the lock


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
