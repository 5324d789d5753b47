"""Declaring a page together with who may open it. A route without a rule is refused to everyone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from django.db.models import Model
from django.http import HttpResponseBase
from django.urls import URLPattern, path

from oracle.platform.scope import Role

View = Callable[..., HttpResponseBase]


@dataclass(frozen=True)
class AccessRule:
    of: type[Model] | None  # what `pk` in the address names. Its project is the one entered.
    to_read: Role | None  # None: any account, in no project
    to_write: Role | None


def rule_of(view: Any) -> AccessRule | None:
    if hasattr(getattr(view, "cls", None), "rule"):  # one of the API's
        found: AccessRule = view.cls(**view.initkwargs).rule()
        return found
    return getattr(view, "rule", None)


def _route(
    to_read: Role | None,
    to_write: Role | None,
    route: str,
    view: View,
    name: str,
    of: type[Model] | None = None,
    **arguments: Any,
) -> URLPattern:
    @wraps(view)
    def ruled(*args: Any, **options: Any) -> HttpResponseBase:
        return view(*args, **options)

    ruled.rule = AccessRule(of, to_read, to_write)  # type: ignore[attr-defined]
    return path(route, ruled, arguments, name)


for_members = partial(_route, Role.READER, Role.RESEARCHER)
for_researchers = partial(_route, Role.RESEARCHER, Role.RESEARCHER)
for_admins = partial(_route, Role.ADMIN, Role.ADMIN)
for_the_team = partial(_route, Role.READER, Role.ADMIN)
for_oneself = partial(_route, Role.READER, Role.READER)  # such as a member's own tokens
for_accounts = partial(_route, None, None)


FILE = "<slug:name>.<slug:ending>"  # the end of an address that names a file to download
