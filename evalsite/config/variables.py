"""This module reads the SIGHTJURY_ variables. A blank one counts as unset, and an error names the one at fault."""

import os
import re
import zoneinfo
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from oracle.core.errors import InputError

PREFIX = "SIGHTJURY_"
# Commands and scripts read these three. `text` adds the name of each setting as it is read.
_known = {"DATA_DIR", "PROJECT", "TOKEN"}


def unknown() -> list[str]:
    """Return the names of the SIGHTJURY_ variables that are set but that nothing reads."""
    return sorted(name for name in os.environ if name.startswith(PREFIX) and name.removeprefix(PREFIX) not in _known)


def text(name: str, default: str = "") -> str:
    _known.add(name)
    return os.environ.get(PREFIX + name, "").strip() or default


def address_or_none(name: str, default: str) -> str:
    """Read an address that can be turned off: an unset variable gives the default, and a blank one gives ""."""
    return text(name, "" if PREFIX + name in os.environ else default)


def listed(name: str, default: Collection[str] = ()) -> list[str]:
    return text(name, ",".join(default)).replace(",", " ").split()


def is_on(name: str) -> bool:
    return text(name).lower() in ("1", "true", "yes", "on")


def device(name: str) -> str:
    """Read a device name and check its form. Only a worker can tell whether the device exists."""
    if not re.fullmatch(r"auto|(cpu|cuda|mps|xpu)(:\d+)?", found := text(name, "auto").lower()):
        raise _wrong(name, "auto, cpu, mps, cuda or cuda:NUMBER")
    return found


def site_address(name: str) -> str:
    return text(name) and require_site_address(PREFIX + name, text(name))


def require_site_address(what: str, url: str) -> str:
    parts = split_url(what, url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/") or parts.query:
        raise InputError(f"{what} takes a scheme and a host, such as https://example.org, not {url!r}.")
    return url.rstrip("/")


def split_url(what: str, url: str) -> SplitResult:
    """Split a URL into its parts. The error for an invalid URL does not quote it, since it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.port != 0 and "@" not in parts.path + parts.fragment:
            return parts
    raise InputError(f"{what} is no valid address. In a password, write / as %2F, # as %23, ? as %3F and @ as %40.")


def number(name: str, default: float, low: float = 0, high: float = 10**9) -> float:
    with suppress(ValueError):
        if low <= (found := float(text(name, str(default)))) <= high:
            return found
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
