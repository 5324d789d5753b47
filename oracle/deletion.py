from django.db import transaction
from django.db.models import ProtectedError

from oracle import audit, storage
from oracle.core.errors import InputError
from oracle.models import Chunk, Job
from oracle.models.base import Named


def delete(thing: Named) -> None:
    """With its jobs and its files. Refused while something else is built on it."""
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
        owners = [getattr(row, "owner", row) for row in error.protected_objects]  # a link speaks for what it is part of
        users = sorted({row.in_words for row in owners if isinstance(row, Named)})
        raise InputError(f"{thing.name} cannot be deleted, as it is used by {', '.join(users[:5])}.") from error
    storage.delete_folder(folder)
    storage.delete_uploads(uploads)
