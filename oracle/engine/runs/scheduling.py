"""This module schedules work so as to keep the device busy.

On a CPU every core takes one image at a time. That is as fast as batching, and it makes each result the same to
the last bit whatever the batch size or the number of cores, which batched kernels do not.

On a GPU a few threads take turns to run whole batches. A thread gives up its turn for any step on the host, so that
decoding, drawing noise and encoding overlap the computing.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from math import ceil
from typing import TypeVar

import torch

from oracle.engine.batching import Batcher
from oracle.engine.devices import use_one_thread
from oracle.engine.host import mapped_by
from oracle.engine.precision import full_precision

Item = TypeVar("Item")
Result = TypeVar("Result")

GPU_BATCH = 128
GPU_THREADS = 3
MOST_CPU_THREADS = 16  # past this they mostly wait for the interpreter, and each holds a pass's activations


class Scheduler:
    def __init__(self, device: torch.device, batch_size: int | None = None, *, batched: bool | None = None) -> None:
        self.batched = device.type != "cpu" if batched is None else batched
        self._batcher = Batcher((batch_size or GPU_BATCH) if self.batched else 1)
        self._cores = torch.get_num_threads()
        self._threads = GPU_THREADS if self.batched else min(self._cores, MOST_CPU_THREADS)
        self._workers = ThreadPoolExecutor(self._threads, "oracle", None if self.batched else use_one_thread)
        self._io_threads = ThreadPoolExecutor(self._cores, "oracle-io")
        self._device_lock = threading.Lock()

    @property
    def batch_size(self) -> int:
        return self._batcher.size

    @batch_size.setter
    def batch_size(self, size: int) -> None:
        self._batcher.size = size

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        """Queue work. It starts in the order of submission, so it may wait for whatever was submitted before it."""
        return self._workers.submit(work)

    def in_order(self, futures: Iterable[Future[Result]]) -> Iterator[Result]:
        """Yield results in order. Only a few futures are started ahead, so memory stays flat and stopping is quick."""
        window: deque[Future[Result]] = deque()
        try:
            for future in futures:
                window.append(future)
                if len(window) > 3 * self._threads:
                    yield window.popleft().result()
            while window:
                yield window.popleft().result()
        finally:
            for future in window:
                future.cancel()

    def batches(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        return self._batcher.split(items)

    def on_host(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if not self.batched or len(items) < 2:
            return list(map(work, items))
        shares = Batcher(ceil(len(items) / self._cores)).split(items)  # a task for each item would cost more than some
        return list(chain.from_iterable(self._io_threads.map(lambda share: list(map(work, share)), shares)))

    def on_device(self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
        """Run `work` on batches of the items. If memory runs out, halve the batch for this call and all later ones."""
        if not items:
            return []
        with self.turn():
            return list(chain.from_iterable(self._batcher.map(work, items)))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Use full precision and, if work is batched, hold the device except during `oracle.engine.host.on_host`."""
        with ExitStack() as stack:
            if self.batched:
                stack.enter_context(self._device_lock)
                stack.enter_context(mapped_by(self._between_turns))
            stack.enter_context(full_precision())
            yield

    def _between_turns(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        self._device_lock.release()
        try:
            return self.on_host(work, items)
        finally:
            self._device_lock.acquire()

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._io_threads.shutdown()
        torch.set_num_threads(self._cores)  # new threads take their count from the last call anywhere
