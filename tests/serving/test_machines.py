"""A site whose web processes, workers, services and simulated raters each have a network namespace of their own."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import psycopg
import pytest
import requests

from tests.support.machines import network
from tests.support.server import Server, until
from tests.support.services import S3, PostgreSQL, Redis, new_bucket, new_database
from tests.support.workers import worker

pytestmark = [pytest.mark.live, pytest.mark.slow]

RATERS, PAIRS = 6, 144
CUT_AT, CRASH_AT = 60, 120  # the numbers of two pairs, in the run's second and third chunks
INPUTS = """
finished(a_dataset(8)), finished(a_model())
print(an_open_study(pairs=50, raters_per_pair=100, block_size=50, rule="off", identical=0, disjoint=0).link)
"""
RUN = """
from oracle.models import Dataset, StoredModel
settings = RunSettings(("blur", "rotation", "brightness"), pairs={pairs})
print(start_run(name="Run", dataset=Dataset.objects.get(), model=StoredModel.objects.get(), settings=settings).pk)
"""
DIGEST = """
import hashlib
from oracle.runs.findings import run_report
from oracle.runs.pair_store import whole_record
run = Run.objects.get(pk={run})
pairs = [whole_record(pair) for pair in run.pairs.order_by("number")]
print(len(pairs), hashlib.sha256(repr([pairs, run_report(run)]).encode()).hexdigest())
"""
# A worker that stores a pair waits, inside its transaction, while the test holds the lock with that pair's number.
GATES = """
create function gate() returns trigger language plpgsql as
    $$ begin perform pg_advisory_xact_lock_shared(new.number); return new; end $$;
create trigger gate before insert on oracle_pair for each row execute function gate()
"""
AT_THE_GATE = """
select host(client_addr) from pg_locks join pg_stat_activity using (pid)
where locktype = 'advisory' and classid = 0 and objid = {pair} and not granted
"""
ANSWERS = """
select token, t.number, response from studies_trial t join studies_rater r on r.id = rater_id
where state = 'answered'
"""


class Crowd:
    """Simulated raters who, like the rating page, repeat each call until the site has answered it."""

    def __init__(self, link):
        self.link, self.is_over = link, threading.Event()
        self.acknowledged, self.failed = [[] for _ in range(RATERS)], [[] for _ in range(RATERS)]

    @contextmanager
    def rating(self):
        with ThreadPoolExecutor(RATERS) as pool:
            self._raters = [pool.submit(self._rate, seat) for seat in range(RATERS)]
            try:
                yield self
            finally:
                self.is_over.set()
        for rater in self._raters:
            rater.result()

    def wait_for_more(self, records):
        """Wait until every rater has added to their list in `records`."""
        before = list(map(len, records))

        def has_grown():
            for rater in filter(lambda rater: rater.done(), self._raters):
                rater.result()
            return all(len(own) > count for own, count in zip(records, before, strict=True))

        until(has_grown)

    def _rate(self, seat):
        rng, step = random.Random(seat), {"trials": []}

        def attempt(method, url, body):
            with suppress(requests.ConnectionError, requests.Timeout):
                if (reply := requests.request(method, url, timeout=30, **body)).status_code < 500:
                    reply.raise_for_status()
                    return reply
                self.failed[seat].append(reply.status_code)
            time.sleep(0.5)
            return None

        def call(method, url, **body):
            return until(lambda: attempt(method, url, body))

        while not self.is_over.wait(rng.uniform(0.2, 0.8)):
            if not step["trials"]:
                url = call("post", self.link, data={"agree": "yes"}).url
                step = call("post", f"{url}begin/", json={}).json()
            number, response = step["trials"][0]["number"], rng.choice(["yes", "no"])
            call("get", f"{url}{number}/pictures/")
            step = call("post", f"{url}{number}/answer/", json={"response": response}).json()
            self.acknowledged[seat].append((url.split("/")[-2], number, response))


@pytest.fixture
def cluster(monkeypatch):
    """Yield the machines and the three services. The test itself runs on the raters' machine."""
    monkeypatch.setenv("no_proxy", "*")
    with ExitStack() as stack:
        try:
            machines = stack.enter_context(network("services", "web", "first", "second", "raters"))
            stack.enter_context(machines["raters"].entered())
            services = [stack.enter_context(kind(machines["services"])) for kind in (PostgreSQL, Redis, S3)]
        except OSError as error:
            pytest.skip(f"it needs root, iproute2, PostgreSQL and Redis: {error}")
        yield machines, *services


def test_a_run_and_a_crowd_outlive_an_unplugged_worker_and_a_crash_of_the_database_and_the_broker(tmp_path, cluster):
    machines, database, broker, files = cluster
    web, first, second = machines["web"], machines["first"], machines["second"]
    variables = new_database(database.url) | new_bucket(files.url) | {"SIGHTJURY_BROKER_URL": broker.url}
    options = "--bind", web.address, "--workers", "0", "--web-processes", "2"
    with (
        Server(tmp_path, *options, before=web.before, **variables) as site,
        worker(tmp_path / "first", "cpu,gpu", variables, first.before),
        closing(psycopg.connect(variables["SIGHTJURY_DATABASE_URL"], autocommit=True)) as gates,
    ):

        def outcome(run):
            job = f"select state, error from oracle_job j join oracle_run r on j.id = job_id where r.id = {run}"
            [ending] = until(lambda: site.rows(f"{job} and finished_at is not null"))
            assert ending == ("done", "")
            return site.python(DIGEST.format(run=run))

        def waiting_at(pair):
            return until(lambda: site.rows(AT_THE_GATE.format(pair=pair)))

        link = f"http://{web.address}:{site.port}/join/{site.python(INPUTS)}/"
        undisturbed = outcome(site.python(RUN.format(pairs=PAIRS)))
        assert undisturbed.startswith(f"{PAIRS} ")

        gates.execute(f"{GATES}; select pg_advisory_lock({CUT_AT}), pg_advisory_lock({CRASH_AT})")
        run = site.python(RUN.format(pairs=PAIRS))
        assert waiting_at(CUT_AT) == [(first.address,)]
        first.unplug()
        gates.execute(f"select pg_advisory_unlock({CUT_AT})")  # its transaction stays open, with a lock on the job

        with worker(tmp_path / "second", "gpu", variables, second.before):
            assert waiting_at(CRASH_AT) == [(second.address,)]
            with Crowd(link).rating() as crowd:
                crowd.wait_for_more(crowd.acknowledged)
                broker.stop()
                crowd.wait_for_more(crowd.acknowledged)
                database.stop(abruptly=True)
                crowd.wait_for_more(crowd.failed)
                database.start()
                broker.start()
                first.plug_in()
                for _ in range(3):
                    crowd.wait_for_more(crowd.acknowledged)
            assert sorted(site.rows(ANSWERS)) == sorted(answer for own in crowd.acknowledged for answer in own)
            assert outcome(run) == undisturbed

        # Only the worker that was unplugged is left.
        assert outcome(site.python(RUN.format(pairs=4))).startswith("4 ")
        assert {status for own in crowd.failed for status in own} == {503}
