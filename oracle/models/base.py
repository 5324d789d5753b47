from collections.abc import Iterable
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models, transaction

from oracle.core.errors import InputError
from oracle.models.fields import JSONText
from oracle.models.jobs import Job
from oracle.models.projects import Owned
from oracle.platform import audit, scope

FEW_ROWS = 2_000  # a request may read or write this many by itself; more are left to a job


def are_many(rows: models.QuerySet[Any]) -> bool:
    return rows.order_by()[FEW_ROWS:].exists()


class _VisibleManager(scope.ScopedManager[scope.Row]):
    def get_queryset(self) -> models.QuerySet[scope.Row]:
        return super().get_queryset().filter(hidden=False)


class Named(Owned):
    """This is the base of every object that a researcher creates and names. Each creation goes into the audit log."""

    name = models.CharField(max_length=120)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    hidden = models.BooleanField(default=False, db_default=False)  # true while it is being deleted

    objects: ClassVar[_VisibleManager[Self]] = _VisibleManager()

    class Meta:
        abstract = True
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **options: Any) -> None:
        is_new = self._state.adding
        with transaction.atomic(savepoint=False):
            super().save(*args, **options)
            if is_new:
                audit.record(audit.Action.CREATE, f"Made {self.in_words}.", self.project_id)

    def get_absolute_url(self) -> str:
        raise NotImplementedError

    @property
    def in_words(self) -> str:
        return f"the {self._meta.verbose_name} “{self.name}”"

    @property
    def folder(self) -> str:
        """Return the storage folder that holds this object's files."""
        return self.folder_of(self.pk)

    @classmethod
    def folder_of(cls, pk: int) -> str:
        return f"{cls._meta.model_name}s/{pk}"

    def job_ids(self) -> list[int]:
        return list(filter(None, [getattr(self, "job_id", None)]))

    def stored_files(self) -> Iterable[str]:
        """Return the storage key of every file that this object needs."""
        return ()

    def bulk(self) -> list[models.QuerySet[Any]]:
        """Return the rows of this object that can be numerous, in an order in which they can be deleted."""
        return []

    def is_large(self) -> bool:
        return any(map(are_many, self.bulk()))

    def hide(self) -> None:
        """Take this object out of every query, before it is deleted. Raise InputError if it has to stay."""
        type(self)._base_manager.filter(pk=self.pk).update(hidden=True)

    @property
    def is_changing(self) -> bool:
        """Tell whether its data may change from one moment to the next, as a worker or raters add to it."""
        return False

    def revision(self) -> list[object]:
        """Return values that change whenever a report on this object would."""
        own = [getattr(self, each.attname) for each in self._meta.concrete_fields if each.name != "kept_counts"]
        jobs = Job.objects.filter(pk__in=self.reported_job_ids()).order_by("pk").values_list("state", "finished_at")
        return [*own, *jobs]

    def reported_job_ids(self) -> list[int]:
        """Return the ids of the jobs that write what its reports read."""
        return self.job_ids()


class Counted(Named):
    """This is the base of the objects whose rows are counted in lists, and are changed in bulk by a job."""

    kept_counts = JSONText(null=True)  # of a large one: see `oracle.platform.counting`
    change_job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="+")  # of the latest bulk change

    class Meta(Named.Meta):
        abstract = True

    def job_ids(self) -> list[int]:
        return [*super().job_ids(), *filter(None, [self.change_job_id])]

    def start_change(self, job: Job | None) -> None:
        """Put a job, or none, in the place of the latest bulk change's. Call this inside a transaction."""
        same = type(self)._base_manager.filter(pk=self.pk)
        earlier = same.select_for_update().get().change_job
        if earlier and earlier.is_active:
            raise InputError(f"{self.name} is still being changed. Wait until that is done.")
        same.update(change_job=job)
        self.change_job = job
        if earlier:
            earlier.delete()
