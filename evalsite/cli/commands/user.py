from pathlib import Path
from typing import Any

import click

from evalsite.cli.output import json_option, print_json, print_rows
from evalsite.cli.site_options import ROLES, data_dir_option, open_site, project_option
from oracle.core.errors import InputError

ask_option = click.option("--ask", is_flag=True, help="Type a password; otherwise one is made up and shown.")


@click.group("user")
def command() -> None:
    """Add, list and remove accounts, and reset passwords."""


@command.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice([*ROLES, "none"]), help="In the project.  [default: researcher]")
@click.option(
    "--admin", is_flag=True, help="May make new projects, and is an admin of this one unless --role says otherwise."
)
@ask_option
@project_option
@data_dir_option()
def add(name: str, role: str | None, admin: bool, ask: bool, project: str | None, data_dir: Path) -> None:
    """Add an account to a project."""
    open_site(data_dir, may_create=True, project=project)
    from evalsite.teams.accounts import add_account
    from oracle.platform.scope import Role

    chosen = None if role == "none" else Role(role or ("admin" if admin else "researcher"))
    _confirm(name, add_account(name, role=chosen, founds_projects=admin, password=_typed(ask)), ask)


@command.command("token")
@click.argument("name")
@click.option("--label", default="From the command line", help="What it is for.")
@project_option
@data_dir_option()
def token(name: str, label: str, project: str | None, data_dir: Path) -> None:
    """Print a new API token for an account."""
    open_site(data_dir, project=project)
    from evalsite.teams import accounts, projects, tokens
    from oracle.models.projects import current_project

    own = projects.memberships_of(accounts.account_named(name))
    member = (own if len(own) == 1 and not project else own.filter(project=current_project())).first()
    if member is None:
        raise InputError(f"{name} is not in that project.")
    click.echo(tokens.issue(member, label[:120])[1])


@command.command("password")
@click.argument("name")
@ask_option
@data_dir_option()
def password(name: str, ask: bool, data_dir: Path) -> None:
    """Give an account a new password, which also ends a lockout."""
    open_site(data_dir)
    from evalsite.teams.accounts import reset_password

    _confirm(name, reset_password(name, _typed(ask)), ask)


@command.command("remove")
@click.argument("name")
@click.confirmation_option(prompt="Remove the account and its tokens for good?")
@data_dir_option()
def remove(name: str, data_dir: Path) -> None:
    """Remove an account from every project and from the site. What it created is kept."""
    open_site(data_dir)
    from evalsite.teams.accounts import remove_account

    remove_account(name)
    click.echo(f"Removed {name}.")


@command.command("list")
@json_option
@data_dir_option()
def show(as_json: bool, data_dir: Path) -> None:
    """List the accounts."""
    open_site(data_dir)
    from django.contrib.auth.models import User

    from evalsite.teams.projects import memberships_of

    listed: list[dict[str, Any]] = [
        {
            "name": user.username,
            "makes_projects": user.is_staff,
            "roles": {each.project.name: each.role for each in memberships_of(user)},
        }
        for user in User.objects.order_by("username")
    ]
    if as_json:
        print_json(listed)
        return
    rows: dict[str, object] = {
        each["name"]: ", ".join(f"{role} in {name}" for name, role in each["roles"].items()) or "in no project"
        for each in listed
    }
    print_rows(rows or {"No accounts yet.": ""})


def _typed(ask: bool) -> str | None:
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)) if ask else None


def _confirm(name: str, chosen: str, was_typed: bool) -> None:
    print_rows({"Username": name, "Password": "as typed" if was_typed else chosen})
