"""This module issues, revokes and looks up API tokens. A token's secret is stored only as a hash."""

import hashlib
import secrets

from django.db import transaction
from django.utils import timezone

from evalsite.models import ApiToken
from oracle.models import Membership
from oracle.platform import audit

TOKEN_PREFIX = "sj_"


def digest_of(secret: str) -> str:
    """Return the SHA-256 digest of a secret. A fast hash is enough, because secrets have 256 random bits."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


@transaction.atomic
def issue(membership: Membership, name: str) -> tuple[ApiToken, str]:
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    token = ApiToken.objects.create(membership=membership, name=name, digest=digest_of(secret), ending=secret[-4:])
    audit.record(audit.Action.TOKEN, f"Made the token “{name}” for {membership.user}.", membership.project_id)
    return token, secret


@transaction.atomic
def revoke(token: ApiToken) -> None:
    member = token.membership
    token.delete()
    audit.record(audit.Action.TOKEN, f"Revoked the token “{token.name}” of {member.user}.", member.project_id)


def member_with(secret: str) -> Membership | None:
    """Return the membership that a token's secret acts as, or None. Record the day on which the token was used."""
    tokens = ApiToken.objects.filter(digest=digest_of(secret), membership__user__is_active=True)
    token = tokens.select_related("membership__user", "membership__project").first()
    if token and token.used_on != timezone.localdate():
        ApiToken.objects.filter(pk=token.pk).update(used_on=timezone.localdate())
    return token.membership if token else None
