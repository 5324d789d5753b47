"""Stored files in a bucket that is not Amazon's, and that sometimes fails."""

import pytest
from django.core.files.base import ContentFile
from werkzeug import Response

from oracle.inputs.image_sets import create_dataset
from oracle.platform import storage
from oracle.platform.jobs import leases
from tests.support.bucket import error
from tests.support.files import pictures
from tests.support.rows import a_dataset, work

pytestmark = [pytest.mark.live, pytest.mark.slow]

KEPT = """<DeleteResult><Deleted><Key>lab/runs/1/a</Key></Deleted>
<Error><Key>lab/runs/1/b</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error></DeleteResult>"""


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *given: 0)
    monkeypatch.setattr(leases, "OUTAGE_POLL_SECONDS", 0)


def an_upload():
    return create_dataset(name="Photos", files=[ContentFile(d, n) for n, d in pictures(3).items()], user=None)


def test_a_store_without_amazons_newer_checksums_writes_reads_and_deletes(bucket):
    files = {"runs/1/small": b"small", "runs/1/in-parts": bytes(9 * 2**20), "runs/12/other": b"other"}
    assert {key: storage.read(storage.save(key, data)) for key, data in files.items()} == files
    storage.delete_folder("runs/1")
    assert list(storage.walk()) == ["runs/12/other"]


def test_a_file_that_the_store_did_not_delete_is_an_error_although_the_reply_is_200(bucket):
    storage.save("runs/1/a", b"a"), storage.save("runs/1/b", b"b")
    bucket.fault = lambda request: Response(KEPT, mimetype="application/xml") if "delete" in request.args else None
    with pytest.raises(OSError, match=r"1 stored file could not be deleted.*runs/1/b.*AccessDenied"):
        storage.delete_folder("runs/1")


@pytest.mark.django_db
def test_a_job_waits_out_any_number_of_outages_and_skips_no_file(bucket):
    dataset, refused = an_upload(), []

    def down_for_a_while(request):
        if refused or request.path.endswith("/1"):
            refused.append(request.path)
        return error(503, "ServiceUnavailable") if 0 < len(refused) < 20 else None

    bucket.fault = down_for_a_while
    for _ in range(leases.MOST_LOSSES + 1):
        refused.clear()
        leases.work_on(leases.claim())
        assert len(refused) >= 20
    work()
    dataset.refresh_from_db()
    assert (dataset.job.state, dataset.size, dataset.skipped) == ("done", 3, [])


@pytest.mark.django_db
def test_a_job_fails_with_the_cause_if_a_store_that_is_up_keeps_failing_on_one_file(bucket):
    dataset = an_upload()
    bucket.fault = lambda request: error(500, "InternalError") if request.path.endswith("/1") else None
    work()
    dataset.job.refresh_from_db()
    assert (dataset.job.state, dataset.job.chunks.get().attempt) == ("failed", leases.MOST_LOSSES)
    assert "The bucket does not answer" in dataset.job.error


@pytest.mark.django_db
def test_a_request_during_an_outage_is_told_to_try_again(bucket, reader):
    dataset = a_dataset(1)
    bucket.fault, reader.raise_request_exception = lambda request: error(503, "ServiceUnavailable"), False
    reply = reader.get(f"/api/v1/image-sets/{dataset.pk}/images/0.jpg")
    assert (reply.status_code, reply.json()["code"], reply["Retry-After"]) == (503, "service_unavailable", "5")
