"""This module reads folders, zips and tars as one flat sequence of files. Nothing is unpacked to disk."""

import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from oracle.core.errors import InputError, LimitError
from oracle.core.readers.limits import MAX_FILE_BYTES, MAX_FILES, MAX_UNPACKED_BYTES, gigabytes

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini"})
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Member:
    """A member is one file, on disk or in an archive. A tar's member can be read only until the next is yielded."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None  # set for a plain file, which can be read again later

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise LimitError(
                f"{self.name} holds {gigabytes(self.size)}; the limit for one file is {gigabytes(MAX_FILE_BYTES)}."
            )
        try:
            with self.open() as stream:
                return stream.read(self.size)
        except (*READ_ERRORS, ValueError) as error:  # zipfile seeks wherever a damaged directory says
            raise InputError(_cause(error)) from error


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


def files_at(path: Path) -> list[Member]:
    """Return the file at `path`, or every file under that folder, sorted by name."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [_plain_file(path, path.name)]
    found: list[Member] = []
    visited: set[Path] = set()
    for parent, folders, names in os.walk(path, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [name for name in folders if not is_hidden(name) and Path(parent, name).resolve() not in visited]
        found += [_plain_file(Path(parent, name), Path(parent, name).relative_to(path).as_posix()) for name in names]
        check_totals(str(path), len(found), 0)
    return sorted(found, key=lambda member: member.name)


def unpack(files: list[Member], on_total: Callable[[int], None] = lambda count: None) -> Iterator[Member | Skipped]:
    """Yield each file that is not hidden, with archives replaced by their contents.

    `on_total` is called with the number of files to expect, and again whenever that number changes.
    """
    files = [file for file in files if not is_hidden(file.name)] if len(files) > 1 else files
    expected = len(files)
    on_total(expected)

    def expect(more: int) -> None:
        nonlocal expected
        expected += more
        on_total(expected)

    for file in files:
        if not is_archive(file.name):
            yield file
            continue
        prefix = "" if len(files) == 1 else f"{file.name}/"
        reader = _zip_members if file.name.lower().endswith(".zip") else _tar_members
        expect(-1)
        try:
            with file.open() as stream:
                for member in reader(file.name, stream, expect):
                    yield Member(prefix + _tidy(member.name), member.size, member.open)
        except LimitError:
            raise
        except (*READ_ERRORS, ValueError) as error:
            yield Skipped(file.name, f"the archive is damaged or cut short ({_cause(error)})")


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", *TAR_ENDINGS))


def is_hidden(name: str) -> bool:
    return any(part.startswith(".") or part.lower() in CLUTTER for part in _tidy(name).split("/"))


def _zip_members(name: str, stream: IO[bytes], expect: Callable[[int], None]) -> Iterable[Member]:
    with zipfile.ZipFile(stream) as archive:
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
        check_totals(name, len(entries), sum(entry.file_size for entry in entries))
        entries = [entry for entry in entries if not is_hidden(entry.filename)]
        expect(len(entries))
        for entry in entries:
            yield Member(_zip_name(entry), entry.file_size, partial(archive.open, entry))


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Return an entry's name, as UTF-8 where possible: macOS writes UTF-8 names without the flag that says so."""
    if entry.flag_bits & 0x800:
        return entry.filename
    try:
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def _tar_members(name: str, stream: IO[bytes], expect: Callable[[int], None]) -> Iterable[Member]:
    unpacked = 0
    with tarfile.open(fileobj=stream, mode="r:*") as archive:
        for count, entry in enumerate(archive, 1):
            unpacked += entry.size
            check_totals(name, count, unpacked)
            if entry.isfile() and not is_hidden(entry.name):
                expect(1)
                yield Member(entry.name, entry.size, partial(tarfile.ExFileObject, archive, entry))


def check_totals(name: str, files: int, size: int) -> None:
    if files > MAX_FILES:
        raise LimitError(f"{name} holds more than {MAX_FILES:,} files, which is the limit.")
    if size > MAX_UNPACKED_BYTES:
        raise LimitError(f"{name} unpacks to more than {gigabytes(MAX_UNPACKED_BYTES)}, which is the limit.")


def _plain_file(path: Path, name: str) -> Member:
    if path.exists() and not path.is_file():  # opening a pipe or a device could wait for ever
        return Member(_tidy(name), 0, io.BytesIO)
    size = path.stat().st_size if path.exists() else 0  # a dangling link is reported when it is read
    return Member(_tidy(name), size, lambda: path.open("rb"), path)


def _tidy(name: str) -> str:
    # A name's bytes that are not UTF-8 stay apart as %E9 and the like, so that two names never become one.
    parts = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", name).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _cause(error: Exception) -> str:
    if "password" in str(error):
        return "it is protected by a password"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return str(error).splitlines()[0].rstrip(":") if str(error) else type(error).__name__
