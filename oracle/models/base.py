from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import models, transaction

from oracle.models.projects import Owned
from oracle.platform import audit


class Named(Owned):
    """This is the base of every object that a researcher creates and names. Each creation goes into the audit log."""

    name = models.CharField(max_length=120)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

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
