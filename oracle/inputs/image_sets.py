"""This module stores uploaded image sets, reads them in a worker, and gives previews of their images."""

from collections.abc import Sequence
from dataclasses import asdict

from django.contrib.auth.models import User
from django.core.files import File

from oracle.core.imaging.images import thumbnail
from oracle.core.readers.archives import Member
from oracle.core.readers.collection import collect
from oracle.models import Dataset, SourceImage
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease

PREVIEW_FROM_BYTES = 200_000  # smaller files are quick enough to shrink on request


def create_dataset(*, name: str, files: Sequence["File[bytes]"], user: User | None) -> Dataset:
    with queue.for_uploads("dataset", files) as job:
        return Dataset.objects.create(name=name, job=job, created_by=user)


def read_upload(lease: Lease) -> None:
    dataset, uploads = lease.job.dataset, lease.chunk.payload["uploads"]
    if not dataset.size:
        lease.announce("Reading the files")
        _store_images(dataset, [storage.as_member(upload) for upload in uploads], lease)
    storage.delete_uploads(uploads)


def preview_of(image: SourceImage) -> bytes:
    try:
        return storage.read(f"{image.file}.jpg")
    except FileNotFoundError:
        return thumbnail(storage.read(image.file))


def _store_images(dataset: Dataset, files: list[Member], lease: Lease) -> None:
    def keep(data: bytes, digest: str, member: Member | None) -> str:
        key = f"{dataset.folder}/{digest[:2]}/{digest}"
        if len(data) > PREVIEW_FROM_BYTES:
            storage.save(f"{key}.jpg", thumbnail(data))
        return storage.save(key, data)

    found = collect(files, keep, lease.report)
    images = [
        SourceImage(dataset=dataset, position=position, name=entry.name, label=entry.label, file=entry.location)
        for position, entry in enumerate(found.entries)
    ]
    with lease.writing():
        SourceImage.objects.bulk_create(images, batch_size=2_000)
        dataset.size, dataset.classes = len(images), len({image.label for image in images} - {""})
        dataset.skipped = [asdict(file) for file in found.skipped]
        dataset.save()
    found.require_images("The upload")
