"""This module adds and removes accounts, resets passwords, and records sign-ins and lockouts in the audit log.

What an account may do depends on its role in each project.
"""

import secrets
from typing import Any

from axes.signals import user_locked_out
from axes.utils import reset
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.signals import user_logged_in
from django.core.exceptions import ValidationError
from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from evalsite.teams import projects
from oracle.core.errors import InputError
from oracle.models import AuditEntry, Project
from oracle.models.projects import current_project
from oracle.platform import audit
from oracle.platform.scope import Role

# Look-alike characters are left out, because people copy the password from a terminal.
PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


@transaction.atomic
def add_account(name: str, *, role: Role | None, founds_projects: bool = False, password: str | None = None) -> str:
    """Create an account and return its password, which is generated if none is given.

    If `role` is given, the account joins the current project. `founds_projects` lets it create projects.
    """
    if known := User.objects.filter(username__iexact=name).first():
        raise InputError(f"An account called {known.username!r} already exists.")
    user = User(username=name, is_staff=founds_projects)
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise InputError(f"{name!r}: {' '.join(error.messages)}") from error
    password = _store_password(user, password)
    audit.record(audit.Action.ACCOUNT, f"Made the account {name}.", None)
    if role:
        projects.set_role(Project.objects.get(pk=current_project()), user, role)
    return password


def account_named(name: str) -> User:
    user = User.objects.filter(username=name).first()
    if user is None:
        raise InputError(f"There is no account called {name!r}.")
    return user


@transaction.atomic
def reset_password(name: str, password: str | None = None) -> str:
    """Set and return a new password. This also signs the account out of every browser, and ends any lockout."""
    password = _store_password(account_named(name), password)
    reset(username=name)
    audit.record(audit.Action.ACCOUNT, f"Reset the password of {name}.", None)
    return password


@transaction.atomic
def remove_account(name: str) -> None:
    """Delete an account with its tokens and invitations. What it created is kept, and so is its name in the logs."""
    user = account_named(name)
    for member in projects.memberships_of(user):
        projects.set_role(member.project, user, None)
    user.delete()
    audit.record(audit.Action.ACCOUNT, f"Removed the account {name}.", None)


@receiver(user_logged_in)
def _record_sign_in(user: User, **signal: Any) -> None:
    audit.record(audit.Action.ACCOUNT, "Signed in.", None, user.username)


@receiver(user_locked_out)
def _record_lockout(username: str, ip_address: str, **signal: Any) -> None:
    if User.objects.filter(username=username).exists():
        text = f"Locked out at {ip_address} after too many wrong passwords."
        if not AuditEntry._base_manager.filter(
            actor=username, text=text, at__gt=timezone.now() - settings.AXES_COOLOFF_TIME
        ).exists():
            audit.record(audit.Action.ACCOUNT, text, None, username)


def _store_password(user: User, password: str | None) -> str:
    if password is None:
        password = "-".join("".join(secrets.choice(PASSWORD_ALPHABET) for _ in range(5)) for _ in range(3))
    try:
        validate_password(password)
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save()
    return password
