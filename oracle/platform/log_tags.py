"""The request or the job that log lines belong to."""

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
