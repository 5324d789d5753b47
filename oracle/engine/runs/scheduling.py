"""This module schedules work so as to keep the device busy.

On a CPU every core takes one image at a time. That is as fast as batching, and it makes each result the same to
the last bit whatever the batch size or the number of cores, which batched kernels do not.

On a GPU a few threads run whole batches under one lock, so that decoding and encoding overlap the computing.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from oracle.engine.devices import full_precision, use_one_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

GPU_BATCH = 128
GPU_THREADS = 3
MOST_CPU_THREADS = 16  # past this they mostly wait for the interpreter, and each holds a pass's activations


class Scheduler:
    def __init__(self, device: torch.device, batch_size: int | None = None, *, batched: bool | None = None) -> None:
        self.batched = device.type != "cpu" if batched is None else batched
        self.batch_size = (batch_size or GPU_BATCH) if self.batched else 1
        self._cores = torch.get_num_threads()
        self._threads = GPU_THREADS if self.batched else min(self._cores, MOST_CPU_THREADS)
        self._workers = ThreadPoolExecutor(self._threads, "oracle", None if self.batched else use_one_thread)
        self._io_threads = ThreadPoolExecutor(self._cores, "oracle-io")
        self._device_lock = threading.Lock()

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
        start = 0
        while start < len(items):
            batch = items[start : start + self.batch_size]
            start += len(batch)
            yield batch

    def on_host(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return list(self._io_threads.map(work, items) if self.batched else map(work, items))

    def on_device(self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
        """Run `work` on batches of the items. If memory runs out, halve the batch for this call and all later ones."""
        results: list[Result] = []
        with self.turn():
            while len(results) < len(items):
                batch = items[len(results) : len(results) + self.batch_size]
                try:
                    results += work(batch)
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise
                    self.batch_size = len(batch) // 2
        return results

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold the device's lock and use full precision, if work is batched."""
        if not self.batched:
            yield
            return
        with self._device_lock, full_precision():
            yield

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._io_threads.shutdown()
        torch.set_num_threads(self._cores)  # new threads take their count from the last call anywhere
