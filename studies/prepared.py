"""The few statements that run for every answer, put together once.

The ORM takes about a millisecond to build a query, ten times what the database takes to run it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model

Row = TypeVar("Row", bound=Model)


class Select(Generic[Row]):
    """Gives ordinary model instances. The fields in `deferred` are fetched if they are ever read."""

    def __init__(self, model: type[Row], clause: str, deferred: Sequence[str] = ()) -> None:
        self._model, self._clause = model, clause
        self._fields: list[Any] = [field for field in model._meta.concrete_fields if field.name not in deferred]
        self._names = [field.attname for field in self._fields]

    def all(self, *parameters: object, lock: bool = False) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        statement, converters = self._plan
        found = []
        for row in map(
            list, rows(statement + " FOR UPDATE" * (lock and connection.features.has_select_for_update), *parameters)
        ):
            for at, convert, column in converters:
                row[at] = convert(row[at], column, connection)
            found.append(self._model.from_db(DEFAULT_DB_ALIAS, self._names, row))
        return found

    def first(self, *parameters: object) -> Row | None:
        return next(iter(self.all(*parameters)), None)

    def one(self, *parameters: object, lock: bool = False) -> Row:
        if found := self.all(*parameters, lock=lock):
            return found[0]
        raise self._model.DoesNotExist  # type: ignore[attr-defined]

    @cached_property
    def _plan(self) -> tuple[str, list[tuple[int, Any, Any]]]:
        connection, table = connections[DEFAULT_DB_ALIAS], self._model._meta.db_table
        columns = [field.get_col(table) for field in self._fields]
        converters = [
            (at, convert, column)
            for at, column in enumerate(columns)
            for convert in (*connection.ops.get_db_converters(column), *column.get_db_converters(connection))
        ]
        names = ", ".join(f'"{field.column}"' for field in self._fields)
        return f"SELECT {names} FROM {table} {self._clause}", converters


def rows(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())


def store(instances: Sequence[Model], *names: str) -> None:
    """As `save(update_fields=names)` on each."""
    if not instances:
        return
    connection, meta = connections[DEFAULT_DB_ALIAS], instances[0]._meta
    fields: list[Any] = [meta.get_field(name) for name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    statement = f"UPDATE {meta.db_table} SET {changes} WHERE id = %s"
    values = [
        [*(field.get_db_prep_save(getattr(each, field.attname), connection) for field in fields), each.pk]
        for each in instances
    ]
    with connection.cursor() as cursor:
        cursor.executemany(statement, values) if values[1:] else cursor.execute(statement, values[0])
