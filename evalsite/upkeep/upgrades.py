"""Migrating safely: never data from a newer version, and never without a backup."""

import sys
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection
from django.utils import timezone

from evalsite.upkeep import databases
from evalsite.upkeep.backups import back_up

LOCK = 0x5167_4A55  # any number that no other program on the database uses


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
            connection.close() if is_shared else None


def before_migrating(using: str, plan: list[Any], **signal: Any) -> None:
    """It listens to Django, so `manage.py migrate` is as safe as `sightjury start`. Migrations leave files alone."""
    applied = databases.applied_migrations(using)
    databases.refuse_newer(f"The site in {settings.DATA_DIR}", applied)
    if using == DEFAULT_DB_ALIAS and applied and plan:
        file = settings.DATA_DIR / "backups" / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.zip"
        back_up(file, with_files=False)
        print(f"Backed up the database to {file} before migrating it.", file=sys.stderr)
