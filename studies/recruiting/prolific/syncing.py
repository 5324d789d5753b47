"""This module has the job that syncs a study with Prolific, and the polling that starts it.

A study has one such job, whose chunks run one after another. Its steps therefore never overlap, except with those of a
worker that has lost its lease and does not know it yet.
"""

from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.core.reporting.words import joined
from oracle.models import Job
from oracle.platform import scope
from oracle.platform.jobs import leases, queue
from oracle.platform.jobs.leases import Lease
from studies.models import PayBatch, ProlificStudy, Study, Submission
from studies.rating import adapting, exclusion
from studies.recruiting.prolific import confirming, places, remote, sending, steering, submissions
from studies.recruiting.prolific.client import Client, ProlificError
from studies.recruiting.prolific.tokens import client_for, connection_of

KIND = "prolific"
IDLE_POLLS = 10  # a study that only waits is polled this many times less often
DRAFTS_WATCHED = timedelta(days=30)  # in case someone publishes one on Prolific itself
FRESH = timedelta(hours=1)  # a batch is watched closely for this long


def start_sync(study: Study) -> Job:
    """Queue a sync that someone asked for. It also looks for bonuses that were paid outside the ledger."""
    return queue_sync(twin_to_sync(study), is_thorough=True)


def twin_to_sync(study: Study) -> ProlificStudy:
    with client_for(study.project_id) as client:
        return remote.twin_of(study, client)


@transaction.atomic
def queue_sync(twin: ProlificStudy, *, is_thorough: bool = False) -> Job:
    current, payload = ProlificStudy.objects.select_for_update().get(pk=twin.pk), {"thorough": is_thorough}
    job = queue.run_again(current.job, payload) if current.job else queue.enqueue(KIND, payload)
    twin.store(job=job, due_at=timezone.now() + timedelta(seconds=settings.PROLIFIC_POLL_SECONDS))
    return job


def poll() -> None:
    """Queue the syncs that are due, and do all that wait. Workers call this often, even while they run another job."""
    for twin in ProlificStudy.objects.filter(due_at__lte=timezone.now()).exclude(job__state__in=Job.ACTIVE):
        if connection_of(project := twin.study.project_id).source:
            with scope.inside(project):
                queue_sync(twin)
    for job in Job.objects.filter(kind=KIND, state__in=Job.ACTIVE):
        while connection_of(job.project_id).source and (chunk := leases.claim(job)):
            leases.work_on(chunk)


def sync(lease: Lease) -> None:
    twin, is_down = ProlificStudy.objects.get(job=lease.job), False
    with lease.writing():
        sending.mark_interrupted(twin.study)
    try:
        with client_for(twin.study.project_id) as client:
            problems = _take_steps(remote.twin_of(twin.study, client), client, lease)
    except InputError as error:
        problems, is_down = [str(error)], isinstance(error, ProlificError)
    problem = _in_words(twin.study, problems) if problems else ""
    with lease.writing():
        twin.refresh_from_db()
        seconds = _polls_to_wait(twin, is_down=is_down) * settings.PROLIFIC_POLL_SECONDS
        twin.store(problem=problem, due_at=timezone.now() + timedelta(seconds=seconds) if seconds else None)
    if problem:
        raise InputError(problem)


def _in_words(study: Study, problems: list[str]) -> str:
    text = " ".join(dict.fromkeys(problems))
    if queued := [f"batch {each.number}" for each in study.batches.filter(state=PayBatch.State.READY)]:
        text += f" The next sync sends what is still queued: {joined(queued)}. To pay by hand, cancel it first."
    return submissions.without_ids(study, text)


def _take_steps(twin: ProlificStudy, client: Client, lease: Lease) -> list[str]:
    """Take each step, and return why any failed. One step's refusal does not hold up the others."""
    study, began, problems = twin.study, timezone.now(), []

    def step(activity: str, action: Callable[[], object]) -> None:
        lease.announce(activity)
        try:
            action()
        except InputError as error:
            problems.append(str(error))
            if isinstance(error, ProlificError) and not error.is_about_the_request:
                raise InputError(" ".join(problems)) from None  # Prolific is down, or busy

    def read_submissions() -> None:
        submissions.read_submissions(twin, client)
        exclusion.settle_absent_raters(study)
        adapting.advance(study)

    step("Reading the study", lambda: steering.follow(twin, client))
    if twin.is_published and not twin.is_erased:
        step("Reading the submissions", read_submissions)
        if study.batches.filter(state=PayBatch.State.READY).exists():
            step("Sending payments", lambda: sending.send_batches(study, client))
            step("Reading the submissions", read_submissions)
        is_thorough = lease.chunk.payload["thorough"]
        step("Confirming payments", lambda: confirming.confirm_batches(twin, client, is_thorough=is_thorough))
        if twin.listed_at and twin.listed_at >= began:
            before = twin.places
            step("Checking the places", lambda: places.keep_filled(twin, client))
            if twin.places > before:  # that restarts the study, which may have been closed meanwhile
                step("Reading the study", lambda: steering.follow(twin, client))
    step("Reading the balance", lambda: remote.read_funds(twin, client))
    return problems


def _polls_to_wait(twin: ProlificStudy, *, is_down: bool) -> int:
    """Return how many polling intervals pass before the next sync, or 0 if nothing is left that could change."""
    if not twin.remote_id:  # a study that was made by hand could not be taken over
        return int(is_down)
    if twin.is_erased:
        return int(twin.may_recruit)
    study = twin.study
    unsettled = study.batches.filter(state__in=PayBatch.UNSETTLED)
    statuses = set(study.submissions.values_list("status", flat=True))
    is_recruiting = twin.may_recruit and (
        twin.status != twin.PAUSED or study.state in (Study.State.OPEN, Study.State.CLOSED)
    )
    if is_recruiting or statuses & {*Submission.AT_WORK} or unsettled.filter(created_at__gt=timezone.now() - FRESH):
        return 1
    is_running = study.state in (Study.State.OPEN, Study.State.PAUSED)
    if study.state == Study.State.DRAFT:
        is_running = study.created_at > timezone.now() - DRAFTS_WATCHED
    is_waiting = Submission.AWAITING in statuses or unsettled.filter(route=PayBatch.Route.API).exists()
    return IDLE_POLLS if is_running or is_waiting else 0
