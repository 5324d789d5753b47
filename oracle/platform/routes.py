"""This module declares routes together with their access rules.

A route without a rule is denied to everyone, unless its view is marked `login_not_required`.
"""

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
    """An access rule gives the roles that a route requires, and the model that its id refers to."""

    of: type[Model] | None  # the model that `pk` in the URL refers to; that object's project becomes the scope
    to_read: Role | None  # None admits any signed-in account, and enters no project
    to_write: Role | None


def rule_of(view: Any) -> AccessRule | None:
    if hasattr(getattr(view, "cls", None), "rule"):  # an API view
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
    def view_with_rule(*args: Any, **options: Any) -> HttpResponseBase:
        return view(*args, **options)

    view_with_rule.rule = AccessRule(of, to_read, to_write)  # type: ignore[attr-defined]
    return path(route, view_with_rule, arguments, name)


for_members = partial(_route, Role.READER, Role.RESEARCHER)
for_researchers = partial(_route, Role.RESEARCHER, Role.RESEARCHER)
for_admins = partial(_route, Role.ADMIN, Role.ADMIN)
for_the_team = partial(_route, Role.READER, Role.ADMIN)
for_oneself = partial(_route, Role.READER, Role.READER)  # for what any member may change, such as their own tokens
for_accounts = partial(_route, None, None)


FILE = "<slug:name>.<slug:ending>"  # the last part of a download's URL
