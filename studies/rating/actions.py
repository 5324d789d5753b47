"""This module has the actions that a rater takes after joining a study.

People, previews and simulated raters all use them. Every action is safe to repeat.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.platform.compiled import Compiled
from oracle.platform.transactions import queued_transaction
from studies.design.around import read_answers
from studies.design.checks import ANSWERED_NO, CheckScore, Kind
from studies.models import Rater, Study, Trial
from studies.models.locks import lock_study
from studies.rating import adapting, assignment, exclusion, steps
from studies.rating.steps import Feedback, Status, Step, obstacle, step_of

PRACTICE_TRIES = 2
MOST_VOIDS_IN_A_ROW = 10
# These are the fields that an answer changes.
TRIAL_FIELDS = ("response", "choice", "state", "reported", "answered_at", "passed")
RATER_FIELDS = ("stored_conduct", "leased_until", "seen_at")


def current_step(rater: Rater) -> Step:
    adapting.advance(rater.study)
    with _locked(rater) as rater:
        _renew_lease(rater)
        return step_of(rater)


def answer_screening_questions(rater: Rater, sent: Sequence[str]) -> Step:
    """Store the answers, and let the rater in or turn them away. There is no second try."""
    with _locked(rater) as rater:
        if rater.stage == Rater.Stage.SCREENING:
            asked = rater.study.design.screening
            rater.screening_answers, rater.stage = read_answers(asked, sent, "screening"), Rater.Stage.INSTRUCTIONS
            rater.save(update_fields=["screening_answers", "stage"])
            if not all(each.admits(given) for each, given in zip(asked, rater.screening_answers, strict=True)):
                steps.end(rater, Rater.Ending.SCREENED)
        _renew_lease(rater)
        return step_of(rater)


def begin(rater: Rater) -> Step:
    """Move a rater who has read the instructions on to rating."""
    with _locked(rater) as rater:
        if rater.stage == Rater.Stage.INSTRUCTIONS:
            rater.stage = Rater.Stage.RATING
            rater.store("stage")
        _renew_lease(rater)
        return step_of(rater)


def answer(rater: Rater, number: int, response: str, reported: dict[str, Any] | None = None) -> Step:
    """Store an answer and return the next step. An answer that was in flight when the study paused is still stored."""
    if step := _answer_in_passing(rater, number, response, reported or {}):
        return step
    with _locked(rater) as rater:
        step = _answer_any_trial(rater, number, response, reported or {})
    if step.status != Status.TRIAL and rater.study.design.adaptive.enabled:
        return replace(current_step(rater), feedback=step.feedback, unsaved=step.unsaved)
    return step


def start_exposure(rater: Rater, number: int, attempt: str = "") -> bool:
    """Return whether the timed display may start. The start is recorded first, so a reload gives no second look.

    A page names its `attempt` at random, so that it can ask again when the reply is lost.
    """
    with _locked(rater) as rater:
        _renew_lease(rater)
        trial = rater.trial_numbered(number)
        if not trial or not _is_current(rater, trial) or obstacle(rater.study, rater.origin):
            return False
        if trial.exposed_at or not rater.design.task.exposure_ms:
            return bool(attempt) and trial.reported.get("attempt") == attempt
        trial.exposed_at, trial.reported = timezone.now(), {"attempt": attempt}
        trial.save(update_fields=["exposed_at", "reported"])
        return True


def void(rater: Rater, number: int) -> Step:
    """Set aside a timed trial whose display was interrupted. Too many in a row end the rater's participation."""
    with _locked(rater) as rater:
        _renew_lease(rater)
        trial = rater.trial_numbered(number)
        if trial and trial.exposed_at and _is_current(rater, trial):
            assignment.replace(rater, trial, Trial.State.VOID)
            latest = rater.trials.exclude(exposed_at=None).order_by("-exposed_at").values_list("state", flat=True)
            if list(latest[:MOST_VOIDS_IN_A_ROW]).count(Trial.State.VOID) == MOST_VOIDS_IN_A_ROW:
                steps.end(rater, Rater.Ending.DEVICE)
        return step_of(rater)


def end_break(rater: Rater, *, go_on: bool) -> Step:
    adapting.advance(rater.study)
    with _locked(rater) as rater:
        step = step_of(rater)
        if go_on and (step.status == Status.BREAK or step.more):
            if rater.stage == Rater.Stage.ENDED:
                rater.stage, rater.ending = Rater.Stage.RATING, ""
            assignment.assign_block(rater)
        elif not go_on and step.status in (Status.BREAK, Status.WAIT):
            steps.stop_rating(rater)
        return step_of(rater)


def answer_closing_questions(rater: Rater, answers: Sequence[str]) -> Step:
    with _locked(rater) as rater:
        if rater.stage == Rater.Stage.CLOSING:
            rater.closing_answers = read_answers(rater.study.design.closing_survey, answers, "closing")
            steps.end(rater, Rater.Ending.COMPLETED)
        return step_of(rater)


def give_up_on_device(rater: Rater) -> Step:
    with _locked(rater) as rater:
        if rater.stage in steps.UNFINISHED:
            steps.end(rater, Rater.Ending.DEVICE)
        return step_of(rater)


@contextmanager
def _locked(rater: Rater) -> Iterator[Rater]:
    """Open a transaction with the study's lock shared and the rater's row locked, and yield a fresh copy of the row."""
    with queued_transaction():
        lock_study(rater.study_id, shared=True)
        yield rater.lock()


def _answer_in_passing(rater: Rater, number: int, response: str, reported: dict[str, Any]) -> Step | None:
    """Store the usual answer, which is in the middle of a block, with two writes under the lock and no read.

    `rater` was read without a lock. Whatever would change the outcome also changes their lease, or the state of the
    trial or the study, so the first write is conditional on those. Otherwise store nothing, and return None.
    """
    if not _is_active(rater):
        return None
    coming = rater.coming(3)
    if not coming[1:] or coming[0].number != number or coming[0].practice:
        return None
    trial, lease, rater = coming.pop(0), rater.leased_until, copy(rater)
    _grade(rater, trial, response, reported)
    rater.leased_until = assignment.lease_end()
    with queued_transaction():
        lock_study(rater.study_id, shared=True)
        if not _unchanged_rater.update(rater.pk, lease, trial.pk, **_values(rater, RATER_FIELDS)):
            return None
        _pending_trial.update(trial.pk, **_values(trial, TRIAL_FIELDS))
    return steps.trial_step(rater, coming)


@Compiled
def _unchanged_rater(pk: int, lease: datetime, trial: int) -> QuerySet[Rater]:
    is_pending = Exists(_pending_trial.define(trial))
    is_open = Exists(Study._base_manager.filter(pk=OuterRef("study"), state=Study.State.OPEN))
    return Rater.objects.filter(is_pending, is_open, pk=pk, leased_until=lease, stage=Rater.Stage.RATING)


@Compiled
def _pending_trial(pk: int) -> QuerySet[Trial]:
    return Trial.objects.filter(pk=pk, state=Trial.State.PENDING)


def _values(row: Rater | Trial, fields: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in fields}


def _answer_any_trial(rater: Rater, number: int, response: str, reported: dict[str, Any]) -> Step:
    """Handle an answer that may be for practice, end a block, arrive late or arrive twice."""
    trial = rater.trial_numbered(number)
    if trial and _is_current(rater, trial) and obstacle(rater.study, rater.origin) != Status.CLOSED:
        _record(rater, trial, response, reported)
    step = step_of(rater)
    if trial and trial.practice:
        return replace(step, feedback=_feedback(rater, trial) if trial.state == Trial.State.ANSWERED else None)
    return replace(step, unsaved=trial is not None and trial.state != Trial.State.ANSWERED)


def _feedback(rater: Rater, trial: Trial) -> Feedback:
    design, why, note = rater.study.design, "no" if trial.kind in ANSWERED_NO else "yes", ""
    if trial.kind == Kind.GOLD:
        why, note = "", design.own_texts.get(design.gold[trial.item.number - rater.study.pairs].why, "")
    return Feedback(bool(trial.passed), trial.expected, _practice_outcome(rater, trial), why, note)


def _is_active(rater: Rater) -> bool:
    return rater.stage == Rater.Stage.RATING and bool(rater.leased_until) and not obstacle(rater.study, rater.origin)


def _is_current(rater: Rater, trial: Trial) -> bool:
    """Tell whether `trial` is the one that the rater must answer next. Raise InputError if it is out of order.

    A trial that is no longer pending is not an error, since a request may arrive twice or late.
    """
    if trial.state != Trial.State.PENDING:
        return False
    if rater.stage != Rater.Stage.RATING or rater.coming(1) != [trial]:
        raise InputError("Trials are answered in order.")
    return True


def _record(rater: Rater, trial: Trial, response: str, reported: dict[str, Any]) -> None:
    _renew_lease(rater, answering=trial, save=False)
    _grade(rater, trial, response, reported)
    _pending_trial.update(trial.pk, **_values(trial, TRIAL_FIELDS))
    rater.store(*RATER_FIELDS)
    if trial.practice and (outcome := _practice_outcome(rater, trial)) in ("again", "failed"):
        if outcome == "again":
            assignment.assign_practice(rater, trial.block + 1)
        else:
            steps.end(rater, Rater.Ending.PRACTICE)


def _grade(rater: Rater, trial: Trial, response: str, reported: dict[str, Any]) -> None:
    """Put an answer into the trial and into the rater's conduct, and save neither."""
    design = rater.design
    question, is_timed = design.question, design.task.exposure_ms > 0 and trial.has_pictures
    if not question.accepts(response):
        raise InputError(f"{response:.40} is no answer to this question.")
    if is_timed and not trial.exposed_at:
        raise InputError("This trial has not been shown yet.")
    choice = question.choice_of(response, swapped=trial.swapped)
    trial.response, trial.choice = response, choice if question.categories else ""
    trial.state, trial.reported, trial.answered_at = Trial.State.ANSWERED, reported, timezone.now()
    if trial.expected:
        trial.passed = question.passes(Kind(trial.kind), trial.expected, response)
    elif trial.kind == Kind.REPEAT:
        first = rater.trials.filter(item=trial.item_id, kind=Kind.PAIR, state=Trial.State.ANSWERED).first()
        trial.passed = question.repeats(first.choice or first.response, choice) if first else None
    if not trial.practice:
        # A rater decides during a timed display, so a quick answer after one is no sign of carelessness.
        fast = not is_timed and reported.get("response_ms", design.checks.fast_ms) < design.checks.fast_ms
        rater.stored_conduct = rater.conduct.after(Kind(trial.kind), response, passed=trial.passed, fast=fast).as_json()
    rater.seen_at = trial.answered_at  # also while the study is paused, since its revision goes by this


def _practice_outcome(rater: Rater, trial: Trial) -> str:
    """Return "passed", "again" or "failed" if `trial` is the last of its practice attempt, and otherwise a blank."""
    attempt = rater.trials.filter(
        practice=True, block=trial.block, state__in=(Trial.State.PENDING, Trial.State.ANSWERED)
    )
    if attempt.filter(number__gt=trial.number).exists():
        return ""
    score = CheckScore(attempt.filter(passed=True).count(), attempt.count())
    if not score.is_under(rater.study.design.task.practice_mark):
        return "passed"
    return "again" if trial.block < PRACTICE_TRIES else "failed"


def _renew_lease(rater: Rater, *, answering: Trial | None = None, save: bool = True) -> None:
    """Extend the rater's lease. If it had been released, first apply the exclusion rule and reclaim their slots.

    Only a rater with pending trials is renewed, so that a tab left open at a break holds no lease.
    """
    if rater.is_preview or obstacle(rater.study, rater.origin) or not (answering or rater.coming(1)):
        return
    if rater.leased_until is None:
        exclusion.apply_rule(rater, leaving=False)
        assignment.reclaim_slots(rater, answering=answering)
    rater.leased_until, rater.seen_at = assignment.lease_end(), timezone.now()
    if save:
        rater.store("leased_until", "seen_at")
