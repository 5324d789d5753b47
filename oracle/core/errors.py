import errno
import re
import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches

RESTART_STATUS = 75  # a worker exits with this to be replaced by a new one


class InputError(ValueError):
    """An input error says that something the user gave cannot be used.

    The message names the cause, and is shown to the user unchanged.
    """


class LimitError(InputError):
    """A limit error says that a stated limit was exceeded. The whole input is refused, not just one of its files."""


def require_choice(kind: str, value: str, choices: Iterable[str]) -> str:
    """Return `value` if it is among `choices`, or else raise an InputError that suggests the closest one."""
    known = list(choices)
    if value in known:
        return value
    close = get_close_matches(value, known, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise InputError(f"There is no {kind} called {value!r}. {hint}Choose from: {', '.join(known)}.")


def is_disk_full(error: BaseException | None) -> bool:
    """Tell whether the error, or any error that led to it, reports a full disk or an exceeded quota."""
    while error:
        code = getattr(error, "sqlite_errorcode", 0)
        if (
            getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
            or getattr(error, "sqlstate", None) == "53100"  # PostgreSQL's disk_full
        ):
            return True
        error = error.__cause__ or error.__context__
    return False


def is_device_fault(error: BaseException | None) -> bool:
    """Tell whether the error, or any that led to it, came from CUDA. The process may then never use its GPU again."""
    while error:
        if isinstance(error, RuntimeError) and re.search(r"CUDA (driver )?error|cuDNN error|CUDNN_STATUS", str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False
