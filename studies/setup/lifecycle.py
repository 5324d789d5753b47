"""A study's life once it is drafted: opening, pausing, closing, and the few changes that stay possible."""

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.platform import scope
from studies.design.checks import Kind
from studies.design.spec import Design, DesignError, extra_of
from studies.models import Item, Rater, Study, Trial
from studies.rating import answer_slots, assignment, exclusion, steps
from studies.stimuli.cache import queue_drawing

MOST_UNSHOWABLE = 5  # so many point to lost storage, not to a damaged file
MOVES = {
    Study.State.OPEN: (Study.State.DRAFT, Study.State.PAUSED, Study.State.CLOSED),
    Study.State.PAUSED: (Study.State.OPEN,),
    Study.State.CLOSED: (Study.State.OPEN, Study.State.PAUSED),
}
DEEDS = {Study.State.OPEN: "Opened.", Study.State.PAUSED: "Paused.", Study.State.CLOSED: "Closed."}


@transaction.atomic
def move(study: Study, state: Study.State, user: User | None = None) -> None:
    if study.simulated:
        raise InputError("A simulated study cannot be opened to people.")
    current = study.lock()
    if current.state != state:
        if current.state not in MOVES.get(state, ()):
            raise InputError(f"A study that is {current.state} cannot be made {state}.")
        if current.state == Study.State.DRAFT:
            require_a_way_back(current.design)
            current.raters.all().delete()  # previews
            queue_drawing(current)
            current.frozen_wording = study.frozen_wording = current.wording
        current.state = state
        current.save()
        current.note(DEEDS[state], user)
        if state == Study.State.OPEN and current.items.filter(unshowable=True).update(unshowable=False):
            answer_slots.resize(current)
    study.state = state
    if state == Study.State.CLOSED:
        # Only someone who walked away from their first block is left unfinished, until they come back for a code.
        unfinished = current.raters.filter(stage__in=(Rater.Stage.INSTRUCTIONS, Rater.Stage.RATING))
        for rater in unfinished.filter(origin=Rater.Origin.PERSON).exclude(leased_until=None, blocks_done=0):
            steps.end(rater, Rater.Ending.COMPLETED)


@transaction.atomic
def amend(study: Study, design: Design, user: User | None = None) -> None:
    """Takes effect at once, and each change is logged."""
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
    require_a_way_back(design)
    resized = design.task.raters_per_pair != current.design.task.raters_per_pair
    for each in (current, study):
        each.set_design(design)
        each.stop = {}
    current.save(update_fields=["stored_design", "stop"])
    if resized:
        answer_slots.resize(current)
        answer_slots.count_spare_answers(current)
        bereft = answer_slots.trials_without_slot(current, Trial.State.PENDING).values("rater")
        for rater in current.raters.filter(pk__in=bereft).exclude(leased_until=None):
            # The trial on their screen stays, so that the answer they are about to give is not refused.
            assignment.reclaim_slots(rater, answering=rater.pending.first())


@transaction.atomic
def set_cap(rater: Rater, blocks: int | None, user: User | None = None) -> None:
    """For one rater. None gives them the design's cap again."""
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
    """Takes out a pair whose files cannot be read, so that no rater is stuck on it. Opening again puts it back."""
    study = study.lock()
    sound = study.items.filter(unshowable=False)
    if sound.filter(pk=item.pk).update(unshowable=True):
        study.note(f"Pair {item.name} cannot be shown and is left out: {cause}. Pause and open again to put it back.")
        item.places.exclude(trial__state=Trial.State.ANSWERED).delete()
    lender = sound.order_by("-number").first()
    if (study.pairs - sound.count() >= MOST_UNSHOWABLE or not lender) and study.state == Study.State.OPEN:
        study.note("Paused, since several pairs cannot be shown. Check that the stored files are all there.")
        Study.objects.filter(pk=study.pk).update(state=Study.State.PAUSED)
    waiting = item.trials.filter(state=Trial.State.PENDING)
    for trial in waiting.filter(kind=Kind.PAIR).select_related("rater"):
        assignment.replace(trial.rater, trial, Trial.State.DROPPED)
    if lender:
        waiting.exclude(kind=Kind.REPEAT).update(item=lender)
    waiting.update(state=Trial.State.DROPPED)


def people_lost_with(study: Study) -> int:
    """Whose answers would go if it were deleted, which then takes an admin."""
    if people := study.raters.filter(origin=Rater.Origin.PERSON).count():
        scope.require(scope.Role.ADMIN, "People have answered in this study, so only an admin may delete it.")
    return people


def require_a_way_back(design: Design) -> None:
    recruiting = design.recruiting
    if recruiting.via == "prolific" and not recruiting.completed_code:
        raise DesignError(("recruiting", "completed_code"), "Raters from Prolific need its completion code to be paid.")


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value in (None, "") else str(value)
