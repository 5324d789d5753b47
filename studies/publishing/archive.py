"""This module writes a whole report as one zip archive, and recomputes every number from the tables in it."""

import io
import json
import math
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from oracle.core.errors import InputError
from oracle.core.readers.archives import READ_ERRORS, Member, is_hidden
from oracle.core.readers.text import parse_json
from oracle.core.reporting.drawing import MEDIA_TYPES
from studies.publishing.latex import as_latex
from studies.publishing.publication import Publication
from studies.publishing.report_data import ANSWERS, CHECKS, COMPARED, About, ReportData

FORMAT_VERSION = 1
MANIFEST = "archive.json"
TOLERANCE = 1e-6  # fits end in different last digits on different processors


@dataclass(frozen=True)
class Recomputed:
    publication: Publication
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


def as_archive(report_data: ReportData, tables: dict[str, bytes], publication: Publication) -> Iterator[bytes]:
    """Stream the zip archive of a report.

    `tables` are the CSV files that the report was computed from. They are not written again, because people who are
    still rating would change them.
    """
    return _zipped(_members(report_data, tables, publication))


def recompute(path: Path) -> Recomputed:
    """Recompute a report from its archive, or from the unpacked folder, and list the numbers that differ."""
    files = _read(path, [MANIFEST, "report.json", *(f"data/{name}.csv" for name in (ANSWERS, CHECKS, COMPARED))])
    try:
        manifest, stated = (parse_json(f"{path}: {name}", files[name]) for name in (MANIFEST, "report.json"))
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer Sightjury. Upgrade to open it.")
        tables = {
            name: files[f"data/{name}.csv"] for name in (ANSWERS, CHECKS, COMPARED) if f"data/{name}.csv" in files
        }
        publication = Publication.of(About(**manifest["about"]), tables)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole Sightjury archive ({error!r}).") from error
    theirs, ours = dict(_leaves(stated)), dict(_leaves(json.loads(publication.as_json())))
    # A later version may add numbers, so only those that the archive states are compared.
    differences = [
        f"{key_path}: {value} in the archive, {ours.get(key_path)} recomputed"
        for key_path, value in theirs.items()
        if not _agree(value, ours.get(key_path))
    ]
    numbers = sum(value is not None for value in theirs.values())
    return Recomputed(publication, str(manifest.get("sightjury")), numbers, differences)


def _members(
    report_data: ReportData, tables: dict[str, bytes], publication: Publication
) -> Iterator[tuple[str, Iterable[bytes]]]:
    manifest = {"format_version": FORMAT_VERSION, "sightjury": version("sightjury"), "about": asdict(report_data.about)}
    yield MANIFEST, [json.dumps(manifest, indent=1, ensure_ascii=False).encode()]
    for name, table in (report_data.tables | {"codebook": report_data.codebook}).items():
        yield f"data/{name}.csv", [tables[name]] if name in tables else table.csv()
    document = publication.document
    texts = {
        "report.json": publication.as_json(),
        "methods.txt": document.methods + "\n",
        "tables.tex": as_latex(document),
    }
    with suppress(InputError):
        texts["calibration.json"] = json.dumps(publication.calibration().as_json(), indent=1)
    yield from ((name, [text.encode()]) for name, text in (texts | report_data.files).items())
    yield "report.html", [publication.as_html().encode()]
    yield "report.pdf", [publication.as_pdf()]
    yield from (
        (f"figures/{chart.name}.{kind}", [chart.file(kind)]) for chart in document.charts for kind in MEDIA_TYPES
    )


def _zipped(members: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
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
