"""This module prints the result of `backup` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalsite.cli.output import print_json, print_rows, warn

if TYPE_CHECKING:
    from evalsite.upkeep.backups import Backup


def report_backup(file: Path, backup: "Backup", *, as_json: bool) -> None:
    """Print a summary of a backup. Exit with 1 if a file is missing, so that a scheduled backup fails visibly."""
    from django.conf import settings

    from evalsite.upkeep.doctor import in_words

    facts = {name: value for name, value in backup.manifest.items() if name != "migrations"}
    if as_json:
        print_json({"file": str(file), **facts, "missing": list(backup.missing)})
    else:
        files = "left out" if facts["files"] is None else f"{facts['files']:,}"
        print_rows({"Site": settings.DATA_DIR, "Backup": file, "Taken": facts["taken_at"], "Stored files": files})
    if backup.missing:
        hint = (
            "No files came with the database, so copy the folder `files` over."
            if facts["files"] is None
            else "Everything else is there."
        )
        warn(f"{in_words(backup.missing)} {hint}")
        raise SystemExit(1)
