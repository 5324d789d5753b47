from django.urls import reverse

from oracle.core.runs.calibration import CalibratedThreshold
from oracle.models.base import Named
from oracle.models.fields import JSONText


class SavedCalibration(Named):
    """A saved calibration holds a calibrated threshold that runs can use.

    Each run keeps its own copy, so deleting a calibration changes no run.
    """

    stored = JSONText()

    class Meta(Named.Meta):
        verbose_name = "calibration"

    def get_absolute_url(self) -> str:
        return reverse("calibrations")

    @property
    def threshold(self) -> CalibratedThreshold:
        return CalibratedThreshold.from_json(self.stored)
