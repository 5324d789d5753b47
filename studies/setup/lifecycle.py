"""This module opens, pauses and closes studies, and makes the few changes that are allowed after opening."""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.models import Job
from oracle.platform import scope
from oracle.platform.jobs import queue, waiting
from oracle.platform.jobs.leases import Lease
from oracle.platform.steps import Steps
from studies.design.checks import Kind
from studies.design.sections import DesignError, extra_of
from studies.design.spec import LISTS, Design
from studies.models import Item, Rater, Study, Trial
from studies.rating import actions, answer_slots, assignment, exclusion, steps
from studies.recruiting.prolific import steering
from studies.setup.registration import record_of
from studies.stimuli.cache import queue_picture_cache

MOST_UNSHOWABLE = 5  # this many unreadable pairs suggest lost storage, not one damaged file
# Each state is listed with the states from which a study may move to it.
ALLOWED_FROM = {
    Study.State.OPEN: (Study.State.DRAFT, Study.State.PAUSED, Study.State.CLOSED),
    Study.State.PAUSED: (Study.State.OPEN,),
    Study.State.CLOSED: (Study.State.OPEN, Study.State.PAUSED),
}
LOG_TEXTS = {Study.State.OPEN: "Opened.", Study.State.PAUSED: "Paused.", Study.State.CLOSED: "Closed."}


def move(study: Study, state: Study.State, user: User | None = None) -> None:
    """Open, pause or close a study. Opening a draft freezes its wording and deletes its previews.

    A study that has been published on Prolific is paused, started or stopped there too.
    """
    if study.simulated:
        raise InputError("A simulated study cannot be opened to people.")
    _set_state(study, state, user)
    if state == Study.State.CLOSED:
        _complete_raters(study)


@transaction.atomic
def _set_state(study: Study, state: Study.State, user: User | None) -> None:
    current = study.lock()
    if current.state != state:
        if current.state not in ALLOWED_FROM.get(state, ()):
            raise InputError(f"A study that is {current.state} cannot be made {state}.")
        if state == Study.State.OPEN:
            require_time_left(current.design)
        if current.state == Study.State.DRAFT:
            current.require_sampled()
            current.start_change(None)
            require_a_way_back(current.design)
            current.raters.all().delete()  # a draft's only raters are previews
            queue_picture_cache(current)
            current.frozen_wording = study.frozen_wording = current.wording
            current.registered = study.registered = record_of(current)
        current.state = state
        current.save()
        current.note(LOG_TEXTS[state], user)
        if state == Study.State.OPEN:
            _put_back_items(current)
    study.state = state
    if current.design.recruiting.via == "prolific":
        transaction.on_commit(lambda: steering.follow_at_once(study))


def _put_back_items(study: Study) -> None:
    for number in study.items.filter(unshowable=True).values_list("number", flat=True):
        study.items.filter(number=number).update(unshowable=False)
        answer_slots.resize(study, [number])


def _complete_raters(study: Study) -> None:
    """Complete a closed study's raters, except those who left in their first block and have yet to return for a code.

    Each has a transaction of their own, so that other studies' raters do not wait for them all.
    """
    unfinished = Rater.objects.filter(study=study, stage__in=steps.UNFINISHED, origin=Rater.Origin.PERSON)
    for rater in unfinished.exclude(leased_until=None, blocks_done=0):
        actions.current_step(rater)


def amend(study: Study, design: Design, user: User | None = None, patience: float | None = None) -> None:
    """Change the settings that may change after opening. Each change takes effect at once, and is logged.

    A job resizes a large study's slots, and `patience` is how many seconds the caller waits for that.
    """
    is_resized = design.task.raters_per_pair != study.design.task.raters_per_pair
    if not (is_resized and study.is_large()):
        with transaction.atomic():
            if _set_design(study, design, user):
                _resize(study, Steps())
        return

    def start() -> Job:
        _set_design(study, design, user)
        study.start_change(job := queue.enqueue("slots", {"study": study.pk}, urgent=True))
        return job

    waiting.require_success(waiting.run(start, patience))


def resize_slots(lease: Lease) -> None:
    _resize(Study.objects.get(pk=lease.chunk.payload["study"]), Steps(lease))


def _resize(study: Study, writing: Steps) -> None:
    """Give every pair the slots that the design now asks for, and fit the answers and the raters at work to them."""
    writing.begin("Changing the number of raters for each pair", study.pairs)
    for numbers in writing.through(range(study.pairs)):
        with writing.step(len(numbers)):
            current = study.lock()
            answer_slots.resize(current, numbers)
            items = current.items.filter(number__range=(numbers[0], numbers[-1])).values_list("pk", flat=True)
            answer_slots.count_spare_answers(current, items)
    answer_slots.refresh_statistics()
    without_slot = answer_slots.pending_without_slot(study).values("rater")
    for pk in study.raters.filter(pk__in=without_slot).values_list("pk", flat=True):
        with writing.step():
            for rater in study.lock().raters.filter(pk=pk).exclude(leased_until=None):
                # The trial on their screen stays, so that the answer they are about to give is not refused.
                assignment.reclaim_slots(rater, answering=rater.pending.first())


def _set_design(study: Study, design: Design, user: User | None) -> bool:
    """Store an amended design, and return whether the number of raters for each pair has changed."""
    current = study.lock()
    changes = [
        (path, field, before, after)
        for (path, field, before), (_, _, after) in zip(current.design.settings(), design.settings(), strict=True)
        if before != after
    ]
    for path, field, before, after in changes:
        if not extra_of(field, "later"):
            raise DesignError(path, "This was fixed when the study was opened.")
        current.note(f"{field.title}: {_in_words(before)} → {_in_words(after)}.", user)
    if design.wording != current.design.wording:
        raise InputError("The wording was fixed when the study was opened.")
    for name in LISTS:
        if getattr(design, name) != getattr(current.design, name):
            raise DesignError((name,), f"The {name} list was fixed when the study was opened.")
    if design.recruiting.erase_ids_after != current.design.recruiting.erase_ids_after:
        require_time_left(design)
    require_a_way_back(design)
    steering.require_same_terms(current, design)
    if design.recruiting.prolific_study != current.design.recruiting.prolific_study:
        transaction.on_commit(lambda: steering.follow_at_once(study))
    resized = design.task.raters_per_pair != current.design.task.raters_per_pair
    for each in (current, study):
        each.set_design(design)
        each.stop = {}
    current.save(update_fields=["stored_design", "stop"])
    return resized


@transaction.atomic
def set_cap(rater: Rater, blocks: int | None, user: User | None = None) -> None:
    """Set the most blocks that one rater may rate. None restores the design's cap."""
    study = rater.study.lock()
    rater = study.raters.get(pk=rater.pk)
    before, rater.own_cap = rater.cap, blocks
    rater.save(update_fields=["own_cap"])
    if rater.cap != before:
        study.note(f"Most blocks for {rater.pseudonym}: {before} → {rater.cap}.", user)
        if rater.leased_until:
            exclusion.apply_rule(rater, leaving=False)


@transaction.atomic
def set_aside(study: Study, item: Item, cause: str) -> None:
    """Leave out a pair whose files cannot be read, so that no rater is stuck on it.

    The study is paused if several pairs are left out. Opening it again puts them back.
    """
    study = study.lock()
    showable = study.items.filter(unshowable=False)
    if showable.filter(pk=item.pk).update(unshowable=True):
        study.note(f"Pair {item.name} cannot be shown and is left out: {cause}. Pause and open again to put it back.")
        item.places.exclude(trial__state=Trial.State.ANSWERED).delete()
    substitute = study.sampled.filter(unshowable=False).order_by("-number").first()
    if (
        study.items.filter(unshowable=True).count() >= MOST_UNSHOWABLE or not substitute
    ) and study.state == Study.State.OPEN:
        study.note("Paused, since several pairs cannot be shown. Check that the stored files are all there.")
        Study.objects.filter(pk=study.pk).update(state=Study.State.PAUSED)
    waiting = item.trials.filter(state=Trial.State.PENDING)
    for trial in waiting.filter(kind=Kind.PAIR).select_related("rater"):
        assignment.replace(trial.rater, trial, Trial.State.DROPPED)
    if substitute:
        waiting.exclude(kind__in=(Kind.REPEAT, Kind.GOLD)).update(item=substitute)
    waiting.update(state=Trial.State.DROPPED)


def people_lost_with(study: Study) -> int:
    """Return the number of people whose answers would be deleted with the study. If there are any, require an admin."""
    if people := study.raters.filter(origin=Rater.Origin.PERSON).count():
        scope.require(scope.Role.ADMIN, "People have answered in this study, so only an admin may delete it.")
    return people


def require_a_way_back(design: Design) -> None:
    """Raise DesignError if the study recruits through Prolific but has no completion code."""
    recruiting = design.recruiting
    if recruiting.via == "prolific" and not recruiting.completed_code:
        cause = "Raters from Prolific need its completion code to be paid. Enter it, or draft the study on Prolific."
        raise DesignError(("recruiting", "completed_code"), cause)


def require_time_left(design: Design) -> None:
    """Raise DesignError if the day after which ids are erased has passed, so that a slip cannot erase them at once."""
    if design.recruiting.ids_are_due(timezone.localdate()):
        cause = (
            f"Panel ids are to be erased after {design.recruiting.erase_ids_after}, which has passed. Give a later day."
        )
        raise DesignError(("recruiting", "erase_ids_after"), cause)


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value in (None, "") else str(value)
