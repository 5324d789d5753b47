"""This module runs named checks within a time limit, and keeps their results whatever becomes of the others."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any

Result = dict[str, Any]
Check = tuple[str, Callable[[], Result]]


def run_checks(
    checks: Iterable[Check],
    seconds: float,
    on_result: Callable[[str, Result], None],
    on_end: Callable[[dict[str, Result]], None],
) -> None:
    """Run every check, and give the results to `on_end`. One that raises is recorded under `error`.

    After `seconds`, `on_end` gets an empty result for each unfinished check, and the process ends with status 1,
    since nothing else stops a computation that is under way.
    """
    planned = dict(checks)
    results: dict[str, Result] = {name: {} for name in planned}

    def give_up() -> None:
        try:
            on_end(dict(results))
            sys.stdout.flush()
        finally:
            os._exit(1)

    alarm = threading.Timer(seconds, give_up)
    alarm.start()
    try:
        for name, check in planned.items():
            results[name] = _timed(check)
            on_result(name, results[name])
    finally:
        alarm.cancel()
        alarm.join()
    on_end(results)


def _timed(check: Callable[[], Result]) -> Result:
    start = time.monotonic()
    try:
        result = check()
    except Exception as error:
        traceback.print_exc()
        result = {"error": f"{type(error).__name__}: {error}"}
    return result | {"seconds": round(time.monotonic() - start, 1)}
