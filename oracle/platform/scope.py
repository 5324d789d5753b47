"""This module tracks the scope: the project that the current request, job or command works in.

A query for a project's objects sees only that project, and new objects belong to it. A form, filter or file therefore
cannot refer to another project's objects, even if its code has no check. If no project has been entered, such a query
raises NoScopeError.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from django.core.exceptions import FullResultSet, PermissionDenied
from django.db import models

COMMAND_LINE = "the command line"

Row = TypeVar("Row", bound=models.Model)


class Role(models.TextChoices):
    READER = "reader", "Read-only"
    RESEARCHER = "researcher"
    ADMIN = "admin"


class NoScopeError(RuntimeError):
    def __init__(self) -> None:
        super().__init__("No project has been entered. Use scope.inside(project), or else scope.everywhere().")


@dataclass(frozen=True)
class Scope:
    """A scope says who is acting, where, and in which role. The default scope has access to no project."""

    project: int | None = None
    role: Role = Role.READER
    actor: str = ""  # the name for the audit log
    is_everywhere: bool = False  # all projects are visible, and `project` is None

    def may(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)


NOWHERE = Scope()
EVERYWHERE = Scope(role=Role.ADMIN, is_everywhere=True)
_current = ContextVar("scope", default=NOWHERE)


def current() -> Scope:
    return _current.get()


def enter(scope: Scope) -> None:
    """Replace the current scope, until the enclosing request, command or `with` block ends."""
    _current.set(scope)


@contextmanager
def using(scope: Scope) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


def inside(project: int, actor: str = "") -> AbstractContextManager[None]:
    """Work in one project, with an admin's rights."""
    return using(Scope(project, Role.ADMIN, actor))


def everywhere() -> AbstractContextManager[None]:
    """Work across all projects: for upkeep, for claiming jobs, and for finding what a secret link leads to."""
    return using(replace(EVERYWHERE, actor=current().actor))


def visible_project() -> int | None:
    """Return the current project's id, or None under `everywhere()`. Raise NoScopeError if neither applies."""
    if current().project is None and not current().is_everywhere:
        raise NoScopeError
    return current().project


def streamed(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Return an iterator that produces each part in the current scope, even if it is read after the scope ends."""
    return iter(partial(copy_context().run, next, iter(parts), None), None)


def require(role: Role, refusal: str = "") -> None:
    if not current().may(role):
        needed = "one of its admins" if role == Role.ADMIN else "a researcher or an admin"
        raise PermissionDenied(refusal or f"In this project, only {needed} may do that.")


class _InScope(models.Func):
    """This filter reads the scope when its query runs, since forms build their querysets at import."""

    output_field = models.BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **options: Any) -> tuple[str, tuple[Any, ...]]:
        if (project := visible_project()) is None:
            raise FullResultSet
        column, parameters = compiler.compile(self.source_expressions[0])
        return f"{column} = %s", (*parameters, project)


class ScopedManager(models.Manager[Row]):
    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().filter(_InScope("project"))
