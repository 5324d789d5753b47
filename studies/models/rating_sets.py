from collections.abc import Iterable

from django.db import models
from django.urls import reverse

from oracle.models import Job
from oracle.models.base import Named
from oracle.models.fields import JSONText


class RatingSet(Named):
    """Ratings that were collected elsewhere. The upload is kept, so that it can be read again in another way."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="rating_set")
    options = JSONText()  # how to read it, as the form gave them
    about = JSONText(null=True)  # set once it has been read
    columns = JSONText(default=list)  # of the tidy table, each with its entry in the codebook
    metrics = JSONText(default=list)

    def get_absolute_url(self) -> str:
        return reverse("rating-set", args=[self.pk])

    def stored_files(self) -> Iterable[str]:
        [upload] = self.job.chunks.get().payload["uploads"]
        return [upload["key"], *[f"{self.folder}/rows.jsonl", f"{self.folder}/key.csv"] * bool(self.about)]
