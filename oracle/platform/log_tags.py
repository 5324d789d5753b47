"""This module tracks the tag that says which request or job a log line belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_tag = ContextVar("tag", default="-")


def current_tag() -> str:
    return _tag.get()


@contextmanager
def tagged(tag: str) -> Iterator[None]:
    token = _tag.set(tag)
    try:
        yield
    finally:
        _tag.reset(token)
