"""This module calls the functions that users bring. They may keep state, and may draw from the global generators."""

import inspect
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from oracle.core.errors import InputError

Result = TypeVar("Result")
CORES = torch.get_num_threads()


class _UserThread:
    """This thread runs all users' code, one call at a time and with every core."""

    def __init__(self) -> None:
        self._own = threading.local()
        self._executor = ThreadPoolExecutor(1, "user-code", self._start)

    def run(self, work: Callable[[], Result]) -> Result:
        return work() if vars(self._own) else self._executor.submit(work).result()

    def _start(self) -> None:
        self._own.is_running = True
        torch.get_num_threads()  # torch sets a thread up on first use, and would undo the next line then
        torch.set_num_threads(CORES)


_threads: dict[int, _UserThread] = {}


def run_alone(work: Callable[[], Result], seed: int | None = None) -> Result:
    """Run a user's code while no other runs. With a seed, the global generators are set for it and then restored."""

    def seeded() -> Result:
        with global_seed(seed or 0):
            return work()

    thread = _threads.setdefault(os.getpid(), _UserThread())  # a thread does not survive a fork
    return thread.run(work if seed is None else seeded)


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and restore them afterwards."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turn an error in a user's code into an InputError. The original stays as its cause, with its traceback."""
    try:
        yield
    except (InputError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise InputError(f"{what} failed: {type(error).__name__}: {str(error)[:500]}") from error


def imported(path: str, what: str) -> Any:
    """Return what `package.module:name` names."""
    module, _, name = path.partition(":")
    # The working directory goes last on the path, so that a file in it cannot shadow a package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with blamed_on(f"{what} {path}"):
        return attrgetter(name)(import_module(module))


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the named parameters that are left for a caller to fill, without those that a `partial` has set."""
    try:
        found = inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function).parameters
    except (TypeError, ValueError):  # a built-in function has no signature
        return {}
    taken = function.keywords if isinstance(function, partial) else {}
    return {
        name: each
        for name, each in found.items()
        if name not in taken and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def required_of(function: Callable[..., Any]) -> list[str]:
    return [name for name, each in parameters_of(function).items() if each.default is each.empty]


def name_of(thing: object) -> str:
    """Return the name of a function or a class, or else of an object's class."""
    while isinstance(thing, partial):
        thing = thing.func
    return str(getattr(thing, "__name__", type(thing).__name__)).strip("<>")


def as_tensor(result: object, what: str) -> Tensor:
    """Return what a user's code gave, a tensor, an array or nested lists, as a tensor without gradients."""
    if isinstance(result, Tensor):
        return result.detach().as_subclass(Tensor)
    try:
        return torch.from_numpy(np.array(result))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} must return a tensor or an array, not {type(result).__name__}.") from error
