from django.db import models
from django.urls import reverse

from oracle.models import Job
from oracle.models.base import Named


class PairSet(Named):
    """Pairs that were made with other tools."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="pair_set")
    size = models.PositiveIntegerField(default=0)  # set once every pair is in
    columns = models.JSONField(default=list)  # the numeric ones
    warnings = models.JSONField(default=list)

    def get_absolute_url(self) -> str:
        return reverse("pair-set", args=[self.pk])


class OutsidePair(models.Model):
    pair_set = models.ForeignKey(PairSet, models.CASCADE, related_name="pairs")
    name = models.TextField()
    source = models.TextField()
    label = models.TextField(blank=True)
    model = models.TextField(blank=True)
    family = models.TextField(blank=True)
    mutation = models.TextField(blank=True)
    files = models.JSONField()  # storage keys by role
    numbers = models.JSONField()

    class Meta:
        ordering = ["pk"]
