from datetime import datetime
from pathlib import Path

import click

from evalsite.cli.output import json_option, progress
from evalsite.cli.site_options import data_dir_option, open_site
from evalsite.cli.upkeep import report_backup
from oracle.core.errors import InputError
from sightjury.folders import require_writable


@click.command("backup")
@click.argument("file", default=".", type=click.Path(path_type=Path))
@click.option("--no-files", is_flag=True, help="The database alone, which holds every answer.")
@data_dir_option()
@json_option
def command(file: Path, no_files: bool, data_dir: Path, as_json: bool) -> None:
    """Write the whole site to one zip, even while people rate.

    If FILE does not end in .zip, it is treated as a folder, and the backup gets a dated name inside it.
    """
    if file.suffix.lower() != ".zip":
        file = file / f"sightjury-{datetime.now():%Y%m%d-%H%M%S}.zip"
    if file.exists():
        raise InputError(f"{file} is there already. Give a new name.")
    require_writable(file)
    open_site(data_dir, migrate=False)
    from evalsite.upkeep.backups import back_up

    with progress("Backing up") as report:
        made = back_up(file.resolve(), with_files=not no_files, on_progress=report)
    report_backup(file, made, as_json=as_json)
