"""This module decides whose answers count, and releases raters' leases. Exclusion does not decide pay."""

from collections import Counter
from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.platform.compiled import Compiled
from oracle.platform.transactions import queued_transaction
from studies.design.blocks import checks_in_block
from studies.design.checks import ExclusionRule, Kind
from studies.models import Rater, Study, Trial
from studies.models.locks import lock_slots
from studies.rating import answer_slots, assignment

VERDICTS = {"count": "counted", "exclude": "excluded", "": "left to the rule again"}


def apply_rule(rater: Rater, *, leaving: bool) -> None:
    """Apply the study's exclusion rule to a rater, and save the rater.

    A rater who is leaving is judged on the checks that they answered. For the others, checks to come count as passed.
    """
    design = rater.study.design
    rule, to_come = ExclusionRule.of(design.checks), Counter[Kind]()
    if not leaving:
        to_come.update(Kind(each.kind) for each in rater.coming() if not each.practice and each.kind != Kind.PAIR)
        if rule.waits:
            later = max(0, rater.cap - rater.blocks)
            to_come.update({kind: n * later for kind, n in checks_in_block(design, design.task.block_size).items()})
    rater.failed_checks = not rater.is_preview and rule.excludes(rater.conduct.scores, to_come)
    _apply(rater)


def release_lease(rater: Rater) -> list[int]:
    """Free the rater's unanswered slots, judge them as leaving, and return the ids of those slots' items.

    If they come back, they are judged afresh.
    """
    lock_slots(rater.study_id)
    freed = answer_slots.free_up(rater.pending)
    rater.leased_until = None
    apply_rule(rater, leaving=True)
    return freed


def release_expired_leases(study: Study, *, but: Rater | None = None) -> None:
    """Release the study's expired leases. Call this inside a transaction.

    A rater whose row is locked is skipped: they have just come back, or another request is releasing their lease.
    """
    if not _any_overdue(study.pk, now := timezone.now()):
        return
    overdue = study.raters.filter(leased_until__lt=now).exclude(pk=but.pk if but else 0)
    if freed := [item for rater in overdue.select_for_update(skip_locked=True) for item in release_lease(rater)]:
        answer_slots.count_spare_answers(study, freed)


def settle_absent_raters(study: Study) -> None:
    """Release expired leases in a transaction, so that a rater who left half-way is judged before results are read."""
    if _any_overdue(study.pk, timezone.now()):
        with queued_transaction():
            release_expired_leases(study.lock())


@Compiled
def _any_overdue(study: int, now: datetime) -> QuerySet[Rater, tuple[int]]:
    return Rater.objects.filter(study=study, leased_until__lt=now).values_list("pk")[:1]


@transaction.atomic
def overrule(rater: Rater, verdict: str, reason: str, user: User | None) -> None:
    """Override the exclusion rule for one rater. `verdict` is "count", "exclude", or blank to follow the rule again.

    A rater who counts again gets no slot back on a pair that has filled meanwhile.
    """
    if verdict not in VERDICTS or not reason.strip():
        raise InputError("Say whether the answers count, and give the reason.")
    study = rater.study.lock()
    rater = study.raters.get(pk=rater.pk)
    rater.overruled, rater.overrule_reason = verdict, reason.strip() if verdict else ""
    _apply(rater)
    if rater.leased_until:
        assignment.reclaim_slots(rater)
    has_spare = not rater.excluded and rater.counted < rater.conduct.pairs
    spare = f" ({rater.counted:,} of {rater.conduct.pairs:,} have a free place and count)" if has_spare else ""
    study.note(f"The answers of {rater.pseudonym} are {VERDICTS[verdict]}{spare}: {reason.strip()}", user)


def _apply(rater: Rater) -> None:
    before = rater.excluded
    rater.excluded = rater.overruled == "exclude" or (rater.failed_checks and rater.overruled != "count")
    rater.save()
    if rater.excluded != before:
        lock_slots(rater.study_id)
        own = Trial.objects.filter(rater=rater)
        items = answer_slots.free_up(own) if rater.excluded else own.values_list("item", flat=True)
        answer_slots.count_spare_answers(rater.study, items)
