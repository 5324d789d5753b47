from pathlib import Path

import click

from evalsite.cli.output import json_option, progress
from evalsite.cli.site_options import data_dir_option, open_site
from evalsite.cli.upkeep import report_backup


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--no-files", is_flag=True, help="The database alone, for the site's own files that are still in place.")
@data_dir_option()
@json_option
def command(file: Path, no_files: bool, data_dir: Path, as_json: bool) -> None:
    """Restore a backup into an empty site. A backup from SQLite or PostgreSQL can be restored to either."""
    open_site(data_dir, may_create=True, migrate=False)
    from evalsite.upkeep.backups import restore

    with progress("Restoring") as report:
        restored = restore(file, with_files=not no_files, on_progress=report)
    report_backup(file, restored, as_json=as_json)
