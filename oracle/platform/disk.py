"""This module keeps a reserve of disk space, so that stored files cannot crowd out raters' answers."""

import errno
import shutil

from django.conf import settings

DISK_FULL = (
    "The server's disk is full, so this was not stored. What was stored before is safe. Try again once there is room."
)


def spare_bytes() -> int:
    """Return the free bytes in the data directory, minus the reserve. The result may be negative."""
    return int(shutil.disk_usage(settings.DATA_DIR).free - settings.DISK_RESERVE_MB * 2**20)


def require_room(size: int) -> None:
    if size > spare_bytes():
        raise OSError(errno.ENOSPC, "No space is left beyond the reserve for raters' answers")
