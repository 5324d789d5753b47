from pathlib import Path

import click

from evalsite.cli.output import print_rows
from evalsite.cli.site_options import claim_address, data_dir_option, open_browser, open_site, server_options
from evalsite.serving.supervisor import local_workers, supervised

FIRST_ACCOUNT = "admin"


@click.command("start")
@data_dir_option()
@server_options
@click.option(
    "--workers",
    type=click.IntRange(0, 64),
    default=1,
    help="Workers for long jobs; one uses every core. With 0, they wait for a worker elsewhere.",
)
@click.option("--web-processes", type=click.IntRange(1, 64), default=1, help="For a large crowd, one for each core.")
def command(
    data_dir: Path,
    bind: str,
    port: int | None,
    public_url: str | None,
    no_browser: bool,
    workers: int,
    web_processes: int,
) -> None:
    """Run the site and its workers, with no other service."""
    address = claim_address(bind, port, public_url)
    folder = open_site(data_dir, may_create=True)
    from django.contrib.auth.models import User

    from evalsite.teams.accounts import add_account
    from oracle.platform.scope import Role

    with supervised(
        folder, address=(address.host, address.port), workers=local_workers(workers), web_processes=web_processes
    ) as supervisor:
        rows: dict[str, object] = {"Address": address.url, "Data": folder}
        if not User.objects.exists():
            rows |= {
                "Username": FIRST_ACCOUNT,
                "Password": add_account(FIRST_ACCOUNT, role=Role.ADMIN, founds_projects=True),
            }
        print_rows(rows)
        if "Password" in rows:
            click.echo(f"The password is shown only now. `sightjury user password {FIRST_ACCOUNT}` makes a new one.")
        click.echo("Sightjury is ready. Ctrl-C stops it.")
        if not no_browser:
            open_browser(address.url)
        supervisor.run_for_ever()
