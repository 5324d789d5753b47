"""This module runs the steps that need the host, such as drawing noise, without keeping a shared device idle."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_mapper: ContextVar[Mapper | None] = ContextVar("host_mapper", default=None)


def on_host(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `work` to each item. Within a turn on a device, all cores share the items, and others get the device."""
    mapper = _mapper.get()
    return mapper(work, items) if mapper else [work(item) for item in items]


@contextmanager
def mapped_by(mapper: Mapper) -> Iterator[None]:
    token = _mapper.set(mapper)
    try:
        yield
    finally:
        _mapper.reset(token)
