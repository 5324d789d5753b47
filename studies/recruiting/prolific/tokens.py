"""This module keeps each project's Prolific token, encrypted with a key that derives from the site's secret key."""

import base64
import re
from dataclasses import dataclass

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from oracle.core.errors import InputError
from oracle.core.json_form import JsonResult
from oracle.platform import audit, scope
from studies.models import ProlificToken
from studies.recruiting.prolific.client import Client
from studies.recruiting.prolific.replies import Account

NO_TOKEN = (
    "This project has no Prolific token. An admin can enter one from the site's menu, or set SIGHTJURY_PROLIFIC_TOKEN."
)


@dataclass(frozen=True)
class Connection(JsonResult):
    """`source` says whose token is used: "project", "site", or a blank if there is none."""

    source: str


def connection_of(project: int) -> Connection:
    is_stored = ProlificToken.objects.filter(project=project).exists()
    return Connection("project" if is_stored else "site" if settings.PROLIFIC_TOKEN else "")


def require_token(project: int) -> None:
    if not connection_of(project).source:
        raise InputError(NO_TOKEN)


def client_for(project: int) -> Client:
    """Return a client with the project's own token, or else the site's. Raise InputError if there is neither."""
    if stored := ProlificToken.objects.filter(project=project).first():
        try:
            return Client(_cipher().decrypt(stored.encrypted).decode())
        except InvalidToken:
            raise InputError("The Prolific token was stored under another secret key. Enter it again.") from None
    require_token(project)
    return Client(_bare(settings.PROLIFIC_TOKEN))


def save_token(project: int, token: str) -> None:
    """Store a token, if Prolific accepts it."""
    scope.require(scope.Role.ADMIN)
    with Client(token := _bare(token)) as client:
        client.get(Account, "users/me")
    with transaction.atomic():
        encrypted = _cipher().encrypt(token.encode()).decode()
        ProlificToken.objects.update_or_create(project_id=project, defaults={"encrypted": encrypted})
        audit.record(audit.Action.TOKEN, "Stored a Prolific token.", project)


@transaction.atomic
def forget_token(project: int) -> None:
    scope.require(scope.Role.ADMIN)
    if ProlificToken.objects.filter(project=project).delete()[0]:
        audit.record(audit.Action.TOKEN, "Removed the Prolific token.", project)


def _bare(pasted: str) -> str:
    found = re.fullmatch(r"(?:Token\s+)?([!-~]{1,500})", pasted.strip())
    if not found:
        raise InputError("A Prolific token is one word of plain letters, digits and signs. Copy it again.")
    return found[1]


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("prolific-token", "key", algorithm="sha256").digest()))
