"""A site on PostgreSQL, S3 and each broker, whose workers share nothing with it but their settings."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import requests

from studies.models.locks import SLOT_LOCKS, STUDY_LOCKS
from tests.support.server import Server, sightjury, until
from tests.support.services import new_bucket, new_database
from tests.support.workers import worker

pytestmark = pytest.mark.live

UPLOAD = "create_dataset(name='Later', files=[ContentFile(png(0), 'a.png')], user=None)"
RUN = """
from oracle.models import Dataset, StoredModel
start_run(name="Run", dataset=Dataset.objects.last(), model=StoredModel.objects.get(), settings=RunSettings(("blur",)))
"""


def test_network_jobs_wait_for_their_own_worker_and_jobs_outlive_a_restart_of_the_broker_and_the_database(
    tmp_path, postgresql, broker, s3
):
    variables = new_database(postgresql.url) | new_bucket(s3.url) | {"SIGHTJURY_BROKER_URL": broker.url}
    with Server(tmp_path, "--workers", "0", **variables) as site, worker(tmp_path / "first", "cpu", variables):

        def states():
            return [state for (state,) in site.rows("select state from oracle_job order by id")]

        site.python("finished(a_dataset()), finished(a_model())\n" + RUN + UPLOAD)
        until(lambda: states()[3] == "done")
        assert states()[2] == "queued"

        broker.stop()
        site.python(UPLOAD)
        assert "FAIL  Broker" in site.sightjury("doctor").stdout
        postgresql.stop()
        postgresql.start()
        broker.start()
        until(lambda: states()[4] == "done")

        with worker(tmp_path / "second", "gpu", variables):
            until(lambda: states() == ["done"] * 5)
        without_the_bucket = sightjury(tmp_path, "worker", **variables | {"SIGHTJURY_S3_BUCKET": ""})
        assert "This site's files are not in" in without_the_bucket.stderr
        assert site.rows("select count(*) from oracle_pair") == [(4,)]
        assert not list(tmp_path.glob("*/files")) + list(tmp_path.glob("*/*.sqlite3"))
        assert site.sightjury("doctor").returncode == 0
        site.python("from oracle.platform.deletion import delete; delete(Run.objects.get())")
        assert (
            site.python("print(sorted({key.split('/')[0] for key in storage.walk()}))")
            == "['datasets', 'storedmodels']"
        )


def test_an_answer_waits_for_a_change_to_its_study_and_not_for_other_raters(tmp_path, postgresql):
    variables = new_database(postgresql.url)
    with (
        Server(tmp_path, "--workers", "0", **variables) as site,
        ThreadPoolExecutor(1) as browser,
        psycopg.connect(variables["SIGHTJURY_DATABASE_URL"]) as other,
    ):
        url = requests.post(f"{site.url}/join/{site.python('print(an_open_study().link)')}/", {"agree": "yes"}).url
        requests.post(f"{url}begin/", json={})

        def answer(number):
            return requests.post(f"{url}{number}/answer/", json={"response": "no"}, timeout=30).json()

        other.execute(f"select pg_advisory_xact_lock_shared({STUDY_LOCKS}, 1)")
        other.execute(f"select pg_advisory_xact_lock({SLOT_LOCKS}, 1)")
        assert answer(1)["done"] == 1

        other.execute(f"select pg_advisory_xact_lock({STUDY_LOCKS}, 1)")
        late = browser.submit(answer, 2)
        until(lambda: site.rows("select 1 from pg_locks where not granted"), 30)
        other.execute("update studies_study set state = 'closed'")
        other.commit()
        assert late.result()["status"] == "done"
        assert site.rows("select number from studies_trial where state = 'answered'") == [(1,)]


def test_behind_https_the_deployment_check_is_clean_and_wrong_settings_are_named(tmp_path):
    done = sightjury(
        tmp_path,
        "manage",
        "check",
        "--deploy",
        "--fail-level",
        "WARNING",
        SIGHTJURY_PUBLIC_URL="https://study.example.org",
    )
    assert done.returncode == 0, done.stderr
    for variables, cause in [
        ({"SIGHTJURY_DATABASE_URL": "mysql://127.0.0.1/site"}, "takes postgresql://"),
        ({"SIGHTJURY_BROKER_URL": "kafka://127.0.0.1"}, "takes a redis:// or an amqp://"),
        ({"SIGHTJURY_S3_BUCKET": "lab"}, "needs SIGHTJURY_S3_ACCESS_KEY"),
        ({"SIGHTJURY_JOB_LEASE_SECONDS": "30s"}, "JOB_LEASE_SECONDS takes a number"),
        ({"SIGHTJURY_TIME_ZONE": "Berlin", "SIGHTJURY_PROXIES": ""}, "such as Europe/Berlin"),
        ({"SIGHTJURY_LOG_LEVEL": "verbose"}, "LOG_LEVEL takes one of"),
        ({"SIGHTJURY_DEVICE": "gpu"}, "takes auto, cpu, mps, cuda"),
        ({"SIGHTJURY_DATABASE_URL": "postgresql://site:Ab3dE/fG9@127.0.0.1/site"}, "write / as %2F"),
    ]:
        refused = sightjury(tmp_path, "user", "add", "first", **variables)
        assert (refused.returncode, cause in refused.stderr) == (2, True)
