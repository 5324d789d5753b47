"""This package is the `sightjury` command.

To start quickly, it imports a subcommand's module only on demand, and that module imports heavy code only when it runs.
"""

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
    "diagnose",
    "compare",
    "repair",
    "faithfulness",
    "train",
    "sars",
    "attack-rates",
    "agreement",
    "calibrate",
    "report",
    "recompute",
)


class _UserError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """This group loads subcommands on demand, and turns expected errors into a message and exit status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"evalsite.cli.commands.{cmd_name.replace('-', '_')}").command
        _tidy_help(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):  # print "?" for a character that the console cannot encode
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        try:
            return copy_context().run(super().invoke, ctx)  # a copied context, so that the scope ends with the command
        except InputError as error:
            raise _UserError(str(error)) from error
        except OSError as error:
            if isinstance(error, BrokenPipeError) or not error.strerror:
                raise
            raise _UserError(
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
            ) from error
        except Exception as error:
            if is_disk_full(error):
                raise _UserError("The disk is full. What was stored before is safe.") from error
            for each in (error, error.__cause__):
                if type(each).__module__.startswith(("botocore.", "boto3.", "s3transfer.")):
                    from evalsite.http.logs import without_secrets

                    raise _UserError(f"The bucket cannot be used: {without_secrets(str(each))}") from error
            raise


def _tidy_help(command: click.Command) -> None:
    """Keep click from cutting a command's summary to one line, and from showing an empty default."""
    command.short_help = (command.help or "").partition("\n\n")[0]
    for option in command.params:
        if isinstance(option, click.Option) and option.default == "":
            option.show_default = False
    for each in getattr(command, "commands", {}).values():
        _tidy_help(each)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="sightjury")
def main() -> None:
    """Find where an image classifier keeps its label but changes its reasons, and have people judge it."""
