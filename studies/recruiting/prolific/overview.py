"""This module sums up a study's state on Prolific, as of the last sync, for its page, the API and the commands."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

from django.conf import settings
from django.db.models import F, Q

from oracle.core.json_form import JsonResult
from oracle.core.reporting.words import counted
from oracle.platform import scope
from studies.models import ProlificStudy, Study
from studies.recruiting import ledger
from studies.recruiting.pay import pay_warnings
from studies.recruiting.prolific.mismatches import Mismatch, mismatches_among
from studies.recruiting.prolific.payments import bill_from
from studies.recruiting.prolific.places import is_halted_by_hand
from studies.recruiting.prolific.tokens import connection_of


@dataclass(frozen=True)
class ShownMismatch:
    """`submission` is its number on this site. `participant` is given only to admins, and only where no rater is."""

    kind: str
    title: str
    advice: str
    rater: int | None
    pseudonym: str
    submission: int | None
    status: str
    is_asked_to_return: bool
    participant: str
    actions: list[str]


@dataclass(frozen=True)
class Overview(JsonResult):
    """Amounts are in `currency`. `cost` is that of all the places, with fees and VAT; `payable` is without them."""

    has_token: bool
    prolific_study: str | None = None
    status: str | None = None
    currency: str | None = None
    places: int = 0
    places_lacking: int = 0
    minutes: int = 0
    reward: float | None = None
    cost: float | None = None
    spent: float | None = None
    balance: float | None = None
    budget: float | None = None
    payable: float = 0
    payable_digest: str = ""
    synced_at: str | None = None
    problem: str = ""
    warnings: list[str] = field(default_factory=list)
    submissions: dict[str, int] = field(default_factory=dict)
    mismatches: list[ShownMismatch] = field(default_factory=list)


def overview_of(study: Study) -> Overview:
    has_token, twin = bool(connection_of(study.project_id).source), ProlificStudy.of(study)
    if not twin:
        stored = ProlificStudy.objects.filter(study=study).first()
        return Overview(has_token, problem=stored.problem if stored else "")
    balances = ledger.balances_of(study)
    bill = bill_from(twin, balances)
    return Overview(
        has_token=has_token,
        prolific_study=twin.remote_id,
        status=twin.status,
        currency=twin.currency,
        places=twin.places,
        places_lacking=twin.places_lacking,
        minutes=twin.minutes,
        reward=float(twin.reward),
        cost=float(twin.cost),
        spent=_number(twin.spent),
        balance=_number(twin.balance),
        budget=_number(twin.budget),
        payable=float(bill.amount),
        payable_digest=bill.digest,
        synced_at=twin.listed_at.isoformat(timespec="seconds") if twin.listed_at else None,
        problem=twin.problem,
        warnings=[*_warnings(twin), *pay_warnings(study)],
        submissions=dict(sorted(Counter(study.submissions.values_list("status", flat=True)).items())),
        mismatches=[_shown(each) for each in (() if twin.is_erased else mismatches_among(study, balances))],
    )


def _warnings(twin: ProlificStudy) -> list[str]:
    study, found = twin.study, []
    if twin.places_lacking and study.state == Study.State.OPEN:
        needed = twin.cost / twin.places * (twin.places + twin.places_lacking) if twin.places else 0
        found.append(
            f"The study needs {counted(twin.places_lacking, 'more place{s}')}, which takes a budget of about "
            f"{needed:,.2f} {twin.currency}."
        )
    if study.state == Study.State.OPEN and twin.listed_at and is_halted_by_hand(twin):
        found.append("The study was paused or stopped on Prolific itself, so it has to be started again there.")
    if unknown := study.batches.filter(state=ledger.State.UNKNOWN).count():
        found.append(
            f"The ledger has {counted(unknown, 'payment{s}')} with an unknown outcome, for an admin to settle."
        )
    waited = F("sent_at") + timedelta(seconds=settings.PROLIFIC_SETTLE_SECONDS)
    unseen = study.batches.filter(kind=ledger.Kind.BONUSES, payments__is_seen=False, checked_at__gt=waited).distinct()
    unseen = unseen.filter(Q(state=ledger.State.CONFIRMED) | Q(state=ledger.State.SENT, route=ledger.Route.API))
    found += [f"Prolific still does not show all the bonuses of batch {each.number}." for each in unseen]
    if study.state == Study.State.DRAFT and twin.is_published:
        found.append("It was published on Prolific itself, and is paused there until you open the study here.")
    return found


def _shown(mismatch: Mismatch) -> ShownMismatch:
    rater, submission = mismatch.rater, mismatch.submission
    return ShownMismatch(
        kind=mismatch.kind,
        title=mismatch.title,
        advice=mismatch.advice,
        rater=rater.number if rater else None,
        pseudonym=rater.pseudonym if rater else "",
        submission=submission.pk if submission else None,
        status=submission.status if submission else "",
        is_asked_to_return=bool(submission and submission.is_asked_to_return),
        participant=submission.participant
        if submission and not rater and scope.current().may(scope.Role.ADMIN)
        else "",
        actions=mismatch.actions,
    )


def _number(amount: Decimal | None) -> float | None:
    return None if amount is None else float(amount)
