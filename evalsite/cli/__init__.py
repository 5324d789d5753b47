"""The `sightjury` command. A command's module is imported when it is asked for, and imports heavy code only to run."""

import io
import sys
from contextvars import copy_context
from importlib import import_module
from typing import Any

import click

from oracle.core.errors import InputError, is_disk_full

COMMANDS = (
    "demo",
    "start",
    "worker",
    "user",
    "project",
    "study",
    "backup",
    "restore",
    "doctor",
    "manage",
    "oracle",
    "faithfulness",
    "train",
    "sars",
    "attack-rates",
    "agreement",
    "calibrate",
    "report",
    "recompute",
)


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            import_module(f"evalsite.cli.commands.{cmd_name.replace('-', '_')}").command
            if cmd_name in COMMANDS
            else None
        )

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):  # a console that lacks a sign shows a question mark
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        try:
            return copy_context().run(super().invoke, ctx)  # the project that a command enters ends with it
        except InputError as error:
            raise _Refusal(str(error)) from error
        except OSError as error:
            if isinstance(error, BrokenPipeError) or not error.strerror:
                raise
            raise _Refusal(
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
            ) from error
        except Exception as error:
            if is_disk_full(error):
                raise _Refusal("The disk is full. What was stored before is safe.") from error
            if type(error).__module__.startswith(("botocore.", "boto3.")):
                from evalsite.http.logs import without_secrets

                raise _Refusal(f"The bucket cannot be used: {without_secrets(str(error))}") from error
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="sightjury")
def main() -> None:
    """Find where an image classifier keeps its label but changes its reasons, and have people judge it."""
