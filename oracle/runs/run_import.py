"""This module imports a run that `sightjury oracle` made elsewhere, from a zip of its folder."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import IO

from django.contrib.auth.models import User
from django.core.files import File

from oracle.core.errors import InputError
from oracle.core.imaging.images import decode_image
from oracle.core.readers.archives import Member, check_totals, is_hidden
from oracle.core.runs.reliance import MovedRegions
from oracle.core.runs.run_folder import RunDescription, StoredPair, read_pairs, whole_rows
from oracle.models import Run
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.runs.pair_store import store_pairs

BATCH = 100


def import_run(*, name: str, archive: "File[bytes]", user: User | None) -> Run:
    with _folder_in(archive) as read:
        description = RunDescription.from_json(read("run.json"))
    with queue.for_uploads("run-import", [archive]) as job:
        return Run.objects.create(
            name=name,
            job=job,
            model=description.model[:200],
            stored_settings=description.settings.as_json(),
            facts=asdict(description.facts),
            controls=[asdict(record) for record in description.controls],
            stored_cutoff=description.cutoff and asdict(description.cutoff),
            stored_label_check=description.label_check and description.label_check.as_json(),
            stored_unfinished=description.unfinished and description.unfinished.as_json(),
            stored_provenance=description.provenance.as_json(),
            created_by=user,
        )


def read_upload(lease: Lease) -> None:
    run, uploads = lease.job.run, lease.chunk.payload["uploads"]
    if not lease.chunk.size or lease.chunk.done < lease.chunk.size:
        lease.announce("Reading the pairs")
        with storage.open_stored(uploads[0]["key"]) as file, _folder_in(file) as read:
            description = RunDescription.from_json(read("run.json"))
            table = whole_rows(read("pairs.csv"), description)
            expected, done = table.count(b"\n"), 0
            pairs = map(_require_valid_images, read_pairs(table, read, run.settings.threshold))
            while batch := list(islice(pairs, BATCH)):
                done += len(batch)
                store_pairs(run, batch, lease, done=done, size=max(expected, done + 1))
        if not done:
            raise InputError("pairs.csv holds no pairs.")
        with lease.writing(done=done, size=done):
            lacking = description.lacking(done)
            Run.objects.filter(pk=run.pk).update(stored_unfinished=lacking and lacking.as_json())
    storage.delete_uploads(uploads)


def _require_valid_images(stored: StoredPair) -> StoredPair:
    """Return the pair if its images and masks can be decoded and all have one size. Raise InputError otherwise."""
    pair = stored.pair
    files = pair.original.image, pair.image, pair.mask, pair.mutated_mask, pair.drawn_mask or pair.mask
    try:
        sizes = {decode_image(data).size for data in files}
        if pair.reliance and isinstance(pair.reliance.movement, MovedRegions):
            sizes |= {mask.shape[::-1] for mask in pair.reliance.movement.masks()}
    except (ValueError, TypeError) as error:
        raise InputError(f"An image of pair {pair.number} cannot be read: {error}.") from error
    if len(sizes) > 1:
        raise InputError(f"The images and masks of pair {pair.number} differ in size.")
    return stored


@contextmanager
def _folder_in(file: IO[bytes]) -> Iterator[Callable[[str], bytes]]:
    """Open a zipped run, and yield a function that reads a file by its path in the run's folder.

    The run's folder is the one that holds pairs.csv, wherever in the zip that is.
    """
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise InputError("This is not a zip file, or it is damaged. Zip the run's whole folder.") from error
    with archive:
        entries = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}
        check_totals("The zip", 0, sum(entry.file_size for entry in entries.values()))
        tables = [name for name in entries if name.rpartition("/")[2] == "pairs.csv" and not is_hidden(name)]
        if len(tables) != 1:
            raise InputError(f"The zip must hold one run, but it has {len(tables)} files called pairs.csv.")

        def read(path: str) -> bytes:
            entry = entries.get(tables[0].removesuffix("pairs.csv") + path)
            if entry is None:
                raise InputError(f"{path} is not in the zip.")
            return Member(path, entry.file_size, partial(archive.open, entry)).read()

        yield read
