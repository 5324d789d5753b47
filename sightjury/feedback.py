"""This module tells the caller how the work goes. The command line replaces it with its own kind."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from oracle.core.errors import InputError

if TYPE_CHECKING:
    from oracle.core.readers.as_read import AsRead
    from sightjury.runs import Run

Report = Callable[[int, int], None]
SWITCHES = ("resume", "header", "no_header", "raters_in_rows", "raters_in_columns", "fresh")


class SightjuryWarning(UserWarning):
    """This warning says that an input may have been misread, or that a figure may mislead."""


class Feedback:
    """Feedback shows progress bars on standard error, and gives warnings through the `warnings` module."""

    def __init__(self, *, shows_progress: bool = True) -> None:
        self._shows_progress, self._warned = shows_progress, set[str]()

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.show_warning(self.worded(message))

    def show_warning(self, message: str) -> None:
        warnings.warn(message, SightjuryWarning, stacklevel=_callers_level())

    def read(self, name: object, as_read: "AsRead") -> None:
        for warning in as_read.warnings:
            self.warn(f"{name}: {warning}")
        for title, reason in as_read.columns_left_out.items():
            if reason not in ("not needed", "not chosen"):
                self.warn(f"{name}: {title} was left out ({reason}).")

    def made(self, name: str, content: bytes) -> None:
        """Hear of a file as soon as it is made. The result holds it too."""

    def write_report(self, run: "Run") -> None:
        run.write_report()

    def worded(self, message: str) -> str:
        return in_python_words(message)

    @contextmanager
    def progress(self, activity: str) -> Iterator[Report]:
        from tqdm import tqdm

        with tqdm(desc=activity, leave=False, delay=1, mininterval=0.5, disable=not self._shows_progress) as bar:

            def report(done: int, total: int) -> None:
                bar.total = total or None
                bar.update(done - bar.n)

            yield report

    @contextmanager
    def stages(self) -> Iterator[Callable[[str, int, int], None]]:
        """Yield a progress callback that starts a new bar whenever the activity changes."""
        with ExitStack() as stack:
            bars: dict[str, Report] = {}

            def report(activity: str, done: int, total: int) -> None:
                if activity not in bars:
                    stack.close()
                    bars.clear()
                    bars[activity] = stack.enter_context(self.progress(activity))
                bars[activity](done, total)

            yield report

    @contextmanager
    def wording_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            error.args = (self.worded(str(error)),)
            raise


def in_python_words(message: str) -> str:
    """Replace each command-line flag in a message with the keyword argument of the same name."""

    def keyword(found: re.Match[str]) -> str:
        name, value = found[1].replace("-", "_"), found[2]
        return f'{name}="{value}"' if value else f"{name}=True" if name in SWITCHES else f"`{name}`"

    values = "long|wide|counts|first|last|keep|point|comma|all"
    return re.sub(rf"(?<!\S)--([a-z]+(?:-[a-z]+)*)(?: ({values})\b)?", keyword, message)


def _callers_level() -> int:
    """Return the stack level of the user's own call, so that a warning points at their line."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "sightjury",
        "oracle",
        "contextlib",
    ):
        frame, level = frame.f_back, level + 1
    return level
