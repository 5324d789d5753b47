from django.db import models
from django.urls import reverse

from oracle.models import Job
from oracle.models.base import Named


class RatingSet(Named):
    """Ratings that were collected elsewhere. The upload is kept, so that it can be read again in another way."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="rating_set")
    options = models.JSONField()  # how to read it, as the form gave them
    about = models.JSONField(null=True)  # set once it has been read
    columns = models.JSONField(default=list)  # of the tidy table, each with its entry in the codebook
    metrics = models.JSONField(default=list)

    def get_absolute_url(self) -> str:
        return reverse("rating-set", args=[self.pk])
