"""Pairs made elsewhere: taking an upload, and reading it in a worker."""

import hashlib
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.core.files import File

from oracle import jobs, storage
from oracle.leases import Lease
from studies.design.outside_pairs import read_outside_pairs
from studies.models import OutsidePair, PairSet


def create_pair_set(*, name: str, files: Sequence["File[bytes]"], user: User | None) -> PairSet:
    with jobs.for_uploads("pair-set", files) as job:
        return PairSet.objects.create(name=name, job=job, created_by=user)


def read_upload(lease: Lease) -> None:
    pair_set, uploads = lease.job.pair_set, lease.chunk.payload["uploads"]

    def keep(data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        return storage.save(f"{pair_set.folder}/{digest[:2]}/{digest}.png", data)

    if not pair_set.size:
        lease.announce("Reading the pairs")
        found = read_outside_pairs([storage.as_member(each) for each in uploads], keep, storage.read, lease.report)
        pairs = [
            OutsidePair(pair_set=pair_set, files=row.files, numbers=row.numbers, **row.texts) for row in found.rows
        ]
        with lease.writing():
            pair_set.pairs.all().delete()  # an earlier attempt's
        for start in range(0, len(pairs), 2_000):  # short transactions, so that raters are not kept waiting
            with lease.writing():
                OutsidePair.objects.bulk_create(pairs[start : start + 2_000])
        with lease.writing():
            pair_set.size, pair_set.warnings = len(pairs), found.warnings
            pair_set.columns = list(dict.fromkeys(name for pair in pairs for name in pair.numbers))
            pair_set.save()
    storage.delete_uploads(uploads)
