"""This module picks one of the named fields in a vendor's export."""

from oracle.core.errors import InputError
from oracle.core.readers.as_read import listed
from oracle.core.readers.tables import column_key


def one_of(name: str, kind: str, present: list[str], wanted: str) -> str:
    fitting = [each for each in present if not wanted or column_key(each) == column_key(wanted)]
    if len(fitting) == 1:
        return fitting[0]
    if wanted:
        raise InputError(f"{name} has no {kind} called {wanted!r}. It has: {listed(present)}.")
    raise InputError(f"{name} has several {kind}s: {listed(present)}. Name one with --label.")
