from dataclasses import dataclass
from typing import Any

from django.db import models
from django.utils import timezone

from oracle.models.fields import JSONText
from oracle.models.projects import Owned


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None


class Job(Owned):
    """A job is a piece of background work. The database holds its state; the broker only wakes a worker up."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)

    kind = models.CharField(max_length=20)
    urgent = models.BooleanField(default=False)  # true for short work that someone is waiting for
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    activity = models.CharField(max_length=80, blank=True)
    error = models.TextField(blank=True)
    refusal = JSONText(null=True)  # if its input could not be used: the `path` of the setting, or the `lost_file`
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def is_done(self) -> bool:
        return self.state == self.State.DONE

    @property
    def is_irrevocable(self) -> bool:
        """Tell whether cancelling the job would leave its work half done."""
        return self.kind in ("deletion", "verdicts", "slots")

    def progress(self) -> Progress:
        sums = self.chunks.aggregate(done=models.Sum("done", default=0), total=models.Sum("size", default=0))
        done, total = sums["done"], sums["total"]
        elapsed = (timezone.now() - self.started_at).total_seconds() if self.started_at else 0
        is_steady = self.state == self.State.RUNNING and 0 < done < total and elapsed > 10
        return Progress(done, total, elapsed * (total - done) / done if is_steady else None)


class Chunk(models.Model):
    """A chunk is the part of a job that one worker takes at a time. Running it twice gives the same result as once."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
    stage = models.PositiveIntegerField(default=0)  # a chunk waits for all of its job's earlier stages
    payload = JSONText(default=dict)
    size = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0)
    finished = models.BooleanField(default=False)
    attempt = models.PositiveIntegerField(default=0)  # counts the claims; only the latest may write
    losses = models.PositiveSmallIntegerField(default=0)  # how many of its leases have expired
    leased_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["job", "stage"], condition=models.Q(finished=False), name="open_chunks")]

    @staticmethod
    def uploads_of(jobs: models.QuerySet[Job]) -> list[dict[str, Any]]:
        """Return the records of the uploaded files that these jobs were given."""
        payloads = (
            Chunk.objects.using(jobs.db).filter(job__in=jobs.exclude(kind="run")).values_list("payload", flat=True)
        )
        return [upload for payload in payloads for upload in payload.get("uploads", [])]
