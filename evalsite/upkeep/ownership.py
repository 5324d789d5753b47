"""This module ties a database to its stored files, so that two sites never overwrite each other's files.

Files are named after row ids, which start from 1 on every site. The site's key is therefore kept both in the database
and in a marker file in storage, and the site starts only if the two agree.
"""

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

from evalsite.models import Site
from oracle.core.errors import InputError
from oracle.platform import storage

RESTORING = "restoring "  # how the marker file starts while a restore is unfinished


def place_of_files() -> str:
    return f"the bucket {settings.S3_BUCKET}" if settings.S3_BUCKET else str(settings.MEDIA_ROOT)


def mark() -> str:
    """Return the text of the marker file, or an empty string if there is none."""
    try:
        return storage.read(storage.OWNER).decode(errors="backslashreplace").strip()
    except FileNotFoundError:
        return ""


def set_mark(text: str) -> None:
    storage.save(storage.OWNER, text.encode())


def site_in(alias: str = DEFAULT_DB_ALIAS) -> Site | None:
    has_table = Site._meta.db_table in connections[alias].introspection.table_names()
    return Site.objects.using(alias).first() if has_table else None


def require_own_files(*, may_be_lost: bool = False) -> None:
    """Raise InputError unless the stored files belong to this database. This check writes nothing.

    `may_be_lost` also accepts a storage whose marker file has gone missing.
    """
    found, site = mark(), site_in()  # read the marker first: another machine may be creating the row, then the marker
    if site and not site.is_marked and found.startswith(RESTORING):
        return
    if found and not (site and site.key == found):
        raise InputError(
            f"The files in {place_of_files()} belong to another database. Check --data-dir, SIGHTJURY_DATABASE_URL and "
            "SIGHTJURY_S3_BUCKET. A site moves to a new database by `sightjury backup` and `restore`."
        )
    if site and site.is_marked and not (may_be_lost or mark()):
        raise InputError(
            f"This site's files are not in {place_of_files()}. Check --data-dir and SIGHTJURY_S3_BUCKET. "
            f"If they are lost for good, write {site.key} into a file called {storage.OWNER} there."
        )


def claim_files() -> None:
    """Write the site's key to the marker file, unless that has been done.

    Call this after `require_own_files`, on a fully migrated database.
    """
    site, _ = Site.objects.get_or_create(pk=1)
    if not site.is_marked:
        set_mark(site.key)
        Site.objects.update(is_marked=True)
