"""A site that reaches PostgreSQL through PgBouncer in transaction mode, with no setting of its own."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.server import Server, run_python
from tests.support.services import PgBouncer, new_database

pytestmark = [pytest.mark.live, pytest.mark.slow]

UPGRADE = """
import django
from evalsite.config import datadir
datadir.prepare(), django.setup()
from evalsite.upkeep.upgrades import bring_up_to_date
bring_up_to_date()
"""
EXPORT = """
from oracle.runs.findings import pairs_csv
print(len("".join(pairs_csv(a_drawn_run(30))).splitlines()))
"""


@pytest.fixture
def pooled(postgresql):
    """Return the settings for a new database behind a pooler that has several server connections open."""
    try:
        with PgBouncer(postgresql) as pooler:
            variables = new_database(pooler.url)
            with psycopg.connect(
                postgresql.url
            ) as direct:  # so that a leaked lock fails the test, and does not hang it
                direct.execute("alter role tests set lock_timeout = '60s'")
            clients = [psycopg.connect(variables["SIGHTJURY_DATABASE_URL"]) for _ in range(3)]
            for client in clients:
                client.execute("select 1")
            for client in clients:
                client.commit()
                client.close()
            yield variables
    except FileNotFoundError as error:
        pytest.skip(str(error))


def test_machines_that_start_together_migrate_once_and_leave_no_lock(tmp_path, pooled):
    def start(number):
        (folder := tmp_path / str(number)).mkdir()
        return run_python(folder, UPGRADE, (), pooled)

    with ThreadPoolExecutor(4) as machines:
        assert [(done.returncode, done.stderr) for done in machines.map(start, range(4))] == [(0, "")] * 4
    with psycopg.connect(pooled["SIGHTJURY_DATABASE_URL"]) as database:
        assert database.execute("select objid from pg_locks where locktype = 'advisory'").fetchall() == []
        repeats = database.execute("select distinct count(*) from django_migrations group by app, name")
        assert repeats.fetchall() == [(1,)]


def test_a_streamed_export_and_a_backup_are_whole(tmp_path, pooled):
    with Server(tmp_path, "--workers", "0", **pooled) as site:
        assert site.python(EXPORT) == "31"
        assert site.sightjury("backup", "copy.zip").returncode == 0
