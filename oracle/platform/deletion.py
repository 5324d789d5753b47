"""This module deletes an object together with its jobs and files, unless another object depends on it.

A large object is hidden at once, and a job then deletes its rows in short steps.
"""

from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import PROTECT, Model, ProtectedError

from oracle.core.errors import InputError
from oracle.models import Chunk, Job
from oracle.models.base import Named
from oracle.platform import audit, results, storage
from oracle.platform.jobs import queue, waiting
from oracle.platform.jobs.leases import Lease
from oracle.platform.steps import Steps

MOST_NAMED = 5


def users_of(thing: Named) -> list[Named]:
    """Return the first few objects that depend on `thing`, and so prevent its deletion."""
    relations: list[Any] = [each for each in thing._meta.related_objects if each.on_delete is PROTECT]
    return _owners(
        row
        for each in relations
        for row in each.related_model._base_manager.filter(**{each.field.name: thing})[:MOST_NAMED]
    )


def delete(thing: Named, patience: float | None = None) -> Job | None:
    """Delete an object, its jobs and its files. Raise InputError if it has an active job or is still in use.

    Return the job that is still deleting a large object when `patience` runs out.
    """
    plan = {"model": thing._meta.label, "id": thing.pk, "name": thing.name, "folder": thing.folder}
    plan["files"] = Chunk.uploads_of(Job.objects.filter(pk__in=thing.job_ids()))
    if not thing.is_large():
        with transaction.atomic():
            _hide(thing)
            _delete_rows(thing, Steps())
        _delete_files(plan)
        return None

    def start() -> Job:
        _hide(thing)
        return queue.enqueue("deletion", plan, urgent=True, activity=f"Deleting {thing.name}")

    waiting.require_success(job := waiting.run(start, patience))
    return job if job.is_active else None


def delete_hidden(lease: Lease) -> None:
    plan = lease.chunk.payload
    if thing := apps.get_model(plan["model"])._base_manager.filter(pk=plan["id"]).first():
        steps = Steps(lease)
        steps.begin(f"Deleting {thing.name}", sum(rows.count() for rows in thing.bulk()))
        _delete_rows(thing, steps)
    _delete_files(plan)


def retry_deletions() -> None:
    """Queue every deletion that failed again, since nobody can see its object to ask for that. This is a chore."""
    for job in Job.objects.filter(kind="deletion", state=Job.State.FAILED):
        queue.resume(job)


def _hide(thing: Named) -> None:
    if any(job.is_active for job in Job.objects.filter(pk__in=thing.job_ids()).select_for_update()):
        raise InputError(f"{thing.name} is still being worked on. Cancel that first.")
    thing.hide()  # this locks its row, so whoever was just building on it has finished
    if users := users_of(thing):
        raise _in_use(thing, users)
    audit.record(audit.Action.DELETE, f"Deleted {thing.in_words}.", thing.project_id)


def _delete_rows(thing: Named, steps: Steps) -> None:
    jobs = thing.job_ids()
    try:
        for rows in thing.bulk():
            steps.delete(rows)
        with steps.step():
            type(thing)._base_manager.filter(pk=thing.pk).delete()
            Job.objects.filter(pk__in=jobs).delete()
    except ProtectedError as error:
        raise _in_use(thing, _owners(error.protected_objects)) from error


def _delete_files(plan: dict[str, Any]) -> None:
    results.forget(plan["folder"])
    storage.delete_folder(plan["folder"])
    storage.delete_uploads(plan["files"])


def _in_use(thing: Named, users: list[Named]) -> InputError:
    listed = ", ".join(each.in_words + (" (which is still being deleted)" if each.hidden else "") for each in users)
    return InputError(f"{thing.name} cannot be deleted, as it is used by {listed}.")


def _owners(rows: Iterable[Model]) -> list[Named]:
    owners = {getattr(row, "owner", row) for row in rows}  # a link row is reported as the object that owns it
    return sorted((each for each in owners if isinstance(each, Named)), key=str)[:MOST_NAMED]
