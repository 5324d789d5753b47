"""Deciding whose answers count. Pay is a separate matter."""

from collections import Counter

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from oracle.core.errors import InputError
from studies.design.blocks import checks_in_block
from studies.design.checks import ExclusionRule, Kind
from studies.models import Place, Rater, Study, Trial
from studies.models.locks import lock_slots
from studies.rating import answer_slots, assignment

VERDICTS = {"count": "counted", "exclude": "excluded", "": "left to the rule again"}


def apply_rule(rater: Rater, *, leaving: bool) -> None:
    """Whoever leaves is judged on the checks that they met. For the others, checks still to come count as passed."""
    design = rater.study.design
    rule, to_come = ExclusionRule.of(design.checks), Counter[Kind]()
    if not leaving:
        to_come.update(
            map(Kind, rater.pending.filter(practice=False).exclude(kind=Kind.PAIR).values_list("kind", flat=True))
        )
        if rule.waits:
            later = max(0, rater.cap - rater.blocks)
            to_come.update({kind: n * later for kind, n in checks_in_block(design, design.task.block_size).items()})
    rater.failed_checks = not rater.is_preview and rule.excludes(rater.conduct.scores, to_come)
    _apply(rater)


def release_lease(rater: Rater) -> None:
    """Their unanswered places return to the pool. If they come back, they are judged afresh."""
    lock_slots(rater.study_id)
    Place.objects.filter(trial__in=rater.pending.values("pk")).update(trial=None)
    rater.leased_until = None
    apply_rule(rater, leaving=True)


def release_expired_leases(study: Study, *, but: Rater | None = None) -> None:
    """Inside a transaction. One whose row is locked has just come back, or is being let go by another request."""
    overdue = study.raters.filter(leased_until__lt=timezone.now()).exclude(pk=but.pk if but else 0)
    silent = list(overdue.select_for_update(skip_locked=True))
    for rater in silent:
        release_lease(rater)
    if silent:
        answer_slots.count_spare_answers(study)


def sweep(study: Study) -> None:
    """For readers, who should not count someone who left half-way without that someone being judged."""
    if study.raters.filter(leased_until__lt=timezone.now()).exists():
        with transaction.atomic():
            release_expired_leases(study.lock())


@transaction.atomic
def overrule(rater: Rater, verdict: str, reason: str, user: User | None) -> None:
    """`verdict` is "count", "exclude", or blank for the rule's own. A pair that has filled meanwhile stays as it is."""
    if verdict not in VERDICTS or not reason.strip():
        raise InputError("Say whether the answers count, and give the reason.")
    study = rater.study.lock()
    rater = study.raters.get(pk=rater.pk)
    rater.overruled, rater.overrule_reason = verdict, reason.strip() if verdict else ""
    _apply(rater)
    if rater.leased_until:
        assignment.reclaim_slots(rater)
    study.note(f"The answers of {rater.pseudonym} are {VERDICTS[verdict]}: {reason.strip()}", user)


def _apply(rater: Rater) -> None:
    before = rater.excluded
    rater.excluded = rater.overruled == "exclude" or (rater.failed_checks and rater.overruled != "count")
    rater.save()
    if rater.excluded != before:
        lock_slots(rater.study_id)
        if rater.excluded:
            Place.objects.filter(trial__in=Trial.objects.filter(rater=rater).values("pk")).update(trial=None)
        answer_slots.count_spare_answers(rater.study)
