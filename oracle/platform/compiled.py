"""This module compiles the ORM's hottest queries once, since building one takes several times as long as running it.

A query is defined by a function that returns a queryset. Its positional arguments vary from call to call. Its keyword
arguments shape the SQL, so each combination of them is compiled by itself. It may not use a project's scope.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.db.models.sql import UpdateQuery

from oracle.platform import scope

logger = logging.getLogger(__name__)

Row = TypeVar("Row")
Run = Callable[[Sequence[Any]], Any]


class _Argument(models.Expression):
    """This expression stands for a value that each call gives."""

    def __init__(self, position: int, field: "models.Field[Any, Any] | None" = None) -> None:
        super().__init__(field or models.Field())
        self.position, self.target = position, field

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:  # type: ignore[override]
        return "%s", [self]

    def among(self, values: Sequence[Any]) -> Any:
        value = values[self.position]
        if self.target:
            return self.target.get_db_prep_save(value, connection)
        return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value


class Compiled(threading.local, Generic[Row]):
    """A compiled query runs SQL that the ORM wrote at its first use. If that cannot be kept, it runs the queryset."""

    def __init__(self, define: "Callable[..., models.QuerySet[Any, Row]]") -> None:
        self.define = define
        self._runs: dict[object, Run | None] = {}  # a compiler belongs to its thread's connection

    def __call__(self, *values: Any, **shape: Any) -> list[Row]:
        """Return the query's rows."""
        run = self._compiled(tuple(shape.items()), len(values), shape, _select)
        return list(run(values) if run else self.define(*values, **shape))

    def update(self, *values: Any, **columns: Any) -> int:
        """Set columns of the query's rows, and return how many there are. The query may have no join."""
        run = self._compiled(tuple(columns), len(values), {}, lambda rows: _update(rows, len(values), list(columns)))
        return int(run([*values, *columns.values()]) if run else self.define(*values).update(**columns))

    def _compiled(self, key: object, arguments: int, shape: dict[str, Any], make: Callable[[Any], Run]) -> Run | None:
        key = key, connections[DEFAULT_DB_ALIAS]
        if key not in self._runs:
            try:
                with scope.using(scope.NOWHERE):
                    self._runs[key] = make(self.define(*map(_Argument, range(arguments)), **shape))
            except (AttributeError, TypeError):  # this rests on parts of Django that a release may change
                logger.warning("%s cannot be compiled, and will be slower.", self.define.__name__, exc_info=True)
                self._runs[key] = None
        return self._runs[key]


def _select(rows: Any) -> Run:
    compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
    sql, parameters = compiler.as_sql()
    converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
    compiler.get_converters, rows.query.get_compiler = lambda columns: converters, lambda *args, **options: compiler
    iterable = rows._iterable_class

    def run(values: Sequence[Any]) -> Any:
        compiler.as_sql = lambda: (sql, _filled(parameters, values))
        return iterable(rows)

    return run


def _update(rows: Any, first: int, columns: list[str]) -> Run:
    query, field = rows.query.chain(UpdateQuery), rows.model._meta.get_field
    query.add_update_values({name: _Argument(at, field(name)) for at, name in enumerate(columns, first)})
    sql, parameters = query.get_compiler(DEFAULT_DB_ALIAS).as_sql()

    def run(values: Sequence[Any]) -> int:
        with connection.cursor() as cursor:
            cursor.execute(sql, _filled(parameters, values))
            return int(cursor.rowcount)

    return run


def _filled(parameters: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    return [each.among(values) if isinstance(each, _Argument) else each for each in parameters]
