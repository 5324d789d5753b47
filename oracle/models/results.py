from datetime import timedelta

from django.db import models
from django.utils import timezone

from oracle.models.jobs import Job
from oracle.platform.storage import DISPOSABLE


class StoredResult(models.Model):
    """A stored result is a report or a file that a job computes, and that is kept for later requests."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="result")
    topic = models.CharField(max_length=64, db_index=True)  # a hash of the computation, its subjects and its options
    revision = models.CharField(max_length=64, blank=True)  # a hash of the subjects' data; blank until the job begins
    subjects = models.TextField()  # their storage folders, each between spaces

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["topic"], condition=models.Q(revision=""), name="one_result_in_the_queue")
        ]

    @property
    def file(self) -> str:
        return f"results{DISPOSABLE}{self.job_id}"

    @property
    def age(self) -> timedelta:
        now = timezone.now()
        return now - (self.job.finished_at or now)

    @property
    def duration(self) -> timedelta:
        return timezone.now() - self.age - (self.job.started_at or self.job.created_at)
