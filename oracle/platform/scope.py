"""The project that the current request, job or command works in.

Queries for anything that belongs to a project see that project alone, and what is made belongs to it. So no form,
filter or file can name another project's objects, whether or not its author thought of it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.exceptions import FullResultSet, PermissionDenied
from django.db import models

COMMAND_LINE = "the command line"
NOWHERE = 0  # no project has this id

Row = TypeVar("Row", bound=models.Model)


class Role(models.TextChoices):
    READER = "reader", "Read-only"
    RESEARCHER = "researcher"
    ADMIN = "admin"


@dataclass(frozen=True)
class Scope:
    project: int | None = None  # None is every project: for raters' routes, which go by their tokens, and for upkeep
    role: Role = Role.ADMIN
    actor: str = ""  # for the audit log

    def may(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)


_EVERYWHERE = Scope()
_current = ContextVar("scope", default=_EVERYWHERE)


def current() -> Scope:
    return _current.get()


def enter(scope: Scope) -> None:
    """Until the enclosing `inside` ends."""
    _current.set(scope)


@contextmanager
def inside(project: int | None, actor: str = "") -> Iterator[None]:
    token = _current.set(Scope(project, actor=actor))
    try:
        yield
    finally:
        _current.reset(token)


def require(role: Role, refusal: str = "") -> None:
    if not current().may(role):
        needed = "one of its admins" if role == Role.ADMIN else "a researcher or an admin"
        raise PermissionDenied(refusal or f"In this project, only {needed} may do that.")


class _InScope(models.Func):
    """Read when the query runs, since forms build theirs at import."""

    output_field = models.BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **options: Any) -> tuple[str, tuple[Any, ...]]:
        if current().project is None:
            raise FullResultSet
        column, parameters = compiler.compile(self.source_expressions[0])
        return f"{column} = %s", (*parameters, current().project)


class ScopedManager(models.Manager[Row]):
    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().filter(_InScope("project"))
