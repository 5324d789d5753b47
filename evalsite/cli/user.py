from pathlib import Path

import click

from evalsite.cli.output import json_option, print_json, print_rows
from evalsite.cli.site_options import data_dir_option, open_site

ask_option = click.option("--ask", is_flag=True, help="Type a password; otherwise one is made up and shown.")


@click.group("user")
def command() -> None:
    """Add and list accounts, and reset passwords."""


@command.command("add")
@click.argument("name")
@click.option("--admin", is_flag=True, help="May also download reports and answers.")
@ask_option
@data_dir_option()
def add(name: str, admin: bool, ask: bool, data_dir: Path) -> None:
    """Add a researcher, or an admin."""
    open_site(data_dir)
    from evalsite.accounts import add_account

    _confirm(name, add_account(name, admin=admin, password=_typed(ask)), ask)


@command.command("password")
@click.argument("name")
@ask_option
@data_dir_option()
def password(name: str, ask: bool, data_dir: Path) -> None:
    """Give an account a new password."""
    open_site(data_dir)
    from evalsite.accounts import reset_password

    _confirm(name, reset_password(name, _typed(ask)), ask)


@command.command("list")
@json_option
@data_dir_option()
def show(as_json: bool, data_dir: Path) -> None:
    """List the accounts."""
    open_site(data_dir)
    from django.contrib.auth.models import User

    roles = {user.username: "admin" if user.is_staff else "researcher" for user in User.objects.order_by("username")}
    if as_json:
        print_json([{"name": name, "role": role} for name, role in roles.items()])
    else:
        print_rows(dict(roles) or {"No accounts yet.": ""})


def _typed(ask: bool) -> str | None:
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)) if ask else None


def _confirm(name: str, chosen: str, was_typed: bool) -> None:
    print_rows({"Username": name, "Password": "as typed" if was_typed else chosen})
