import os
from datetime import timedelta
from queue import Empty

import pytest
from django.utils import timezone
from kombu import Connection

from evalsite.serving.broker import Transport
from oracle.core.runs.quota import Quota
from oracle.engine.runs import runner
from oracle.engine.runs.pairing import PairMaker
from oracle.engine.runs.runner import Runner
from oracle.engine.runs.scheduling import Scheduler
from oracle.models import Chunk
from oracle.platform import storage
from oracle.platform.jobs import leases, queue
from oracle.runs import jobs as worker
from oracle.runs.start import take_over_chunks
from tests.support.rows import a_queued_run, work

pytestmark = pytest.mark.django_db


def results(run):
    rows = run.pairs.order_by("number").values_list(
        "number", "parameters", "label", "iou", "dp", "mutated_mask", "image"
    )
    return [(*row[:-1], storage.read(row[-1])) for row in rows]


def state(run):
    run.job.refresh_from_db()
    return run.job.state


def lapse(chunk):
    Chunk.objects.filter(pk=chunk.pk).update(leased_until=timezone.now() - timedelta(seconds=1))


@pytest.mark.slow
def test_a_run_stores_every_pair_and_checks_its_masks():
    run = a_queued_run()
    work()
    run.refresh_from_db()
    assert (state(run), run.pairs.count(), run.originals.count(), len(run.controls)) == ("done", 8, 4, 4)
    assert run.facts["method"] == "layers"
    assert (run.job.progress().done, run.job.progress().total) == (8, 8)


@pytest.mark.slow
def test_workers_share_a_run_and_the_review_waits_for_all_of_them():
    run = a_queued_run(pairs=100)
    first, second = leases.claim(), leases.claim()
    assert leases.claim() is None
    leases.work_on(second)
    assert leases.claim() is None
    leases.work_on(first)
    work()
    assert (state(run), run.pairs.count()) == ("done", 100)


def test_a_worker_that_lost_its_lease_can_write_nothing():
    run = a_queued_run()
    stale = leases.claim()
    lapse(stale)
    fresh = leases.claim()
    leases.work_on(stale)
    assert (run.pairs.count(), state(run), leases.claim()) == (0, "running", None)
    leases.work_on(fresh)
    assert run.pairs.count() == 8


def test_a_chunk_that_keeps_killing_workers_fails_its_job():
    run = a_queued_run()
    while chunk := leases.claim():
        lapse(chunk)
    assert (state(run), "died 3 times" in run.job.error) == ("failed", True)


@pytest.mark.slow
def test_cancelling_keeps_what_is_stored_and_resuming_gives_the_same_run(monkeypatch):
    whole = a_queued_run()
    work()
    run, made = a_queued_run(), Runner.pairs

    def cancelled_part_way(*arguments):
        for pair in made(*arguments):
            if pair.number == 4:
                queue.cancel(run.job)
            yield pair

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "pairs", cancelled_part_way)
        patch.setattr(worker, "STORE_EVERY_SECONDS", 0)
        work()
    assert (state(run), run.pairs.count()) == ("cancelled", 3)
    queue.resume(run.job)
    work()
    assert (state(run), results(run)) == ("done", results(whole))


def test_a_stopping_worker_hands_its_chunk_back_at_once():
    a_queued_run()
    chunk = leases.claim()
    leases.work_on(chunk, stopping=lambda: True)
    again = leases.claim()
    assert (again.pk, again.losses) == (chunk.pk, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("quota", "pairs"), [(Quota(9, ((0, 1),)), 16), (Quota(500), 30)])
def test_a_quota_stops_when_it_is_full_or_the_budget_is_spent(quota, pairs):
    run = a_queued_run(mutations=("blur", "translation"), pairs=30, quota=quota, strength=(0, 0.1))
    work()
    assert (state(run), run.pairs.count()) == ("done", pairs)


def test_an_unknown_model_fails_the_run_with_a_hint():
    run = a_queued_run()
    type(run).objects.update(stored_model=None, model="resnett18")
    work()
    assert (state(run), "Did you mean resnet18" in run.job.error) == ("failed", True)


def test_a_file_is_flushed_whole_before_it_gets_its_name(monkeypatch, tmp_path):
    flushed = []
    key = "runs/0/flushed.png"
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append((os.fstat(file).st_size, key in storage.walk())))
    monkeypatch.setattr(storage, "default_storage", storage.AtomicStorage(tmp_path))
    storage.save(key, b"12345")
    storage.save(f"runs/0{storage.DISPOSABLE}1", b"made again if lost")
    assert (flushed, storage.read(key)) == ([(5, False)], b"12345")


def test_the_broker_skips_a_damaged_message(tmp_path):
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    with Connection("filesystem://localhost", transport=Transport, transport_options=folders) as connection:
        queue = connection.SimpleQueue("q", no_ack=True)
        (tmp_path / "0_empty.q.msg").touch()
        queue.put({"wake": 1})
        assert queue.get_nowait().payload == {"wake": 1}
        with pytest.raises(Empty):
            queue.get_nowait()


@pytest.fixture
def batches(monkeypatch):
    """Make the worker run batches of 16 as on a GPU, and return the size of each one that it mutates."""
    sizes, make = [], PairMaker.make
    monkeypatch.setattr(runner, "Scheduler", lambda device: Scheduler(device, 16, batched=True))
    monkeypatch.setattr(PairMaker, "make", lambda *given: sizes.append(len(given[2])) or make(*given))
    return sizes


@pytest.mark.slow
def test_a_gpus_batches_are_full_however_the_run_was_split(batches):
    run, total = a_queued_run(32, ("blur", "brightness", "contrast", "rotation", "scale", "shear")), 6 * 32
    work()
    assert sorted(run.pairs.values_list("number", flat=True)) == list(range(1, total + 1))
    assert (state(run), run.job.progress().done, run.job.progress().total) == ("done", total, total)
    assert batches == [16] * 12


@pytest.mark.slow
def test_a_merged_chunk_leaves_claimed_ones_alone_and_can_be_taken_up_again(batches):
    run = a_queued_run(24, ("blur", "brightness", "contrast", "rotation", "scale", "shear"))
    first, second = leases.claim(), leases.claim()
    take_over_chunks(leases.Lease(first), 16)
    assert (run.job.chunks.filter(stage=0).count(), first.size) == (2, 96)
    leases.work_on(second)
    lapse(first)
    work()
    assert (state(run), run.pairs.count()) == ("done", 144)
