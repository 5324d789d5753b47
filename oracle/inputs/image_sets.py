"""This module stores uploaded image sets, reads them in a worker, and gives previews of their images."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File

from oracle.core.imaging.images import pixel_count, thumbnail
from oracle.core.readers.collection import Entry, collect
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.image_set import ImageSet
from oracle.models import Dataset, SourceImage
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.rereading import errors_in_form_words, in_form_words, storable
from oracle.platform.results import computation
from oracle.platform.steps import Steps

PREVIEW_FROM_BYTES, PREVIEW_FROM_PIXELS = 200_000, 2_000_000  # smaller images are quick enough to shrink on request


def create_dataset(
    *, name: str, files: Sequence["File[bytes]"], user: User | None, options: dict[str, Any] | None = None
) -> Dataset:
    with queue.for_uploads("dataset", files) as job:
        return Dataset.objects.create(name=name, job=job, options=options or {}, created_by=user)


def read_upload(lease: Lease) -> None:
    dataset, uploads = lease.job.dataset, lease.chunk.payload["uploads"]
    if not dataset.size:
        lease.announce("Reading the files")
        with errors_in_form_words():
            _store_images(dataset, uploads, lease)
    storage.delete_uploads(uploads)


def image_set_of(dataset: Dataset) -> ImageSet:
    """Return a stored set as the readers give one. An image's storage key ends in its file's own hash."""
    entries = [
        Entry(name, key.rpartition("/")[2], key, label) for name, label, key in zip(*dataset.sources(), strict=True)
    ]
    return ImageSet(entries, [], lambda entry: storage.read(entry.location))


def preview_of(image: SourceImage) -> bytes:
    try:
        return storage.read(f"{image.file}.jpg")
    except FileNotFoundError:
        data = storage.read(image.file)
    return b"".join(_preview(image.dataset, key=image.file).value()) if _is_large(data) else thumbnail(data)


@computation("Making a preview")
def _preview(dataset: Dataset, *, key: str) -> Iterable[bytes]:
    return [thumbnail(storage.read(key))]


def _is_large(data: bytes) -> bool:
    return len(data) > PREVIEW_FROM_BYTES or pixel_count(data) > PREVIEW_FROM_PIXELS


def _store_images(dataset: Dataset, uploads: list[storage.Upload], lease: Lease) -> None:
    """Read the uploads, or after a first reading the files in the set's manifest, and store the images."""
    try:
        manifest = json.loads(storage.read(dataset.manifest))
    except FileNotFoundError:
        if not uploads:  # a second reading has only the manifest, and would otherwise delete every image
            raise
        manifest = {"files": uploads, "skipped": []}
    stored = {file["key"] for file in manifest["files"]}
    sizes: dict[str, int] = {}
    sources: dict[str, str] = {}  # the storage key of each file that is not stored as an image, by its name

    def save(data: bytes, digest: str, *, is_image: bool) -> str:
        key = f"{dataset.folder}/{digest[:2]}/{digest}"
        sizes[key] = len(data)
        if key in stored:
            return key
        if is_image and _is_large(data):
            storage.save(f"{key}.jpg", thumbnail(data))
        return storage.save(key, data)

    def keep_source(name: str, data: bytes) -> None:
        sources[name] = save(data, hashlib.sha256(data).hexdigest(), is_image=False)

    found = collect(
        [storage.as_member(file) for file in manifest["files"]],
        lambda data, digest, member: save(data, digest, is_image=True),
        lease.report,
        reading=ImageReading.of(dataset.options),
        on_source=keep_source,
    )
    skipped = [
        *manifest["skipped"],
        *({"name": each.name, "reason": in_form_words(each.reason)} for each in found.skipped),
    ]
    if manifest["files"] is uploads:
        plain = {each.name: each.location for each in found.entries if each.name.rpartition("#")[0] not in sources}
        files = [{"name": name, "key": key, "size": sizes[key]} for name, key in (plain | sources).items()]
        lost = [each for each in skipped if each["name"].removeprefix("The labels of ") not in sources]
        storage.save(dataset.manifest, json.dumps({"files": files, "skipped": lost}).encode())
    images = [
        SourceImage(
            dataset=dataset,
            position=position,
            name=entry.name,
            label=entry.label,
            file=entry.location,
            columns=entry.columns,
        )
        for position, entry in enumerate(found.entries)
    ]
    outdated = set(dataset.images.values_list("file", flat=True)) - sizes.keys() - stored
    steps = Steps(lease)
    steps.begin("Storing the images", len(images))
    steps.delete(dataset.images.all())
    steps.create(images)
    with lease.writing():
        dataset.size, dataset.classes = len(images), len({image.label for image in images} - {""})
        dataset.skipped, dataset.reading = skipped, storable(found.as_read) if images else None
        dataset.save()
    storage.delete(key + ending for key in outdated for ending in ("", ".jpg"))
    found.require_images("The upload")
