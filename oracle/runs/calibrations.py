"""This module saves calibrations, and applies a new threshold to a stored run."""

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.records import Verdict
from oracle.core.runs.settings import PAPER_THRESHOLD, RunSettings
from oracle.models import Job, Run, SavedCalibration
from oracle.platform import audit
from oracle.platform.jobs import queue, waiting
from oracle.platform.jobs.leases import Lease
from oracle.platform.steps import Steps


def save_calibration(threshold: CalibratedThreshold, user: User | None) -> SavedCalibration:
    """Save a calibrated threshold. If an equal one is already saved, return that entry."""
    return saved_as(threshold) or SavedCalibration.objects.create(
        name=threshold.name, stored=threshold.as_json(), created_by=user
    )


def saved_as(threshold: CalibratedThreshold | None) -> SavedCalibration | None:
    """Return the saved calibration that equals `threshold`, or None."""
    named = SavedCalibration.objects.filter(name=threshold.name) if threshold else ()
    return next((each for each in named if each.threshold == threshold), None)


def judge_run(
    run: Run,
    calibration: CalibratedThreshold | None,
    threshold: float = PAPER_THRESHOLD,
    patience: float | None = None,
) -> None:
    """Set a run's threshold and update the verdicts of its pairs. `threshold` applies only without a calibration.

    A job updates a large run, and `patience` is how many seconds the caller waits for that.
    """
    settings = run.settings.judged_by(calibration, threshold)
    settings.require_calibration_to_fit(run.explanation.method)
    if not run.is_large():
        with transaction.atomic():
            _set_threshold(run, settings)
            _update_verdicts(run, Steps())
        return

    def start() -> Job:
        _set_threshold(run, settings)
        run.start_change(job := queue.enqueue("verdicts", urgent=True))
        return job

    waiting.require_success(waiting.run(start, patience))


def update_verdicts(lease: Lease) -> None:
    _update_verdicts(Run.objects.get(change_job=lease.job), Steps(lease))


def _set_threshold(run: Run, settings: RunSettings) -> None:
    run.job.refresh_from_db()
    if run.job.is_active:
        raise InputError("Wait until the run has all its pairs, or cancel it, before changing its threshold.")
    run.stored_settings, run.settings = settings.as_json(), settings
    run.save(update_fields=["stored_settings"])
    audit.record(
        audit.Action.CHANGE, f"Set the threshold of {run.in_words} to {settings.threshold:.3g}.", run.project_id
    )


def _update_verdicts(run: Run, steps: Steps) -> None:
    threshold = run.settings.threshold
    changing = {
        Verdict.HIDDEN_DEFECT: run.pairs.filter(verdict=Verdict.CONSISTENT, iou__lt=threshold),
        Verdict.CONSISTENT: run.pairs.filter(verdict=Verdict.HIDDEN_DEFECT, iou__gte=threshold),
    }
    steps.begin("Applying the new threshold", sum(pairs.count() for pairs in changing.values()))
    for verdict, pairs in changing.items():
        steps.update(pairs, verdict=verdict)
