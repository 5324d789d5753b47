"""Reading the SIGHTJURY_ variables, with an error that names the one at fault. A blank one counts as unset."""

import os
import zoneinfo
from collections.abc import Collection

from oracle.core.errors import InputError

PREFIX = "SIGHTJURY_"


def text(name: str, default: str = "") -> str:
    return os.environ.get(PREFIX + name, "").strip() or default


def number(name: str, default: float, low: float = 0, high: float = 10**9) -> float:
    try:
        if low <= (found := float(text(name, str(default)))) <= high:
            return found
    except ValueError:
        pass
    raise _wrong(name, f"a number from {low:,} to {high:,}")


def choice(name: str, default: str, among: Collection[str]) -> str:
    if (found := text(name, default).upper()) not in among:
        raise _wrong(name, f"one of {', '.join(among)}")
    return found


def time_zone(name: str) -> str:
    if (found := text(name, "UTC")) != "UTC" and found not in zoneinfo.available_timezones():
        raise _wrong(name, "a name such as Europe/Berlin")
    return found


def _wrong(name: str, wanted: str) -> InputError:
    return InputError(f"{PREFIX}{name} takes {wanted}, not {text(name)!r}.")
