"""This module works out a rater's next step, and ends their participation when there is none.

A caller that may change the rater holds the study's lock: either exclusively, or shared and with the rater's row locked
too. `step_of` may change them, while `obstacle` and `trial_step` only read.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone

from oracle.platform.compiled import Compiled
from studies.design.checks import Kind
from studies.models import Rater, Study, Trial
from studies.models.locks import lock_slots
from studies.rating import assignment, exclusion
from studies.rating.adapting import wants_more
from studies.rating.answer_slots import count_spare_answers, free_slots, is_any

UNFINISHED = (Rater.Stage.SCREENING, Rater.Stage.INSTRUCTIONS, Rater.Stage.RATING)


class Status(StrEnum):
    SCREENING = "screening"
    INSTRUCTIONS = "instructions"
    TRIAL = "trial"
    BREAK = "break"
    WAIT = "wait"  # no block can be assigned now, but one may be later
    CLOSING = "closing"
    DONE = "done"
    FULL = "full"
    PAUSED = "paused"
    CLOSED = "closed"


@dataclass(frozen=True)
class Feedback:
    right: bool
    expected: str
    outcome: str  # after the last trial of a practice attempt: "passed", "again" or "failed"
    why: str  # names the explanation: "yes" or "no" for a constructed trial, and blank for a gold item
    note: str  # a gold item's own explanation


@dataclass(frozen=True)
class Step:
    """A Step tells the rating page what to show next."""

    status: Status
    trials: list[Trial] = field(default_factory=list)  # the current one, and the next to load ahead
    done: int = 0
    total: int = 0
    after_void: bool = False  # the last trial that they saw was set aside
    feedback: Feedback | None = None  # on the practice trial that was just answered
    ending: str = ""
    more: bool = False  # they have completed, and there is another block for them
    unsaved: bool = False  # the answer that was just sent came too late to be stored


def obstacle(study: Study, origin: str = Rater.Origin.PERSON) -> Status | None:
    """Return the status that keeps a rater of this origin from working on the study now, or None."""
    if origin == Rater.Origin.PREVIEW:
        return None
    if study.simulated != (origin == Rater.Origin.SIMULATED) or study.state == Study.State.CLOSED:
        return Status.CLOSED
    return None if study.state == Study.State.OPEN else Status.PAUSED


def step_of(rater: Rater) -> Step:
    blocked = obstacle(rater.study, rater.origin)
    if rater.stage == Rater.Stage.ENDED:
        return Step(Status.DONE, ending=rater.ending, more=not blocked and has_more(rater))
    if blocked == Status.CLOSED:
        end(rater, Rater.Ending.COMPLETED)
        return step_of(rater)
    if rater.stage == Rater.Stage.CLOSING:
        return Step(Status.CLOSING)
    if coming := rater.coming(2):
        if blocked or rater.stage != Rater.Stage.RATING:
            return Step(blocked or Status(rater.stage))
        return trial_step(rater, coming)
    return _between_blocks(rater, paused=bool(blocked))


def has_more(rater: Rater) -> bool:
    """Tell whether a finished rater may take another block. A panel's raters may not, as it takes one submission."""
    may_return = (
        rater.ending == Rater.Ending.COMPLETED and not rater.study.design.recruiting.is_panel and not rater.excluded
    )
    return may_return and rater.blocks < rater.cap and bool(free_slots(rater, 1))


def stop_rating(rater: Rater) -> None:
    is_asked = rater.study.design.closing_survey and rater.origin != Rater.Origin.SIMULATED
    if is_asked and rater.closing_answers is None and rater.conduct.answers:
        rater.stage = Rater.Stage.CLOSING
        rater.completed_at = rater.completed_at or timezone.now()
        exclusion.release_lease(rater)
    else:
        end(rater, Rater.Ending.COMPLETED)


def end(rater: Rater, ending: Rater.Ending) -> None:
    if ending == Rater.Ending.COMPLETED and not rater.conduct.answers:
        ending = Rater.Ending.NO_ROOM
    if (rater.completed_at or rater.blocks_done) and ending != Rater.Ending.WITHDRAWN:
        ending = Rater.Ending.COMPLETED
    if ending == Rater.Ending.COMPLETED:
        rater.completed_at = rater.completed_at or timezone.now()
    rater.stage, rater.ending = Rater.Stage.ENDED, ending
    if (freed := exclusion.release_lease(rater)) and rater.study.state != Study.State.CLOSED:
        count_spare_answers(rater.study, freed)
    rater.pending.update(state=Trial.State.DROPPED)


def trial_step(rater: Rater, coming: list[Trial]) -> Step:
    """Return the step that shows the `coming` trials. This needs no lock, even if the rater has since moved on."""
    first = coming[0]
    states, after_void = first.states_in_block(), False
    if states.get(Trial.State.VOID):
        shown = rater.trials.filter(
            block=first.block, practice=first.practice, state__in=(Trial.State.ANSWERED, Trial.State.VOID)
        )
        after_void = shown.order_by("number").values_list("state", flat=True).last() == Trial.State.VOID
    done = states.get(Trial.State.ANSWERED, 0)
    return Step(Status.TRIAL, coming, done, done + states.get(Trial.State.PENDING, 0), after_void)


def _between_blocks(rater: Rater, *, paused: bool) -> Step:
    is_back, is_fresh = rater.leased_until is None and not rater.is_preview, rater.blocks_done < rater.blocks
    if is_fresh:
        if _any_answered_pair(rater.pk, rater.blocks):
            rater.blocks_done = rater.blocks
        else:
            rater.blocks -= 1  # other raters took all of this block's pairs, so it does not count towards the cap
    if is_back:
        rater.leased_until = assignment.lease_end()  # so that they are judged if they leave again
    if is_back or is_fresh:
        exclusion.apply_rule(rater, leaving=False)
    if not rater.excluded and rater.blocks < rater.cap:
        exclusion.release_expired_leases(rater.study, but=rater)
        if not paused and _has_free_slots(rater):
            return Step(Status.BREAK)
        if paused or assignment.may_come_free(rater) or _round_is_coming(rater):
            return Step(Status.WAIT)
    stop_rating(rater)
    return step_of(rater)


@Compiled
def _any_answered_pair(rater: int, block: int) -> QuerySet[Trial, tuple[int]]:
    answered = Trial.objects.filter(rater=rater, block=block, kind=Kind.PAIR, state=Trial.State.ANSWERED)
    return answered.values_list("pk")[:1]


def _has_free_slots(rater: Rater) -> bool:
    """Check whether work is left for this rater.

    A yes needs no lock, because assigning checks again. A no may end their participation, so it is checked with one.
    """
    if free_slots(rater, 1):
        return True
    lock_slots(rater.study_id)
    return bool(free_slots(rater, 1))


def _round_is_coming(rater: Rater) -> bool:
    """Tell whether the rater should wait for an adaptive study's next round.

    They should not while there are free slots that only other raters can fill, as the wait could then be endless.
    """
    return not rater.is_preview and wants_more(rater.study) and not is_any(rater.study.places.filter(trial=None))
