"""This module writes and restores backups.

A backup is a zip that holds manifest.json, the database as an SQLite file, the secret key, and the stored files.
"""

import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import IO, Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection, connections
from django.utils import timezone

from evalsite.config import datadir
from evalsite.models import Site
from evalsite.upkeep import databases, ownership
from evalsite.upkeep.files import missing_files
from oracle.core.errors import InputError
from oracle.core.readers.archives import READ_ERRORS
from oracle.core.readers.text import parse_json
from oracle.platform import storage
from studies.models import ProlificToken

FORMAT_VERSION = 1
MANIFEST, DATABASE, SECRET, FILES = "manifest.json", "database.sqlite3", "secret-key", "files/"
TRIES = 3

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Backup:
    manifest: dict[str, Any]
    missing: dict[str, str]  # the key of each needed file that is missing, and the object that needs it


def back_up(target: Path, *, with_files: bool = True, on_progress: Progress = lambda done, total: None) -> Backup:
    """Write a backup of the site to `target`. The site can keep running meanwhile.

    The database is copied first. A file is always stored before the row that refers to it, so the backup can lose a
    file only to a concurrent deletion. In that case it starts again.
    """
    if not databases.applied_migrations():
        raise InputError(f"There is no site in {settings.DATA_DIR} to back up.")
    if with_files:
        ownership.require_own_files(may_be_lost=True)
    if target.resolve().is_relative_to(Path(settings.MEDIA_ROOT).resolve()):
        raise InputError(f"{target} lies among the stored files, so it would have to hold itself. Put it elsewhere.")
    target.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(TRIES):
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            draft = Path(folder, "backup.zip")
            draft.touch(0o600)
            with draft.open("wb") as file:
                made = _write(file, Path(folder, DATABASE), with_files, on_progress)
                file.flush()
                os.fsync(file.fileno())
            # Report files that the live site lacks too. Any other was deleted during the backup, so try again.
            if not made.missing or made.missing.keys() <= missing_files(set(storage.walk())).keys():
                draft.replace(target)
                return made
    raise InputError("Things kept being deleted while the backup was made. Try again in a quieter moment.")


def restore(source: Path, *, with_files: bool = True, on_progress: Progress = lambda done, total: None) -> Backup:
    """Restore a backup into an empty database.

    The database is loaded last, so that a failed restore can be run again.
    """
    if connection.introspection.table_names():
        raise InputError(
            "This site has a database already, and nothing is ever overwritten. "
            "Restore into a new data directory, or an empty PostgreSQL database."
        )
    try:
        with zipfile.ZipFile(source) as archive, tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as folder:
            manifest = _manifest_of(source, archive)
            database = Path(archive.extract(DATABASE, folder))
            secret = archive.read(SECRET).decode() if SECRET in archive.namelist() else ""
            _require_no_other_sqlite_site(secret)
            with databases.opened(database) as alias:
                if with_files and manifest["files"] is not None:
                    _restore_files(source, archive, ownership.RESTORING + manifest["taken_at"], on_progress)
                    Site(pk=1).save(using=alias)  # the copy has its own files, so it gets a new site key
                else:
                    manifest["files"] = None
                    _adopt_files(alias)
            if secret:
                datadir.write_secret(settings.DATA_DIR, secret)
            databases.load(database)
    except (*READ_ERRORS, KeyError, json.JSONDecodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(f"{source} is no backup, or is damaged: {error}") from error
    if databases.pending_migrations():
        return Backup(manifest, {})
    ownership.claim_files()
    return Backup(manifest, missing_files(set(storage.walk())))


def _require_no_other_sqlite_site(secret: str) -> None:
    """Refuse to restore to PostgreSQL if the data directory holds an SQLite site with a different secret key."""
    file = settings.DATA_DIR / datadir.DATABASE
    if connection.vendor != "sqlite" and file.exists() and secret != datadir.read_secret(settings.DATA_DIR):
        with databases.opened(file) as alias:
            if databases.applied_migrations(alias):
                raise InputError(f"{settings.DATA_DIR} holds another site. Restore into a new data directory.")


def _restore_files(source: Path, archive: zipfile.ZipFile, attempt: str, on_progress: Progress) -> None:
    if (found := ownership.mark()) != attempt and (found or any(storage.walk())):
        raise InputError(
            f"There are files in {ownership.place_of_files()} already, and nothing is ever overwritten. Restore into a "
            "new data directory, bucket or prefix. If they are this site's own, --no-files keeps them."
        )
    ownership.set_mark(attempt)
    entries = [entry for entry in archive.infolist() if entry.filename.startswith(FILES) and not entry.is_dir()]
    for done, entry in enumerate(entries):
        key = entry.filename.removeprefix(FILES)
        if key.startswith("/") or ".." in PurePosixPath(key.replace("\\", "/")).parts:
            raise InputError(f"{source} holds a file outside its folder: {key!r}.")
        with archive.open(entry) as file:
            content = File(file)
            content.size = entry.file_size
            default_storage.save(key, content)
        on_progress(done, len(entries))


def _adopt_files(alias: str) -> None:
    """Prepare the restored database to claim the files already in storage, unless they belong to another site."""
    found, site = ownership.mark(), ownership.site_in(alias)
    if found and not (site and site.key == found):
        raise InputError(f"The files in {ownership.place_of_files()} belong to another site than this backup does.")
    Site.objects.using(alias).update(is_marked=False)


def _write(file: IO[bytes], database: Path, with_files: bool, on_progress: Progress) -> Backup:
    taken_at, is_current = timezone.now(), not databases.pending_migrations()
    databases.snapshot(database)
    with databases.opened(database) as alias:
        # The backup has the key to the tokens. And a restored copy should not start to steer the original's studies.
        if ProlificToken._meta.db_table in connections[alias].introspection.table_names():
            ProlificToken._base_manager.using(alias).delete()
    # Copy uploads first, because a job deletes them once it has read them.
    keys = sorted(
        (key for key in (storage.walk() if with_files else ()) if storage.DISPOSABLE not in key),
        key=lambda key: not key.startswith("uploads/"),
    )
    copied = set()
    with zipfile.ZipFile(file, "w") as archive:
        archive.write(database, DATABASE, zipfile.ZIP_DEFLATED, 1)
        if secret := datadir.read_secret(settings.DATA_DIR):
            archive.writestr(SECRET, secret)
        for done, key in enumerate(keys):
            with (
                suppress(FileNotFoundError),
                storage.open_stored(key) as stored,
                archive.open(FILES + key, "w", force_zip64=True) as entry,
            ):
                shutil.copyfileobj(stored, entry)
                copied.add(key)
            on_progress(done, len(keys))
        with databases.opened(database) as alias:
            manifest = {
                "format_version": FORMAT_VERSION,
                "sightjury": version("sightjury"),
                "taken_at": taken_at.isoformat(timespec="seconds"),
                "from": connection.vendor,
                "files": len(copied) if with_files else None,
                "migrations": databases.applied_migrations(alias),
            }
            missing = missing_files(copied, alias) if with_files and is_current else {}
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return Backup(manifest, missing)


def _manifest_of(source: Path, archive: zipfile.ZipFile) -> dict[str, Any]:
    manifest: dict[str, Any] = parse_json(f"The manifest of {source}", archive.read(MANIFEST))
    if (
        not isinstance(manifest, dict)
        or not isinstance(manifest.get("format_version"), int)
        or "migrations" not in manifest
    ):
        raise InputError(f"{source} is no backup of a Sightjury site.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{source} comes from a newer version of Sightjury. Install that version, or a later one.")
    databases.refuse_newer(str(source), manifest["migrations"])
    return manifest
