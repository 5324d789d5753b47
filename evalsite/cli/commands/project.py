from pathlib import Path

import click

from evalsite.cli.output import json_option, print_json, print_rows
from evalsite.cli.site_options import ROLES, data_dir_option, open_site, project_option
from oracle.core.errors import InputError
from sightjury.text import printable


@click.group("project")
def command() -> None:
    """Make projects, set who is in them, and read the audit log."""


@command.command("add")
@click.argument("name")
@click.option("--admin", required=True, metavar="ACCOUNT", help="Its first admin, who can invite the others.")
@data_dir_option()
def add(name: str, admin: str, data_dir: Path) -> None:
    """Make a project."""
    open_site(data_dir)
    from django.db import transaction

    from evalsite.teams import accounts, projects
    from oracle.platform.scope import Role

    if not 0 < len(name.strip()) <= 120:
        raise InputError("A project's name has from 1 to 120 characters.")
    with transaction.atomic():
        project = projects.create_project(name.strip())
        projects.set_role(project, accounts.account_named(admin), Role.ADMIN)
    print_rows({"Project": project.pk, "Name": project.name, "Admin": admin})


@command.command("role")
@click.argument("account")
@click.argument("role", type=click.Choice([*ROLES, "none"]))
@project_option
@data_dir_option()
def set_role(account: str, role: str, project: str | None, data_dir: Path) -> None:
    """Add an account to a project, change its role there, or remove it with the role `none`."""
    open_site(data_dir, project=project)
    from evalsite.teams import accounts, projects
    from oracle.models.projects import Project, current_project
    from oracle.platform.scope import Role

    found = Project.objects.get(pk=current_project())
    projects.set_role(found, accounts.account_named(account), None if role == "none" else Role(role))
    print_rows({"Project": found.name, account: role})


@command.command("list")
@data_dir_option()
@json_option
def show(data_dir: Path, as_json: bool) -> None:
    """List the projects and their members."""
    open_site(data_dir)
    from oracle.models import Membership, Project

    members = {
        each: dict(Membership.objects.filter(project=each).values_list("user__username", "role"))
        for each in Project.objects.all()
    }
    if as_json:
        print_json([{"id": each.pk, "name": each.name, "members": roles} for each, roles in members.items()])
        return
    rows: dict[str, object] = {
        f"{each.pk}  {each.name}": ", ".join(f"{name} ({role})" for name, role in roles.items())
        for each, roles in members.items()
    }
    print_rows(rows or {"No projects yet.": ""})


@command.command("audit")
@click.option("--last", type=click.IntRange(1, 10**9), default=100, help="How many entries.")
@project_option
@data_dir_option()
@json_option
def audit(last: int, project: str | None, data_dir: Path, as_json: bool) -> None:
    """Print the audit log. Without --project, print the whole site's, including sign-ins and password resets."""
    open_site(data_dir, project=project)
    from oracle.models import AuditEntry

    entries = [
        each | {"at": each["at"].isoformat(timespec="seconds")}
        for each in AuditEntry.objects.values("at", "project", "actor", "action", "text")[:last]
    ][::-1]
    if as_json:
        print_json(entries)
    for each in () if as_json else entries:
        click.echo(printable(f"{each['at']}  {each['project'] or '-':>3}  {each['actor']}: {each['text']}"))
