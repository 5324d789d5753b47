"""This module saves calibrations, and applies a new threshold to a stored run."""

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.records import Verdict
from oracle.core.runs.settings import PAPER_THRESHOLD
from oracle.models import Run, SavedCalibration
from oracle.platform import audit


def save_calibration(threshold: CalibratedThreshold, user: User | None) -> SavedCalibration:
    """Save a calibrated threshold. If an equal one is already saved, return that entry."""
    return saved_as(threshold) or SavedCalibration.objects.create(
        name=threshold.name, stored=threshold.as_json(), created_by=user
    )


def saved_as(threshold: CalibratedThreshold | None) -> SavedCalibration | None:
    """Return the saved calibration that equals `threshold`, or None."""
    named = SavedCalibration.objects.filter(name=threshold.name) if threshold else ()
    return next((each for each in named if each.threshold == threshold), None)


@transaction.atomic
def judge_run(run: Run, calibration: CalibratedThreshold | None, threshold: float = PAPER_THRESHOLD) -> None:
    """Set a run's threshold and update the verdicts of its pairs. `threshold` applies only without a calibration."""
    run.job.refresh_from_db()
    if run.job.is_active:
        raise InputError("Wait until the run has all its pairs, or cancel it, before changing its threshold.")
    settings = run.settings.judged_by(calibration, threshold)
    settings.require_calibration_to_fit(run.explanation.method)
    run.stored_settings, run.settings = settings.as_json(), settings
    run.save(update_fields=["stored_settings"])
    audit.record(
        audit.Action.CHANGE, f"Set the threshold of {run.in_words} to {settings.threshold:.3g}.", run.project_id
    )
    run.pairs.filter(verdict=Verdict.CONSISTENT, iou__lt=settings.threshold).update(verdict=Verdict.HIDDEN_DEFECT)
    run.pairs.filter(verdict=Verdict.HIDDEN_DEFECT, iou__gte=settings.threshold).update(verdict=Verdict.CONSISTENT)
