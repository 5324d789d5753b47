from django.db import models
from django.urls import reverse

from oracle.core.calibration import CalibratedThreshold
from oracle.models.base import Named


class SavedCalibration(Named):
    """A run that uses one keeps its own copy, so deleting this changes no run."""

    stored = models.JSONField()

    class Meta(Named.Meta):
        verbose_name = "calibration"

    def get_absolute_url(self) -> str:
        return reverse("calibrations")

    @property
    def threshold(self) -> CalibratedThreshold:
        return CalibratedThreshold.from_json(self.stored)
