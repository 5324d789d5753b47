"""This module opens a user's images for reading one by one, in any order, without holding them in memory."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from oracle.core.imaging.images import decode_image
from oracle.core.model_spec import SMALLEST_SIDE
from oracle.core.provenance import digest_of
from oracle.core.readers.archives import Member, Skipped, files_at
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.collection import Entry, collect
from oracle.core.readers.image_reading import ImageReading

LARGEST_NATIVE_SIDE = 128


@dataclass(frozen=True)
class ImageSet:
    entries: list[Entry]
    skipped: list[Skipped]
    read: Callable[[Entry], bytes]
    as_read: AsRead = field(default_factory=AsRead)

    def read_at(self, position: int) -> bytes:
        return self.read(self.entries[position])

    @property
    def digest(self) -> str:
        """Return the hash of the set, from each image's name, its file's hash and its label."""
        return digest_of(repr((each.name, each.digest, each.label)).encode() for each in self.entries)

    def native_side(self) -> int | None:
        """Return the first image's side if it is small and square, or else None.

        A network is likely to take such images at their own size.
        """
        width, height = decode_image(self.read_at(0)).size
        return width if SMALLEST_SIDE <= width == height <= LARGEST_NATIVE_SIDE else None


@contextmanager
def open_images(
    path: Path, on_progress: Callable[[int, int], None] = lambda done, total: None, reading: ImageReading | None = None
) -> Iterator[ImageSet]:
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        found = collect(files_at(path), spool.keep, on_progress, reading=reading)
        found.require_images(str(path))
        yield ImageSet(found.entries, found.skipped, spool.read, found.as_read)


class Spool:
    """A spool keeps images from archives and arrays in one temporary file. Plain files are read where they are."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()

    def keep(self, data: bytes, digest: str, member: Member | None) -> str:
        if member and member.path:
            return f"file:{member.path.absolute()}"
        start = self._file.tell()
        self._file.write(data)
        return f"{start}:{len(data)}"

    def read(self, entry: Entry) -> bytes:
        start, _, rest = entry.location.partition(":")
        if start == "file":
            return Path(rest).read_bytes()
        with self._lock:
            self._file.seek(int(start))
            return self._file.read(int(rest))
