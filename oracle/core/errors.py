import errno
import re
import sqlite3
from collections.abc import Iterable, Iterator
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
    return any(
        getattr(each, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(each, "sqlite_errorcode", 0) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
        or getattr(each, "sqlstate", None) == "53100"  # PostgreSQL's disk_full
        for each in _with_causes(error)
    )


def is_device_fault(error: BaseException | None) -> bool:
    """Tell whether the error, or any that led to it, came from CUDA. The process may then never use its GPU again."""
    return any(
        isinstance(each, RuntimeError) and re.search(r"CUDA (driver )?error|cuDNN error|CUDNN_STATUS", str(each))
        for each in _with_causes(error)
    )


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
