"""This module writes a whole report as one zip archive, and recomputes every number from the tables in it."""

import io
import json
import math
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from oracle.core.errors import InputError
from oracle.core.publishing.publication import BasePublication
from oracle.core.readers.archives import READ_ERRORS, Member, is_hidden
from oracle.core.readers.text import parse_json

FORMAT_VERSION = 1
MANIFEST = "archive.json"
TOLERANCE = 1e-6  # fits end in different last digits on different processors


@dataclass(frozen=True)
class Recomputed:
    publication: BasePublication
    made_with: str
    numbers: int
    differences: list[str]


class _Sink(io.RawIOBase):
    """A sink buffers the zip writer's output until it is drained, so that the archive can be streamed."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def manifest(kind: str, about: Any) -> bytes:
    content = {
        "format_version": FORMAT_VERSION,
        "sightjury": version("sightjury"),
        "kind": kind,
        "about": asdict(about),
    }
    return json.dumps(content, indent=1, ensure_ascii=False).encode()


def recompute(path: Path, kinds: Sequence[type[BasePublication]]) -> Recomputed:
    """Recompute a report from its archive, or from the unpacked folder, and list the numbers that differ.

    An archive that names no kind is of the first of `kinds`.
    """
    names = {f"data/{name}.csv": name for kind in kinds for name in kind.TABLES}
    files = _read(path, [MANIFEST, "report.json", *names])
    try:
        about, stated = (parse_json(f"{path}: {name}", files[name]) for name in (MANIFEST, "report.json"))
        kind = next((each for each in kinds if about.get("kind", kinds[0].KIND) == each.KIND), None)
        if about["format_version"] > FORMAT_VERSION or not kind:
            raise InputError(f"{path} was written by a newer Sightjury. Upgrade to open it.")
        publication = kind.from_archive(about["about"], {names[name]: files[name] for name in names.keys() & files})
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not a whole Sightjury archive ({error!r}).") from error
    theirs, ours = dict(_leaves(stated)), dict(_leaves(json.loads(publication.as_json())))
    # A later version may add numbers, so only those that the archive states are compared.
    differences = [
        f"{key_path}: {value} in the archive, {ours.get(key_path)} recomputed"
        for key_path, value in theirs.items()
        if not _agree(value, ours.get(key_path))
    ]
    numbers = sum(value is not None for value in theirs.values())
    return Recomputed(publication, str(about.get("sightjury")), numbers, differences)


def zipped(members: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    """Stream a zip of files, each given as its name and its parts."""
    sink = _Sink()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, parts in members:
            entry = zipfile.ZipInfo(name, time.localtime()[:6])
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            with archive.open(entry, "w") as member:
                for part in parts:
                    member.write(part)
                    yield sink.drain()
    yield sink.drain()


def _read(path: Path, names: list[str]) -> dict[str, bytes]:
    if path.is_dir():
        return {name: (path / name).read_bytes() for name in names if (path / name).is_file()}
    try:
        with zipfile.ZipFile(path) as archive:
            entries = {entry.filename: entry for entry in archive.infolist() if not is_hidden(entry.filename)}
            # Unpacking and zipping again puts everything into a folder.
            folder = next((name.removesuffix(MANIFEST) for name in entries if name.endswith(MANIFEST)), "")
            found = {name: entries[folder + name] for name in names if folder + name in entries}
            return {
                name: Member(name, entry.file_size, partial(archive.open, entry)).read()
                for name, entry in found.items()
            }
    except READ_ERRORS as error:
        raise InputError(f"{path} cannot be read as a zip: {getattr(error, 'strerror', None) or error}.") from error


def _leaves(value: Any, key_path: str = "") -> Iterator[tuple[str, float | None]]:
    """Yield every value in a JSON document that is not text, with its dotted path."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, f"{key_path}.{key}".lstrip("."))
    elif not isinstance(value, str):
        yield key_path, value


def _agree(theirs: float | None, ours: float | None) -> bool:
    return theirs == ours or (
        theirs is not None and ours is not None and math.isclose(theirs, ours, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    )
