"""This module lets a rater join a study, and withdraw from it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from oracle.platform import results
from oracle.platform.transactions import queued_transaction
from studies.models import Invitation, Rater, Study, Trial
from studies.models.locks import lock_slots, lock_study
from studies.models.study import new_token
from studies.rating import adapting, answer_slots, assignment, exclusion, steps
from studies.rating.steps import Status
from studies.recruiting.arrivals import count_arrival


@dataclass(frozen=True)
class Visitor:
    """A Visitor identifies someone who wants to join, as far as their link, invitation or panel can tell."""

    identity: str = field(default_factory=lambda: f"visit:{new_token()}")
    panel_id: str = ""
    submission_id: str = ""
    invitation: Invitation | None = None
    panel_study: str = ""


class NoRoomError(Exception):
    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


def join(
    study: Study, origin: Rater.Origin = Rater.Origin.PERSON, visitor: Visitor | None = None, address: str = ""
) -> Rater:
    """Create a rater for a visitor who has consented, or return their existing one. Raise NoRoomError if refused.

    The first block is assigned at once, so that nobody completes the practice only to find the study full.
    """
    visitor = visitor or Visitor()
    _make_room(study)
    with queued_transaction():
        lock_study(study.pk, shared=True)
        study = Study.for_raters(study.pk)
        if origin == Rater.Origin.PREVIEW:
            study.require_sampled()
        lock_slots(study.pk)
        if known := study.raters.filter(identity=visitor.identity).first():
            return known
        exclusion.release_expired_leases(study)
        status = None if origin == Rater.Origin.PREVIEW else _refusal(study, origin)
        if not status:
            if address and not visitor.invitation:
                count_arrival(study, address)
            number = study.raters.filter(origin=origin).aggregate(last=Max("number", default=0))["last"] + 1
            is_screened = study.design.screening and origin != Rater.Origin.SIMULATED
            rater = Rater.objects.create(
                study=study,
                origin=origin,
                number=number,
                condition=_condition_for(study, origin, number),
                stage=Rater.Stage.SCREENING if is_screened else Rater.Stage.INSTRUCTIONS,
                identity=visitor.identity,
                panel_id=visitor.panel_id,
                submission_id=visitor.submission_id,
                panel_study=visitor.panel_study,
            )
            if visitor.invitation:
                Invitation.objects.filter(pk=visitor.invitation.pk).update(rater=rater)
            assignment.assign_practice(rater, 1)
            assignment.assign_block(rater)
            return rater
    raise NoRoomError(status)


def refusal(study: Study) -> Status | None:
    """Return why a person cannot join now, or None. It is shown before the consent text, to spare them the reading."""
    _make_room(study)
    return _refusal(Study.objects.get(pk=study.pk), Rater.Origin.PERSON)


@transaction.atomic
def withdraw(rater: Rater) -> steps.Step:
    """Erase all of a rater's answers. Their row stays, so that they cannot join again and pay can be settled."""
    study = rater.study.lock()
    rater = study.raters.get(pk=rater.pk)
    if rater.ending != Rater.Ending.WITHDRAWN:
        trials = Trial.objects.filter(rater=rater)
        freed = answer_slots.free_up(trials)
        trials.delete()
        rater.stored_conduct, rater.overruled, rater.overrule_reason = {}, "", ""
        rater.screening_answers = rater.closing_answers = rater.demographics = None
        steps.end(rater, Rater.Ending.WITHDRAWN)
        if not rater.is_preview:
            answer_slots.count_spare_answers(study, freed)
            study.note(f"{rater.pseudonym} withdrew. Their answers were erased.")
    transaction.on_commit(partial(results.forget, study.folder))  # also when asked again, in case this failed
    return steps.step_of(rater)


def _condition_for(study: Study, origin: str, number: int) -> int:
    """Draw a condition at random from those that still need answers and have had the fewest raters.

    Previews go through the conditions in turn.
    """
    design, free = study.design, study.places.filter(trial=None)
    if origin == Rater.Origin.PREVIEW or not design.conditions:
        return (number - 1) % design.arms
    admitted = study.raters.filter(origin=origin).exclude(ending=Rater.Ending.SCREENED)
    sizes = Counter(admitted.values_list("condition", flat=True))
    wanting = [at for at in range(design.arms) if answer_slots.is_any(answer_slots.in_condition(free, design, at))]
    shuffled = np.random.default_rng([design.sample.seed, number]).permutation(wanting).tolist()
    return int(min(shuffled, key=sizes.__getitem__))


def _make_room(study: Study) -> None:
    exclusion.settle_absent_raters(study)
    adapting.advance(study)


def _refusal(study: Study, origin: str) -> Status | None:
    if blocked := steps.obstacle(study, origin):
        return blocked
    if origin == Rater.Origin.PERSON and study.design.recruiting.ids_are_due(timezone.localdate()):
        return Status.CLOSED
    most = study.design.task.most_raters
    if most and study.raters.filter(origin=origin).count() >= most:
        return Status.FULL
    if answer_slots.is_any(study.places.filter(trial=None)):
        return None
    in_progress = Trial.objects.filter(rater__in=study.raters.exclude(leased_until=None), state=Trial.State.PENDING)
    return Status.WAIT if in_progress.exists() or adapting.wants_more(study) else Status.FULL
