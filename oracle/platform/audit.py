"""The audit log. An entry is written in the same transaction as the deed."""

from enum import StrEnum

from oracle.models.projects import AuditEntry
from oracle.platform import scope

BY_TOKEN = " (token)"  # after an actor's name


class Action(StrEnum):
    CREATE = "create"
    CHANGE = "change"
    DELETE = "delete"
    DOWNLOAD = "download"
    TEAM = "team"
    TOKEN = "token"
    ACCOUNT = "account"


def record(action: Action, text: str, project: int | None, actor: str = "") -> None:
    """What workers and raters do has no actor, and is not recorded here."""
    if actor := actor or scope.current().actor:
        AuditEntry.objects.create(project_id=project, actor=actor, action=action, text=text)
