"""Everything that a rater can do. People, previews and simulated raters all go through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.utils import timezone

from oracle.core.errors import InputError
from studies import dealing
from studies.design.checks import Choice, check_result
from studies.design.task_sets import Kind
from studies.models import Answer, Rater, Study, Trial

PSEUDONYM_PREFIXES = {Rater.Origin.PERSON: "R", Rater.Origin.SIMULATED: "SIM", Rater.Origin.PREVIEW: "PREVIEW"}


class Status(StrEnum):
    TRIAL = "trial"
    BREAK = "break"  # between task sets
    DONE = "done"
    WAIT = "wait"  # every place is leased, and some may come back
    FULL = "full"
    PAUSED = "paused"
    CLOSED = "closed"


@dataclass(frozen=True)
class Step:
    """Where a rater stands."""

    status: Status
    trials: list[Trial] = field(default_factory=list)  # the current one, and the next to load ahead
    done: int = 0
    total: int = 0
    after_void: bool = False  # the last trial that they saw was set aside


class NoRoomError(Exception):
    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


def obstacle(study: Study, origin: str = Rater.Origin.PERSON) -> Status | None:
    """Why such a rater may not work on the study now."""
    if origin == Rater.Origin.PREVIEW:
        return None
    if study.simulated != (origin == Rater.Origin.SIMULATED) or study.state == Study.State.CLOSED:
        return Status.CLOSED
    return None if study.state == Study.State.OPEN else Status.PAUSED


def join(study: Study, origin: Rater.Origin = Rater.Origin.PERSON) -> Rater:
    """A new rater with their first task set. Nothing is used up where there is no room."""
    with transaction.atomic():
        study = Study.objects.select_for_update().get(pk=study.pk)
        status = obstacle(study, origin)
        if not status and (origin == Rater.Origin.PREVIEW or dealing.places_for(study, None).exists()):
            number = study.raters.filter(origin=origin).count() + 1
            rater = Rater.objects.create(
                study=study, origin=origin, pseudonym=f"{PSEUDONYM_PREFIXES[origin]}{number:03}"
            )
            dealing.deal_task_set(rater)
            return rater
    raise NoRoomError(status or (Status.WAIT if study.raters.exclude(leased_until=None).exists() else Status.FULL))


def current_step(rater: Rater) -> Step:
    with _turn(rater) as rater:
        _renew_lease(rater)
        return _step(rater)


def answer(rater: Rater, number: int, choice: Choice, reported: dict[str, Any] | None = None) -> Step:
    """Sending an answer again changes nothing. One that was on its way when the study paused is still stored."""
    with _turn(rater) as rater:
        trial = _unless_settled(rater, number)
        if trial and obstacle(rater.study, rater.origin) != Status.CLOSED:
            if rater.study.exposure_ms and not trial.exposed_at:
                raise InputError("This trial has not been shown yet.")
            _renew_lease(rater, answering=trial)
            earlier = Answer.objects.filter(trial__rater=rater, trial__item=trial.item_id, trial__kind=Kind.PAIR)
            before = earlier.values_list("choice", flat=True).first() if trial.kind == Kind.REPEAT else None
            Answer.objects.create(
                trial=trial,
                choice=choice,
                passed=check_result(Kind(trial.kind), choice, Choice(before) if before else None),
                simulated=rater.origin == Rater.Origin.SIMULATED,
                reported=reported or {},
            )
            Trial.objects.filter(pk=trial.pk).update(state=Trial.State.ANSWERED)
        return _step(rater)


def start_exposure(rater: Rater, number: int) -> bool:
    """Whether the timed display may start. It is recorded first, so that a reload gives no second look."""
    with _turn(rater) as rater:
        _renew_lease(rater)
        trial = _unless_settled(rater, number)
        if not trial or obstacle(rater.study, rater.origin):
            return False
        return bool(Trial.objects.filter(pk=trial.pk, exposed_at=None).update(exposed_at=timezone.now()))


def void(rater: Rater, number: int) -> Step:
    """Sets aside a timed trial whose display began and was interrupted."""
    with _turn(rater) as rater:
        _renew_lease(rater)
        trial = _unless_settled(rater, number)
        if trial and trial.exposed_at:
            dealing.replace(trial, Trial.State.VOID)
        return _step(rater)


def end_break(rater: Rater, *, go_on: bool) -> Step:
    with _turn(rater) as rater:
        if _step(rater).status == Status.BREAK and not (go_on and dealing.deal_task_set(rater)):
            _finish(rater)
        return _step(rater)


@contextmanager
def _turn(rater: Rater) -> Iterator[Rater]:
    """Raters of one study take turns: on PostgreSQL by its row's lock, and on SQLite by the transaction itself."""
    with transaction.atomic():
        study = Study.objects.select_for_update().get(pk=rater.study_id)
        yield study.raters.get(pk=rater.pk)


def _unless_settled(rater: Rater, number: int) -> Trial | None:
    """The current trial, if that is the one named. An earlier number is a request that came twice."""
    trial = rater.trials.filter(state=Trial.State.PENDING).order_by("number").first()
    if trial and number > trial.number:
        raise InputError("Trials are answered in order.")
    return trial if trial and trial.number == number else None


def _renew_lease(rater: Rater, *, answering: Trial | None = None) -> None:
    if rater.is_preview or rater.excluded or obstacle(rater.study, rater.origin):
        return
    if rater.leased_until is None:
        if not rater.trials.filter(state=Trial.State.PENDING).exists():
            return
        dealing.take_back_places(rater, answering=answering)
    rater.leased_until = dealing.lease_end()
    rater.save(update_fields=["leased_until"])


def _step(rater: Rater) -> Step:
    if rater.finished_at:
        return Step(Status.DONE)
    in_set = rater.trials.filter(task_set=rater.task_sets)
    coming = list(in_set.filter(state=Trial.State.PENDING).order_by("number")[:2])
    blocked = obstacle(rater.study, rater.origin)
    if coming and not rater.excluded:
        if blocked:
            return Step(blocked)
        states = list(in_set.exclude(state=Trial.State.DROPPED).order_by("number").values_list("state", flat=True))
        done, left = states.count(Trial.State.ANSWERED), states.count(Trial.State.PENDING)
        return Step(Status.TRIAL, coming, done, done + left, after_void=states[:-left][-1:] == [Trial.State.VOID])
    dealing.let_go(rater)
    may_go_on = not (blocked or rater.excluded) and rater.task_sets < rater.study.sets_per_rater
    if may_go_on and dealing.places_for(rater.study, rater).exists():
        return Step(Status.BREAK)
    _finish(rater)
    return Step(Status.DONE)


def _finish(rater: Rater) -> None:
    rater.finished_at = timezone.now()
    rater.save(update_fields=["finished_at"])
