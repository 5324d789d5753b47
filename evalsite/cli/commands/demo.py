from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalsite.cli.output import print_rows, progress, seed_option, warn
from evalsite.cli.site_options import claim_address, data_dir_option, open_browser, open_site, server_options
from evalsite.serving.supervisor import Supervisor, local_workers, supervised
from oracle.core.errors import InputError

if TYPE_CHECKING:
    from oracle.models import Job


@click.command("demo")
@click.option("--images", type=click.Path(exists=True, path_type=Path), help="Your own photographs: a folder or a zip.")
@data_dir_option(Path("sightjury-demo"))
@server_options
@seed_option
def command(
    images: Path | None,
    data_dir: Path,
    bind: str,
    port: int | None,
    public_url: str | None,
    no_browser: bool,
    seed: int,
) -> None:
    """Run the site with two real oracle runs, two studies and a workbench in it."""
    address = claim_address(bind, port, public_url)
    folder = open_site(data_dir, may_create=True)
    from django.urls import reverse

    from evalsite.cli import demo_content
    from oracle.models import Project
    from oracle.platform import scope

    if first := Project.objects.first():
        scope.enter(scope.Scope(first.pk, scope.Role.ADMIN, scope.COMMAND_LINE))
    files, password = demo_content.photographs(images, warn), demo_content.demo_password()
    title = images.resolve().name[:100] if images else "Sample photographs"
    with supervised(folder, address=(address.host, address.port), workers=local_workers(1)) as supervisor:
        made = demo_content.build_demo(title, files, seed, partial(_wait_for, supervisor))
        print_rows(
            {
                "Address": address.url,
                "Username": demo_content.ACCOUNT,
                "Password": password,
                "See real defects": address.url + made.planted_run.get_absolute_url() + " (a planted shortcut)",
                "Rate pairs": address.url + reverse("study-entry", args=[made.open_study.link]),
                "Read a report": address.url
                + reverse("report", args=[made.simulated_study.pk])
                + " (simulated raters)",
                "Attack a tree": address.url + made.bench.get_absolute_url(),
            }
        )
        click.echo("The demo is ready. Ctrl-C stops it.")
        if not no_browser:
            open_browser(address.url)
        supervisor.run_for_ever()


def _wait_for(supervisor: Supervisor, job: "Job", activity: str) -> None:
    job.refresh_from_db()
    if job.is_active:
        warn(f"{activity}...")
    with progress(activity) as report:
        while job.is_active:
            supervisor.wait()
            job.refresh_from_db()
            so_far = job.progress()
            report(so_far.done, so_far.total)
    if not job.is_done:
        raise InputError(job.error or f"{activity} was cancelled.")
