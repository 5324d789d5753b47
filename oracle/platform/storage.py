"""This module reads and writes stored files, through Django's storage API. No file has a public URL."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.http import Http404

from oracle.core.errors import InputError
from oracle.core.readers.archives import Member
from oracle.platform.disk import require_room

DISPOSABLE = "/drawn/"  # marks the keys of cached pictures, which can be redrawn and so are not backed up
OWNER = "site-id"  # the file that records which site the stored files belong to

Upload = dict[str, Any]  # an uploaded file's name, size and storage key, as kept in a chunk's payload


class LostFileError(FileNotFoundError, InputError, Http404):
    """This error says that the storage lacks a file, whose key is `filename`.

    Unless it is caught, it fails a job or gives a 404, with the name that `oracle.platform.lost_files` finds.
    """

    def __init__(self, key: str) -> None:
        super().__init__(errno.ENOENT, "It is missing from the stored files", key)

    def __str__(self) -> str:
        return f"The stored file {self.filename} is missing"


class StorageDownError(Exception):
    """This error says that the storage did not answer. It is no OSError, which a reader would take for a bad file."""


class AtomicStorage(FileSystemStorage):
    """This storage writes each file atomically and overwrites an existing one, so a chunk can safely run twice."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: "File[bytes]") -> str:
        require_room(content.size)
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, partial_name = tempfile.mkstemp(dir=path.parent, prefix=".")
        try:
            with os.fdopen(handle, "wb") as file:
                file.writelines(content.chunks())
                if DISPOSABLE not in name:  # without fsync, a power cut could leave a row pointing at an empty file
                    file.flush()
                    os.fsync(file.fileno())
            Path(partial_name).replace(path)
        finally:
            Path(partial_name).unlink(missing_ok=True)
        return name

    def probe(self) -> None:
        if not os.access(Path(self.location).parent, os.W_OK):
            raise PermissionError("The data directory is gone, or cannot be written to.")

    def walk(self, folder: str = "") -> Iterator[str]:
        for parent, _, names in os.walk(self.path(folder)):
            start = Path(parent).relative_to(self.location)
            yield from ((start / name).as_posix() for name in names if not name.startswith("."))

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path(folder))


def save(key: str, data: bytes) -> str:
    return default_storage.save(key, ContentFile(data))


def copy(source: str, target: str) -> None:
    with open_stored(source) as file:
        default_storage.save(target, file)


def read(key: str) -> bytes:
    with open_stored(key) as file:
        return file.read()


def open_stored(key: str) -> IO[bytes]:
    try:
        return default_storage.open(key)
    except FileNotFoundError as error:
        raise LostFileError(key) from error


def require(key: str) -> None:
    """Raise LostFileError now for a file that a download reads later, when it is too late for an error page."""
    if not default_storage.exists(key):
        raise LostFileError(key)


@contextmanager
def local_copy(key: str, name: str) -> Iterator[Path]:
    """Yield the path of a temporary copy of a stored file, for readers that need a real file.

    The copy is called `name`, so that the reader's error messages show a name that the user knows.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(name).name)
        with open_stored(key) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield path


@contextmanager
def staged(files: Sequence["File[bytes]"]) -> Iterator[list[Upload]]:
    """Store uploaded files for a job to read, and delete them again if the block raises.

    Copying is slow, so enter this before the transaction that queues the job.
    """
    folder = f"uploads/{uuid.uuid4().hex}"
    try:
        yield [
            {"name": file.name, "size": file.size, "key": default_storage.save(f"{folder}/{number}", file)}
            for number, file in enumerate(files)
        ]
    except BaseException:
        delete_folder(folder)
        raise


def delete(keys: Iterable[str]) -> None:
    for key in keys:
        default_storage.delete(key)


def delete_uploads(uploads: Sequence[Upload]) -> None:
    for folder in {upload["key"].rpartition("/")[0] for upload in uploads}:
        delete_folder(folder)


def as_member(upload: Upload) -> Member:
    return Member(upload["name"], upload["size"], partial(open_stored, upload["key"]))


def delete_folder(folder: str) -> None:
    default_storage.delete_folder(folder)  # type: ignore[attr-defined]


def walk(folder: str = "") -> Iterator[str]:
    """Yield the key of every stored file, or of those in a folder, except `OWNER`."""
    yield from (key for key in default_storage.walk(folder) if key != OWNER)  # type: ignore[attr-defined]
