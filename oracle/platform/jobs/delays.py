"""This module says why no worker has a job. Workers do not register, so their leases are all that is known of them."""

from django.utils import timezone

from oracle.models import Chunk, Job
from oracle.platform.jobs import queue

BEHIND_OTHERS = (
    "Other jobs are running on this site, so this one may be waiting for its turn. "
    "Whoever runs the site can add a worker with the command “sightjury worker”."
)
NO_WORKER_SEEN = (
    "No worker has picked this up. Unless one is still starting, whoever runs the site needs to start one, with the "
    "command “sightjury worker” and the site's data directory. This then goes on by itself."
)


def delay_of(job: Job) -> str:
    """Return why an active job may be waiting, and the remedy. Return "" if a worker has it, or if it has ended."""
    if not job.is_active:
        return ""
    held = Chunk.objects.filter(finished=False, leased_until__gt=timezone.now())  # in every project, as workers are
    running = dict(held.values_list("job", "job__kind"))
    if job.pk in running:
        return ""
    # A spare worker takes only the awaited kinds, so it is no sign of a worker for any other.
    is_behind = any(job.kind in queue.AWAITED or kind not in queue.AWAITED for kind in running.values())
    return BEHIND_OTHERS if is_behind else NO_WORKER_SEEN
