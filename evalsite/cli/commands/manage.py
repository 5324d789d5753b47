from pathlib import Path

import click

from evalsite.cli.site_options import data_dir_option
from evalsite.config import datadir


@click.command("manage", context_settings={"ignore_unknown_options": True})
@data_dir_option()
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(data_dir: Path, arguments: tuple[str, ...]) -> None:
    """Run one of Django's management commands."""
    datadir.prepare(data_dir)
    from django.core.management import execute_from_command_line

    from oracle.platform import scope

    with scope.everywhere():
        execute_from_command_line(["sightjury manage", *arguments])
