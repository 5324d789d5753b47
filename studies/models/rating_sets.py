from collections.abc import Iterable
from typing import ClassVar

from django.db import models
from django.urls import reverse

from oracle.models import Job
from oracle.models.fields import JSONText
from oracle.models.uploads import Uploaded


class RatingSet(Uploaded):
    """A RatingSet holds ratings that were collected elsewhere. Its upload is kept, to be reread with other options."""

    UNREAD: ClassVar = {"about": None}

    job = models.OneToOneField(Job, models.PROTECT, related_name="rating_set")
    about = JSONText(null=True)  # a description of the ratings, set once the upload has been read
    columns = JSONText(default=list)  # the tidy table's columns, each with its entry in the codebook
    metrics = JSONText(default=list)

    def get_absolute_url(self) -> str:
        return reverse("rating-set", args=[self.pk])

    def stored_files(self) -> Iterable[str]:
        [upload] = self.job.chunks.get().payload["uploads"]
        derived = [f"{self.folder}/rows.jsonl", f"{self.folder}/key.csv"] if self.about else []
        return [upload["key"], *derived]
