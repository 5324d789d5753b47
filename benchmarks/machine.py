"""This module records how busy a shared machine was during a measurement. Near full load, that sets tail latency."""

import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

PROBE_EVERY_SECONDS = 0.5


@contextmanager
def machine_conditions() -> Iterator[dict[str, float]]:
    """Yield a dictionary that, on exit, holds the stolen CPU share and the mean time of a fixed piece of work.

    A busy host both takes the cores away and slows them down. Only the fixed work shows the slowdown.
    """
    conditions: dict[str, float] = {}
    over, probes, before = threading.Event(), [_fixed_work_ms()], psutil.cpu_times()

    def probe() -> None:
        while not over.wait(PROBE_EVERY_SECONDS):
            probes.append(_fixed_work_ms())

    watcher = threading.Thread(target=probe)
    watcher.start()
    try:
        yield conditions
    finally:
        over.set()
        watcher.join()
    after = psutil.cpu_times()
    stolen = getattr(after, "steal", 0) - getattr(before, "steal", 0)  # Linux alone reports it
    conditions["stolen_cpu_percent"] = round(100 * stolen / (sum(after) - sum(before)), 1)
    conditions["fixed_work_ms"] = round(statistics.mean(probes), 2)


def _fixed_work_ms() -> float:
    began = time.thread_time()
    for number in range(8_000):
        str(number)
    return 1000 * (time.thread_time() - began)
