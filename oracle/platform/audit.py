"""This module writes the audit log. Write an entry in the same transaction as the action that it records."""

from enum import StrEnum

from oracle.models.projects import AuditEntry
from oracle.platform import scope

BY_TOKEN = " (token)"  # appended to the name of an actor who used an API token


class Action(StrEnum):
    CREATE = "create"
    CHANGE = "change"
    DELETE = "delete"
    DOWNLOAD = "download"
    TEAM = "team"
    TOKEN = "token"
    ACCOUNT = "account"


def record(action: Action, text: str, project: int | None, actor: str = "") -> None:
    """Add an entry to the audit log, in the name of `actor` or else of the current scope's actor.

    Nothing is recorded without an actor, so the actions of workers and raters are left out.
    """
    if actor := actor or scope.current().actor:
        AuditEntry.objects.create(project_id=project, actor=actor, action=action, text=text)
