"""Keeping room on the disk for answers."""

import errno
import shutil

from django.conf import settings

DISK_FULL = (
    "The server's disk is full, so this was not stored. What was stored before is safe. Try again once there is room."
)


def spare_bytes() -> int:
    """What is free in the data directory, beyond the reserve that files may not take."""
    return int(shutil.disk_usage(settings.DATA_DIR).free - settings.DISK_RESERVE_MB * 2**20)


def require_room(size: int) -> None:
    if size > spare_bytes():
        raise OSError(errno.ENOSPC, "No space is left beyond the reserve for raters' answers")
