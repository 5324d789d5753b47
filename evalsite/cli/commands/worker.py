from pathlib import Path

import click

from evalsite.cli.site_options import data_dir_option, open_site
from evalsite.serving.processes import ALL_QUEUES
from evalsite.serving.supervisor import supervised
from oracle.core.errors import require_choice


@click.command("worker")
@click.option(
    "--queues", envvar="SIGHTJURY_QUEUES", default=",".join(ALL_QUEUES), help="gpu is whatever runs a network for long."
)
@data_dir_option()
def command(queues: str, data_dir: Path) -> None:
    """Run an extra worker, on this machine or on another that has the same settings."""
    queues = ",".join(require_choice("queue", name.strip().lower(), ALL_QUEUES) for name in queues.split(","))
    folder = open_site(data_dir)
    with supervised(folder, address=None, workers=[queues]) as supervisor:
        click.echo(f"A worker for {queues} is ready. Ctrl-C stops it.")
        supervisor.run_for_ever()
