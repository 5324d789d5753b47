"""Running the web server and the workers as child processes, and stopping them together."""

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

from oracle.core.errors import InputError

START_SECONDS, STOP_SECONDS = 60, 5
# Each thread would otherwise keep a heap of its own, and each sum would try to take every core from the raters.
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
        # From the data directory, so that no file in the user's own folder can shadow a module; and in its own
        # process group, so that Ctrl-C reaches the supervisor alone and the stop is an orderly one.
        command = [sys.executable, "-P", "-m", "evalsite.serving.processes", *self.arguments]
        variables = WEB_VARIABLES | os.environ if self.arguments[0] == "web" else None
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=variables, stdin=subprocess.PIPE, start_new_session=True
        )
        self.started_at = time.monotonic()
        return self

    def kill(self) -> None:
        """With whatever it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL) if sys.platform != "win32" else self.process.kill()
        self.process.communicate()


class Supervisor:
    def __init__(self, children: list[_Child]) -> None:
        self._children = children

    def revive(self) -> None:
        """Starts again whatever has died, unless it keeps dying at once."""
        for child in self._children:
            if child.process.poll() is None:
                continue
            was_quick = time.monotonic() - child.started_at < SHORTEST_LIFE_SECONDS
            child.quick_deaths = child.quick_deaths + 1 if was_quick else 0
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
    """Each worker is its queues, with commas between. Yields once the server answers.

    Ctrl-C, or a signal to stop, ends the program quietly."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # as under nohup
            signal.signal(number, signal.default_int_handler)
    roles = [["web", address[0], str(address[1]), str(web_processes)]] if address else []
    children = [_Child(arguments, folder).start() for arguments in roles + [["worker", queues] for queues in workers]]
    try:
        supervisor, deadline = Supervisor(children), time.monotonic() + START_SECONDS
        while address and not _answers(*address):
            if time.monotonic() > deadline:
                raise InputError(f"The web server did not start within {START_SECONDS} seconds.")
            supervisor.wait(0.1)
        yield supervisor
    except KeyboardInterrupt:
        raise SystemExit(0) from None
    finally:
        _stop(children)


def local_workers(count: int) -> list[str]:
    """The workbench has one of its own, so that a tester never waits behind a long run."""
    return ["cpu,gpu"] * count + ["workbench"] * bool(count)


def require_free_port(host: str, port: int) -> None:
    """The web server would share a port with another copy of itself without a word."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --bind.") from error


def _answers(host: str, port: int) -> bool:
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
