from pathlib import Path

import click

from evalsite.cli.site_options import data_dir_option, open_site
from evalsite.supervisor import supervised


@click.command("worker")
@data_dir_option()
def command(data_dir: Path) -> None:
    """Run one more worker on a data directory."""
    folder = open_site(data_dir)
    with supervised(folder, address=None, workers=1) as supervisor:
        click.echo(f"A worker is taking jobs from {folder}. Ctrl-C stops it.")
        supervisor.run_for_ever()
