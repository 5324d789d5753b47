"""This module stores uploaded feature tables, and reads them in a worker."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File

from oracle.core.robustness.features import Features, read_features
from oracle.models import FeatureTable
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.rereading import errors_in_form_words, storable

MOST_LISTED = 200


def create_table(*, name: str, files: Sequence["File[bytes]"], user: User | None, **options: Any) -> FeatureTable:
    """Create a feature table and queue its reading.

    `files` is the table, then optionally a table of ranges. The options are those of `read_features`.
    """
    with queue.for_uploads("table", files) as job:
        return FeatureTable.objects.create(name=name, job=job, options=options, created_by=user)


def features_of(table: FeatureTable) -> Features:
    first, *ranges = (
        (each["name"], storage.as_member(each).read()) for each in table.job.chunks.get().payload["uploads"]
    )
    return read_features(first, ranges=ranges[0] if ranges else None, **table.options)


def read_table_upload(lease: Lease) -> None:
    table = FeatureTable.objects.get(job=lease.job)
    lease.announce("Reading the table")
    with errors_in_form_words():
        found = features_of(table)
    columns = found.titles, found.low.tolist(), found.high.tolist(), found.movable.tolist()
    table.summary = {
        "rows": len(found.labels),
        "features": len(found.titles),
        "classes": sorted(set(found.labels))[:MOST_LISTED],
        "groups": sorted(set(found.groups))[:MOST_LISTED],
        "ranges": list(zip(*columns, strict=True))[:MOST_LISTED],
        "warnings": found.warnings,
    }
    table.reading = storable(found.as_read)
    with lease.writing():
        table.save()
