from collections.abc import Iterable
from typing import Any, ClassVar

from django.db import models
from django.urls import reverse

from oracle.models import Job
from oracle.models.fields import JSONText
from oracle.models.uploads import Uploaded


class PairSet(Uploaded):
    """A PairSet holds uploaded pairs that were made with other tools."""

    UNREAD: ClassVar = {"size": 0, "columns": [], "warnings": []}

    job = models.OneToOneField(Job, models.PROTECT, related_name="pair_set")
    size = models.PositiveIntegerField(default=0)  # set once every pair has been imported
    columns = JSONText(default=list)  # the names of the numeric columns
    warnings = JSONText(default=list)

    def get_absolute_url(self) -> str:
        return reverse("pair-set", args=[self.pk])

    @property
    def has_its_files(self) -> bool:
        return self.job.kind == "pair-set" and (bool(self.reading) or not self.size)

    def bulk(self) -> list[models.QuerySet[Any]]:
        return [self.pairs.all()]

    def stored_files(self) -> Iterable[str]:
        uploads = {each["key"] for each in self.job.chunks.get().payload["uploads"]} if self.reading else set()
        return uploads | {key for files in self.pairs.values_list("files", flat=True) for key in files.values()}


class OutsidePair(models.Model):
    """An OutsidePair is one pair of a pair set."""

    project_path = "pair_set__project"

    pair_set = models.ForeignKey(PairSet, models.CASCADE, related_name="pairs")
    name = models.TextField()
    source = models.TextField()
    label = models.TextField(blank=True)
    model = models.TextField(blank=True)
    family = models.TextField(blank=True)
    mutation = models.TextField(blank=True)
    files = JSONText()  # storage keys by role
    numbers = JSONText()

    class Meta:
        ordering = ["pk"]
