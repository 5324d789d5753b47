"""Copying a whole database, at whatever migration it stands, within SQLite or between it and PostgreSQL."""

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
    """Every change to what is stored comes with a migration, so an unknown one means a later version."""
    loader = MigrationLoader(None)
    known = {*loader.disk_migrations, *(old for each in loader.disk_migrations.values() for old in each.replaces)}
    for app, name in migrations:
        if app in OWN_APPS and (app, name) not in known:
            raise InputError(
                f"{what} comes from a newer version of Sightjury ({app}.{name}). Install that version, or a later one."
            )


@contextmanager
def opened(file: Path) -> Iterator[str]:
    """An SQLite file as a further database. Gives its alias."""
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
    """The site's database as it is at one moment, as a new SQLite file. Nobody has to wait for it."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(file)) as copy:
            connection.connection.backup(copy)
        return
    with opened(file) as alias, transaction.atomic():
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        _copy(DEFAULT_DB_ALIAS, alias)


def load(file: Path) -> None:
    """Into the site's database, which is empty. It gets all of it or none."""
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
        if into.vendor == "postgresql":  # adding a column makes its key immediate, and the tables come in any order
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for model in models:
            # In SQL, as the ORM would stamp each row with the present time.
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
