from django.db import transaction
from django.db.models import ProtectedError

from oracle import storage
from oracle.core.errors import InputError
from oracle.models.base import Named


def delete(thing: Named) -> None:
    """With its job and its files. Refused while something else is built on it."""
    folder, job = thing.folder, getattr(thing, "job", None)
    payloads = job.chunks.values_list("payload", flat=True) if job else []
    uploads = [upload for payload in payloads for upload in payload.get("uploads", [])]
    if job and job.is_active:
        raise InputError(f"{thing.name} is still being worked on. Cancel that first.")
    try:
        with transaction.atomic():
            thing.delete()
            if job:
                job.delete()
    except ProtectedError as error:
        owners = [getattr(row, "owner", row) for row in error.protected_objects]  # a link speaks for what it is part of
        users = sorted({f"the {row._meta.verbose_name} “{row}”" for row in owners if isinstance(row, Named)})
        raise InputError(f"{thing.name} cannot be deleted, as it is used by {', '.join(users[:5])}.") from error
    storage.delete_folder(folder)
    storage.delete_uploads(uploads)
