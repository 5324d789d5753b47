"""This module holds the options and helpers of the commands that work on a site's data directory."""

import os
import sys
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from evalsite.config import datadir, variables
from evalsite.serving.supervisor import require_free_port
from oracle.core.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])
DEFAULT_PORT = 8000
PORTS_TO_TRY = 20
ROLES = ("reader", "researcher", "admin")

project_option = click.option(
    "--project", envvar="SIGHTJURY_PROJECT", help="Its name or number, on a site with several."
)


def data_dir_option(default: Path = datadir.DEFAULT) -> Callable[[Command], Command]:
    return click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=default,
        envvar=datadir.VARIABLE if default == datadir.DEFAULT else None,
        help="Where the database and the files are kept.",
    )


def server_options(command: Command) -> Command:
    for option in (
        click.option("--no-browser", is_flag=True, help="Do not open a browser."),
        click.option("--public-url", envvar="SIGHTJURY_PUBLIC_URL", help="The address that raters reach the site by."),
        click.option(
            "--port",
            type=click.IntRange(1, 65535),
            help=f"The port to listen on.  [default: {DEFAULT_PORT}, or for a local site the next free one]",
        ),
        click.option("--bind", default="127.0.0.1", help="The address to listen on; 0.0.0.0 is all of them."),
    ):
        command = option(command)
    return command


def require_a_site(data_dir: Path) -> Path:
    """Return `data_dir`, or raise InputError if it has no database and no database URL is set.

    Without this check, a mistyped path would create an empty site that could be mistaken for the real one.
    """
    if not os.environ.get("SIGHTJURY_DATABASE_URL") and not (data_dir.expanduser() / datadir.DATABASE).exists():
        raise InputError(f"There is no site in {data_dir}. Give its --data-dir, or make one with `sightjury start`.")
    return data_dir


def start_django(data_dir: Path) -> Path:
    folder = datadir.prepare(data_dir)
    import django

    django.setup()
    return folder


def open_site(data_dir: Path, *, may_create: bool = False, migrate: bool = True, project: str | None = None) -> Path:
    """Start Django, migrate the database unless `migrate` is false, and return the data directory.

    The command's scope is then `project`, or all projects if none is given.
    """
    folder = start_django(data_dir if may_create else require_a_site(data_dir))
    from django.db import DatabaseError

    from evalsite.http.logs import without_secrets
    from evalsite.upkeep import databases, ownership, upgrades
    from oracle.models import Project
    from oracle.platform import scope

    try:
        applied = databases.applied_migrations()
    except DatabaseError as error:
        raise InputError(f"The database cannot be opened: {without_secrets(' '.join(str(error).split()))}") from error
    if not (applied or may_create):
        raise InputError("The database is empty. Make a site with `sightjury start`, or `sightjury restore` one.")
    databases.refuse_newer(f"The site in {folder}", applied)
    if migrate:
        ownership.require_own_files()
        upgrades.bring_up_to_date()
        ownership.claim_files()
    scope.enter(replace(scope.EVERYWHERE, actor=scope.COMMAND_LINE))
    if project:
        from studies.setup.drafting import named

        scope.enter(
            scope.Scope(named(Project.objects.all(), "project", project).pk, scope.Role.ADMIN, scope.COMMAND_LINE)
        )
    return folder


def on_a_study(action: Callable[..., None]) -> Callable[..., None]:
    """Give a command the STUDY argument and the site options, and call it with that study, in the study's project."""

    @click.argument("key", metavar="STUDY")
    @project_option
    @data_dir_option()
    @wraps(action)
    def run(key: str, project: str | None, data_dir: Path, **options: Any) -> None:
        open_site(data_dir, project=project)
        from oracle.platform import scope
        from studies.models import Study
        from studies.setup.drafting import named

        study = named(Study.objects.all(), "study", key)
        with scope.inside(study.project_id, scope.COMMAND_LINE):
            action(study, **options)

    return run


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    url: str


def claim_address(bind: str, port: int | None, public_url: str | None) -> Address:
    """Choose the address to serve on, and set the environment variables that go with it.

    Call this before `open_site`, because Django's settings read those variables.
    """
    host = "127.0.0.1" if bind == "localhost" else bind
    if public_url:
        os.environ["SIGHTJURY_PUBLIC_URL"] = variables.require_site_address("--public-url", public_url)
    elif host not in ("127.0.0.1", "::1"):
        os.environ.setdefault("SIGHTJURY_ALLOWED_HOSTS", "*")  # this machine's host names are unknown
    # Try other ports only for a local site, because a proxy or a firewall rule expects a fixed one.
    is_fixed = port or public_url or host != "127.0.0.1"
    port = _first_free(host, port or DEFAULT_PORT, 1 if is_fixed else PORTS_TO_TRY)
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return Address(host, port, (public_url or f"http://{shown}:{port}").rstrip("/"))


def open_browser(url: str) -> None:
    # Without a display, Python would start a text browser in this terminal.
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(url)


def _first_free(host: str, port: int, tries: int) -> int:
    try:
        require_free_port(host, port)
    except InputError:
        if tries == 1:
            raise
        return _first_free(host, port + 1, tries - 1)
    return port
