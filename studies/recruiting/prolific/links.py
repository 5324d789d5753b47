"""This module verifies the signed token in a secured link from Prolific."""

import logging
import time
from functools import cache

import jwt
from django.conf import settings

from oracle.core.errors import InputError

logger = logging.getLogger(__name__)

PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
TOKEN = "prolific_token"
CLOCK_SKEW_SECONDS = 60


def signed_ids(token: str, audience: str, address: str, workspace: str = "") -> tuple[dict[str, str], bool]:
    """Verify a token, and return the ids that Prolific signed and whether the token has expired.

    The token must be signed for `audience` or, if that is blank, for the study's `address`.
    If a `workspace` is given, it must come from that one.
    """
    if not token:
        raise InputError("The link is not signed.")
    try:
        key = _keys(settings.PROLIFIC_KEYS_URL).get_signing_key_from_jwt(token).key
        claims = jwt.decode(
            token,
            key,
            ["RS256"],
            options={"require": ["exp", "aud", "prolific"], "verify_aud": False, "verify_exp": False},
            leeway=CLOCK_SKEW_SECONDS,
        )
    except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, OSError, ValueError) as error:
        logger.warning("Prolific's keys could not be read: %s", error)
        raise InputError("Prolific's keys could not be fetched to check the link. Try again in a minute.") from error
    except jwt.PyJWTError as error:
        raise InputError("The link's signature is not valid.") from error
    given = [str(each) for each in (claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]])]
    if not (audience in given if audience else address.rstrip("/") in [_bare(each) for each in given]):
        raise InputError(f"The link was signed for another audience: {', '.join(given)[:200]}")
    if not isinstance(claims["prolific"], dict) or not isinstance(claims["exp"], int | float):
        raise InputError("The link's signature is not valid.")
    if workspace and claims["prolific"].get("workspace_id") != workspace:
        raise InputError("The link was signed for another workspace on Prolific.")
    ids = {name: str(claims["prolific"].get(name, "")) for name in PARAMETERS}
    return ids, claims["exp"] < time.time() - CLOCK_SKEW_SECONDS


def _bare(address: str) -> str:
    return address.partition("?")[0].rstrip("/")


@cache
def _keys(url: str) -> jwt.PyJWKClient:
    """Return the client for Prolific's signing keys.

    The client fetches the keys again when it meets an unknown one, but not more than twice a minute.
    """
    return jwt.PyJWKClient(url, lifespan=3600, timeout=10, headers={"User-Agent": "Sightjury"})
