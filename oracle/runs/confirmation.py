"""This module queues the confirming of a stored run's hidden defects that the model has not been asked about."""

from django.db import transaction
from django.db.models import Max, QuerySet

from oracle.core.errors import InputError
from oracle.core.runs.records import Verdict
from oracle.models import Chunk, Job, Pair, Run
from oracle.platform import audit
from oracle.platform.jobs import queue

PAIRS_IN_A_CHUNK = 200


def unasked_defects(run: Run) -> QuerySet[Pair]:
    """Return the hidden defects with no answer: those that a higher threshold added, or that release 1 stored."""
    return run.pairs.filter(verdict=Verdict.HIDDEN_DEFECT, confirmed=None).order_by("number")


@transaction.atomic
def confirm_run(run: Run) -> None:
    """Reopen a finished run's job, with chunks that put its unasked defects to the model."""
    if not run.dataset_id:
        raise InputError("An imported run has no model here to ask. Run `sightjury oracle` again at this threshold.")
    numbers = list(unasked_defects(run).values_list("number", flat=True))
    if not numbers:
        return
    done = Job.objects.filter(pk=run.job_id, state=Job.State.DONE)
    if not done.update(state=Job.State.QUEUED, started_at=None, finished_at=None):
        raise InputError("Wait until the run is done, or resume it, before asking the model.")
    stage = run.job.chunks.aggregate(last=Max("stage", default=0))["last"] + 1
    groups = [numbers[start : start + PAIRS_IN_A_CHUNK] for start in range(0, len(numbers), PAIRS_IN_A_CHUNK)]
    queue.add_chunks(run.job, (Chunk(stage=stage, payload={"confirm": each}, size=len(each)) for each in groups))
    audit.record(audit.Action.CHANGE, f"Asked the model about the hidden defects of {run.in_words}.", run.project_id)
    run.job.refresh_from_db()
