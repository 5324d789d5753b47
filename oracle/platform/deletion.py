"""This module deletes an object together with its jobs and files, unless another object depends on it."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import PROTECT, Model, ProtectedError

from oracle.core.errors import InputError
from oracle.models import Chunk, Job
from oracle.models.base import Named
from oracle.platform import audit, storage

MOST_NAMED = 5


def users_of(thing: Named) -> list[Named]:
    """Return the first few objects that depend on `thing`, and so prevent its deletion."""
    relations: list[Any] = [each for each in thing._meta.related_objects if each.on_delete is PROTECT]
    return _owners(row for each in relations for row in getattr(thing, each.get_accessor_name()).all()[:MOST_NAMED])


def delete(thing: Named) -> None:
    """Delete an object, its jobs and its files. Raise InputError if it has an active job or is still in use."""
    folder, jobs = thing.folder, Job.objects.filter(pk__in=thing.job_ids())
    uploads = Chunk.uploads_of(jobs)
    try:
        with transaction.atomic():
            if any(job.is_active for job in jobs.select_for_update()):
                raise InputError(f"{thing.name} is still being worked on. Cancel that first.")
            thing.delete()
            jobs.delete()
            audit.record(audit.Action.DELETE, f"Deleted {thing.in_words}.", thing.project_id)
    except ProtectedError as error:
        users = ", ".join(each.in_words for each in _owners(error.protected_objects))
        raise InputError(f"{thing.name} cannot be deleted, as it is used by {users}.") from error
    storage.delete_folder(folder)
    storage.delete_uploads(uploads)


def _owners(rows: Iterable[Model]) -> list[Named]:
    owners = {getattr(row, "owner", row) for row in rows}  # a link row is reported as the object that owns it
    return sorted((each for each in owners if isinstance(each, Named)), key=str)[:MOST_NAMED]
