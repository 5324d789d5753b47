"""This module runs the web server and the workers as child processes, and stops them together."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from oracle.core.errors import RESTART_STATUS, InputError

START_SECONDS, STOP_SECONDS = 60, 5
# Without these, each web thread would keep its own heap, and NumPy would take every core away from the raters.
WEB_VARIABLES = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
SHORTEST_LIFE_SECONDS, MOST_QUICK_DEATHS = 5, 3


@dataclass
class _Child:
    arguments: list[str]
    folder: Path
    quick_deaths: int = 0
    process: "subprocess.Popen[bytes]" = field(init=False)
    started_at: float = field(init=False)

    def start(self) -> "_Child":
        # The child runs in the data directory, so that no file in the user's own folder can shadow a module. It gets
        # its own process group, so that Ctrl-C reaches only the supervisor, which then stops the children in order.
        command = [sys.executable, "-P", "-m", "evalsite.serving.processes", *self.arguments]
        variables = WEB_VARIABLES | os.environ if self.arguments[0] == "web" else None
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=variables, stdin=subprocess.PIPE, start_new_session=True
        )
        self.started_at = time.monotonic()
        return self

    def kill(self) -> None:
        """Kill the child and every process that it started."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


class Supervisor:
    def __init__(self, children: list[_Child]) -> None:
        self._children = children

    def revive(self) -> None:
        """Restart every child that has died. Raise InputError if one keeps dying soon after it starts."""
        for child in self._children:
            if child.process.poll() is None:
                continue
            was_quick = time.monotonic() - child.started_at < SHORTEST_LIFE_SECONDS
            was_meant = child.process.returncode == RESTART_STATUS
            child.quick_deaths = child.quick_deaths + 1 if was_quick and not was_meant else 0
            if child.quick_deaths == MOST_QUICK_DEATHS:
                raise InputError(f"The {child.arguments[0]} process keeps stopping. The cause is in its output above.")
            child.kill()
            child.start()

    def wait(self, seconds: float = 0.3) -> None:
        time.sleep(seconds)
        self.revive()

    def run_for_ever(self) -> None:
        while True:
            self.wait()


@contextmanager
def supervised(
    folder: Path, *, address: tuple[str, int] | None, workers: Sequence[str], web_processes: int = 1
) -> Iterator[Supervisor]:
    """Start the web server and the workers, yield once the server accepts connections, and stop them all on exit.

    Each entry of `workers` is one worker's queues, separated by commas. Without an `address`, no web server starts.
    Ctrl-C, or a signal to stop, ends the program quietly.
    """
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # as under nohup
            signal.signal(number, signal.default_int_handler)
    roles = [["web", address[0], str(address[1]), str(web_processes)]] if address else []
    children = [_Child(arguments, folder).start() for arguments in roles + [["worker", queues] for queues in workers]]
    try:
        supervisor, deadline = Supervisor(children), time.monotonic() + START_SECONDS
        while address and not _is_listening(*address):
            if time.monotonic() > deadline:
                raise InputError(f"The web server did not start within {START_SECONDS} seconds.")
            supervisor.wait(0.1)
        yield supervisor
    except KeyboardInterrupt:
        raise SystemExit(0) from None
    finally:
        _stop(children)


def local_workers(count: int) -> list[str]:
    """Return the queues of `count` general workers and of one workbench worker, or nothing if `count` is 0.

    The workbench has its own worker, so that a tester never waits behind a long run.
    """
    return ["cpu,gpu"] * count + (["workbench"] if count else [])


def require_free_port(host: str, port: int) -> None:
    """Raise InputError if the port cannot be used. The web server would silently share it with a copy of itself."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --bind.") from error


def _is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection(({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port), timeout=1).close()
    except OSError:
        return False
    return True


def _stop(children: list[_Child]) -> None:
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):  # a second Ctrl-C does not wait
        for child in children:
            child.process.wait(max(0, deadline - time.monotonic()))
    for child in children:
        child.kill()
