"""This module keeps the garbage collector from slowing a process's start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Pause the garbage collector while modules load, and leave what they made out of every later collection.

    Modules last as long as the process, so searching them for garbage only delays its start and, later, its replies.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
