"""This module checks a database's migrations, and copies a whole database at whichever migration it has reached.

A copy goes from SQLite to SQLite, or between SQLite and PostgreSQL in either direction.
"""

import sqlite3
import uuid
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from evalsite.config import backends
from oracle.core.errors import InputError

OWN_APPS = ("evalsite", "oracle", "studies")
ROWS_AT_A_TIME = 2_000

Migrations = Collection[tuple[str, str]]


def applied_migrations(alias: str = DEFAULT_DB_ALIAS) -> Migrations:
    return sorted(MigrationRecorder(connections[alias]).applied_migrations())


def pending_migrations() -> Migrations:
    executor = MigrationExecutor(connection)
    return [(each.app_label, each.name) for each, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


def refuse_newer(what: str, migrations: Migrations) -> None:
    """Raise InputError if any of these migrations is unknown, which means that a newer version wrote the data.

    This check is enough, because every change to what is stored comes with a migration.
    """
    loader = MigrationLoader(None)
    known = {*loader.disk_migrations, *(old for each in loader.disk_migrations.values() for old in each.replaces)}
    for app, name in migrations:
        if app in OWN_APPS and (app, name) not in known:
            raise InputError(
                f"{what} comes from a newer version of Sightjury ({app}.{name}). Install that version, or a later one."
            )


@contextmanager
def opened(file: Path) -> Iterator[str]:
    """Register an SQLite file as an extra Django database, and yield its alias."""
    alias = uuid.uuid4().hex
    connections.settings[alias] = connections.configure_settings({DEFAULT_DB_ALIAS: backends.sqlite(file)})[
        DEFAULT_DB_ALIAS
    ]
    try:
        yield alias
    finally:
        connections[alias].close()
        del connections[alias], connections.settings[alias]


def snapshot(file: Path) -> None:
    """Write a consistent snapshot of the site's database to a new SQLite file, without blocking other connections."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(file)) as copy:
            connection.connection.backup(copy)
        return
    with opened(file) as alias, transaction.atomic():
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        _copy(DEFAULT_DB_ALIAS, alias)


def load(file: Path) -> None:
    """Copy an SQLite file into the site's database, which must be empty. The copy is atomic."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(file)) as source:
            source.backup(connection.connection)
        return
    with opened(file) as alias, transaction.atomic():
        _copy(alias, DEFAULT_DB_ALIAS)


def _copy(source: str, target: str) -> None:
    into, applied = connections[target], set(applied_migrations(source))
    executor = MigrationExecutor(into)
    steps = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    state = executor.migrate([], [step for step in steps if (step[0].app_label, step[0].name) in applied])
    models = sorted(state.apps.get_models(include_auto_created=True), key=lambda model: model._meta.db_table)
    with transaction.atomic(target), into.cursor() as cursor:
        if into.vendor == "postgresql":
            # Tables are filled in any order, but a migration that adds a column makes its foreign key immediate.
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for model in models:
            # Use raw SQL, because the ORM would overwrite automatic timestamps with the current time.
            fields, quote = model._meta.concrete_fields, into.ops.quote_name
            columns = ", ".join(quote(str(field.column)) for field in fields)
            insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
            rows = (
                model._base_manager.using(source)
                .values_list(*(field.attname for field in fields))
                .iterator(ROWS_AT_A_TIME)
            )
            while batch := list(islice(rows, ROWS_AT_A_TIME)):
                cursor.executemany(
                    insert,
                    [
                        [field.get_db_prep_save(value, into) for field, value in zip(fields, row, strict=True)]
                        for row in batch
                    ],
                )
        for statement in into.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
