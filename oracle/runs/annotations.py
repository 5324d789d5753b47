"""This module adds to a stored run where its images' objects lie, and more columns to slice it by."""

from collections.abc import Sequence
from dataclasses import replace

from django.core.files import File
from django.db import transaction

from oracle.core.audits.annotating import on_object, read_more_columns
from oracle.core.errors import InputError
from oracle.core.imaging.images import decode_mask
from oracle.core.readers.objects import read_objects
from oracle.core.runs.details import ImageDetails
from oracle.models import Chunk, Job, Original, Pair, Run
from oracle.platform import audit, storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.rereading import errors_in_form_words, storable

BATCH = 500


def annotate_run(
    run: Run, *, objects: Sequence["File[bytes]"], table: "File[bytes] | None", encoding: str = ""
) -> None:
    """Queue the reading of objects, which replace any earlier ones, and of a table, whose columns are added."""
    with storage.staged([*objects, *([table] if table else [])]) as uploads, transaction.atomic():
        stored = Run.objects.select_for_update().get(pk=run.pk)
        if stored.job.is_active or not run.pairs.exists():
            raise InputError("Wait until the run has all its pairs, or cancel it, before adding to it.")
        if stored.annotation_job and stored.annotation_job.is_active:
            raise InputError("Earlier files are still being read. Wait for that, or cancel it.")
        earlier = Job.objects.filter(pk=stored.annotation_job_id or 0)
        unread, payload = Chunk.uploads_of(earlier), {"uploads": uploads, "objects": len(objects), "encoding": encoding}
        run.annotation_job = queue.enqueue("annotation", payload, urgent=True)
        run.save(update_fields=["annotation_job"])
        earlier.delete()
        audit.record(audit.Action.CHANGE, f"Added objects or columns to {run.in_words}.", run.project_id)
    storage.delete_uploads(unread)


def read_upload(lease: Lease) -> None:
    """Read both kinds of file before storing either, so that a refused upload changes nothing."""
    run, payload = Run.objects.get(annotation_job=lease.job), lease.chunk.payload
    objects, tables = payload["uploads"][: payload["objects"]], payload["uploads"][payload["objects"] :]
    if not lease.chunk.size or lease.chunk.done < lease.chunk.size:
        lease.announce("Reading the files")
        originals = list(run.originals.defer("object_mask").order_by("source"))
        details = {each.name: ImageDetails.from_json(each.details) for each in originals}
        with errors_in_form_words():
            for upload in tables:
                columns, as_read = read_more_columns(
                    upload["name"], storage.as_member(upload).read(), list(details), payload["encoding"]
                )
                details = {
                    name: replace(own, columns={**own.columns, **columns[name]}) for name, own in details.items()
                }
                run.annotations["table"] = storable(as_read)
            if objects:
                height, width = decode_mask(bytes(run.pairs.order_by("number")[0].mask)).shape
                files = [storage.as_member(upload) for upload in objects]
                found = read_objects(
                    files,
                    details,
                    (height, width),
                    payload["encoding"],
                    lambda done, total: lease.report(done, total + 1),
                )
                run.annotations["objects"] = storable(found.as_read)
        lease.announce("Measuring the decisions")
        for start in range(0, len(originals), BATCH):
            _store(originals[start : start + BATCH], details, found.masks if objects else None, lease)
        with lease.writing(done=1, size=1):
            run.save(update_fields=["annotations"])
    storage.delete_uploads(payload["uploads"])


def _store(
    originals: list[Original], details: dict[str, ImageDetails], masks: dict[str, bytes] | None, lease: Lease
) -> None:
    names = {each.pk: each.name for each in originals}
    pairs = (
        [] if masks is None else list(Pair.objects.filter(original__in=names).only("original", "mask", "mutated_mask"))
    )
    for original in originals:
        original.details, original.object_mask = details[original.name].as_json(), (masks or {}).get(original.name)
    for pair in pairs:
        pair.on_object = on_object(
            (masks or {}).get(names[pair.original_id]), bytes(pair.mask), bytes(pair.mutated_mask)
        )
    with lease.writing():
        Original.objects.bulk_update(originals, ["details", *([] if masks is None else ["object_mask"])])
        Pair.objects.bulk_update(pairs, ["on_object"], BATCH)
