"""This module prints results to standard output, and progress and warnings to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from sightjury.feedback import Feedback
from sightjury.text import printable, rows_as_text, table_as_text

if TYPE_CHECKING:
    from oracle.core.readers.as_read import AsRead
    from oracle.core.reporting.document import ReportTable

LOG_EVERY_SECONDS = 15

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
encoding_option = click.option(
    "--encoding", default="", help="Of text that is not UTF-8, UTF-16 or cp1252: cp1251, say."
)
decimal_option = click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, where a column's 1,250 could be either."
)
seed_option = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Fixes every random draw.")
# A script may give every command a seed, also one that draws nothing.
unused_seed_option = click.option("--seed", type=int, hidden=True, expose_value=False)


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=1, allow_nan=False))


def warn(message: str) -> None:
    click.echo(printable(message), err=True)


def print_reading(name: object, as_read: "AsRead") -> None:
    """Print a reader's warnings now, and what it understood after the results, so that a refusal stays one message.

    Under --json, that goes to standard error, and only if the reader made a choice.
    """
    for warning in as_read.warnings:
        warn(f"{name}: {warning}")
    context = click.get_current_context()
    as_json = context.params.get("as_json", False)
    if as_json and not (as_read.notes or as_read.encoding or set(as_read.columns_left_out.values()) - {"not needed"}):
        return
    details = [*(f"{title}: {text}" for title, text in as_read.facts().items() if title != "Read as"), *as_read.notes]
    lines = ["", f"{name}: read as {as_read.layout}.", *(f"  {each}" for each in details)]

    def say(error_type: object, error: BaseException | None, traceback: object) -> None:
        if error is None or getattr(error, "exit_code", None) == 1:  # a limit that was passed is a result too
            click.echo("\n".join(map(printable, lines)), err=as_json)

    (stack := ExitStack()).push(say)
    context.with_resource(stack)


def print_rows(rows: Mapping[str, object]) -> None:
    click.echo(rows_as_text(rows))


def print_table(table: "ReportTable") -> None:
    click.echo(f"\n{table_as_text(table)}")


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `report(done, total)` function. It draws a bar in a terminal, and otherwise logs an occasional line."""
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    logged_at = time.monotonic()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(activity, total=None)

        def report(done: int, total: int) -> None:
            nonlocal logged_at
            bar.update(task, completed=done, total=total or None)
            if bar.disable and time.monotonic() - logged_at > LOG_EVERY_SECONDS:
                warn(f"{activity}: {done:,} of {total:,}")
                logged_at = time.monotonic()

        yield report


class Terminal(Feedback):
    """This feedback makes the library speak as a command does."""

    def show_warning(self, message: str) -> None:
        warn(message)

    def read(self, name: object, as_read: "AsRead") -> None:
        print_reading(name, as_read)

    def worded(self, message: str) -> str:
        return message

    def progress(self, activity: str) -> Any:
        return progress(activity)
