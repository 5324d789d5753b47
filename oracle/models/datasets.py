"""These models hold uploaded data: image sets, their images, and feature tables."""

from collections.abc import Iterable
from typing import Any, ClassVar

from django.db import models
from django.urls import reverse

from oracle.models.fields import JSONText
from oracle.models.jobs import Job
from oracle.models.uploads import Uploaded


class Dataset(Uploaded):
    """A dataset is an uploaded image set."""

    UNREAD: ClassVar = {"size": 0, "classes": 0}
    KEEPS_UPLOAD = False  # it keeps only what its stored images cannot stand in for

    job = models.OneToOneField(Job, models.PROTECT, related_name="dataset")
    size = models.PositiveIntegerField(default=0)  # the number of images, or 0 until all are stored
    classes = models.PositiveIntegerField(default=0)
    skipped = JSONText(default=list)  # a {name, reason} for each file that was skipped

    class Meta(Uploaded.Meta):
        verbose_name = "image set"

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])

    @property
    def manifest(self) -> str:
        """Return the storage key of the list of files from which the set can be read again."""
        return f"{self.folder}/sources.json"

    @property
    def has_its_files(self) -> bool:
        return bool(self.reading) or not self.size

    def stored_files(self) -> Iterable[str]:
        return [*self.images.values_list("file", flat=True), *([self.manifest] if self.reading else [])]

    def bulk(self) -> list[models.QuerySet[Any]]:
        return [self.images.all()]

    def sources(self) -> tuple[tuple[str, ...], ...]:
        """Return the images' names, labels and storage keys, as three tuples in order of position."""
        return tuple(zip(*self.images.values_list("name", "label", "file"), strict=True))


class SourceImage(models.Model):
    project_path = "dataset__project"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="images")
    position = models.PositiveIntegerField()
    name = models.TextField()
    label = models.TextField(blank=True)
    file = models.CharField(max_length=200)  # the storage key of the file, unchanged since its upload
    columns = JSONText(default=dict)  # what the label table's other columns say of it

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["dataset", "position"], name="one_image_at_a_position")]


class FeatureTable(Uploaded):
    """A feature table holds labelled rows of numbers. Its uploaded files are kept unchanged."""

    UNREAD: ClassVar = {"summary": None}

    job = models.OneToOneField(Job, models.PROTECT, related_name="table")
    summary = JSONText(null=True)  # counts, classes, groups, ranges and warnings; null until the table is read

    def get_absolute_url(self) -> str:
        return reverse("table", args=[self.pk])

    def stored_files(self) -> Iterable[str]:
        return [upload["key"] for upload in self.job.chunks.get().payload["uploads"]]
