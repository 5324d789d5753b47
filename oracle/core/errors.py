import errno
import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause, and is shown as it is."""


class LimitError(InputError):
    """A stated limit was passed, so the whole input is refused and not just one file of it."""


def require_choice(kind: str, value: str, choices: Iterable[str]) -> str:
    known = list(choices)
    if value in known:
        return value
    close = get_close_matches(value, known, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise InputError(f"There is no {kind} called {value!r}. {hint}Choose from: {', '.join(known)}.")


def is_disk_full(error: BaseException | None) -> bool:
    while error:
        code = getattr(error, "sqlite_errorcode", 0)
        if (
            getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
            or getattr(error, "sqlstate", None) == "53100"  # PostgreSQL's
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
