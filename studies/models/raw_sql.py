"""The few statements that run for every answer and every block, put together once.

The ORM takes about a millisecond to build a query, ten times what the database takes to run it.
"""

from collections.abc import Sequence, Sized
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model

Row = TypeVar("Row", bound=Model)


class Selection(Generic[Row]):
    """All of a model's but `deferred`, which are fetched if they are ever read, and those of the rows in `joined`."""

    def __init__(self, model: type[Row], deferred: Sequence[str] = (), **joined: "Selection[Any]") -> None:
        self.model, self._joined = model, joined
        self._fields: list[Any] = [field for field in model._meta.concrete_fields if field.name not in deferred]
        self._names = [field.attname for field in self._fields]

    def listed(self, alias: str) -> list[str]:
        own = [f'{alias}."{field.column}"' for field in self._fields]
        return own + [name for key, other in self._joined.items() for name in other.listed(f"{alias}_{key}")]

    def joins(self, alias: str) -> str:
        return "".join(
            f" LEFT JOIN {other.model._meta.db_table} {alias}_{key} ON {alias}_{key}.id = {alias}.{key}_id"
            + other.joins(f"{alias}_{key}")
            for key, other in self._joined.items()
        )

    def take_from(self, row: list[Any], connection: Any) -> Row | None:
        """Uses up its own values at the start of `row`. None where a join found nothing."""
        values, row[: len(self._names)] = row[: len(self._names)], []
        others = {key: other.take_from(row, connection) for key, other in self._joined.items()}
        if values[0] is None:
            return None
        for at, convert, column in self._converters:
            values[at] = convert(values[at], column, connection)
        instance = self.model.from_db(DEFAULT_DB_ALIAS, self._names, values)
        instance._state.fields_cache.update(others)
        return instance

    @cached_property
    def _converters(self) -> list[tuple[int, Any, Any]]:
        connection = connections[DEFAULT_DB_ALIAS]
        return [
            (at, convert, column)
            for at, column in enumerate(field.get_col(self.model._meta.db_table) for field in self._fields)
            for convert in (*connection.ops.get_db_converters(column), *column.get_db_converters(connection))
        ]


class Select(Generic[Row]):
    """Gives ordinary model instances. The clause knows their table as `this`, and a lock is on that one alone."""

    def __init__(self, columns: Selection[Row], clause: str) -> None:
        self._columns, table = columns, columns.model._meta.db_table
        self._statement = (
            f"SELECT {', '.join(columns.listed('this'))} FROM {table} this{columns.joins('this')} {clause}"
        )

    def all(self, *parameters: object, lock: bool = False) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        statement = self._statement + " FOR UPDATE OF this" * (lock and connection.features.has_select_for_update)
        found = (self._columns.take_from(list(row), connection) for row in rows(statement, *parameters))
        return [instance for instance in found if instance]

    def first(self, *parameters: object) -> Row | None:
        return next(iter(self.all(*parameters)), None)

    def one(self, *parameters: object, lock: bool = False) -> Row:
        if found := self.all(*parameters, lock=lock):
            return found[0]
        raise self._columns.model.DoesNotExist  # type: ignore[attr-defined]


def rows(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())


def marks_for(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def store(instance: Model, *names: str) -> None:
    """As `save(update_fields=names)`."""
    connection, meta = connections[DEFAULT_DB_ALIAS], instance._meta
    fields: list[Any] = [meta.get_field(name) for name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    values = [field.get_db_prep_save(getattr(instance, field.attname), connection) for field in fields]
    change(f"UPDATE {meta.db_table} SET {changes} WHERE id = %s", *values, instance.pk)


def change(statement: str, *parameters: Any) -> None:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
