"""This module lets an admin decide what is paid through Prolific's API. It only writes the ledger; a worker sends."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.reporting.words import counted
from oracle.platform import scope
from studies.models import PayBatch, Payment, ProlificStudy, Study, Submission
from studies.recruiting import grounds, ledger
from studies.recruiting.ledger import Kind, Route, State
from studies.recruiting.prolific import mismatches, syncing
from studies.recruiting.prolific.drafts import require_currency
from studies.recruiting.prolific.publishing import ONLY_ADMINS
from studies.recruiting.prolific.tokens import require_token

MOST_LINES = {Kind.APPROVALS: 1_000, Kind.BONUSES: 200, Kind.REJECTIONS: 1}
SENDABLE = {Kind.APPROVALS: (Submission.AWAITING, Submission.TIMED_OUT), Kind.REJECTIONS: (Submission.AWAITING,)}
RETURN_REASON = "Didn't finish the study"


@dataclass(frozen=True)
class Bill:
    """A Bill is what can be sent now. `waiting` counts the raters who are owed something that cannot."""

    currency: str
    approvals: list[Payment]
    bonuses: list[Payment]
    rejections: list[Payment]
    waiting: int
    fee_share: Decimal  # Prolific's fee and VAT on the places, as a share of the rewards

    @property
    def amount(self) -> Decimal:
        return ledger.total([*self.approvals, *self.bonuses])

    @property
    def with_fees(self) -> Decimal:
        return round(self.amount * (1 + self.fee_share), 2)

    @property
    def is_empty(self) -> bool:
        return not (self.approvals or self.bonuses or self.rejections)

    @property
    def digest(self) -> str:
        """Return a text that changes whenever anyone would get another payment or message."""
        kinds = (self.approvals, self.bonuses, self.rejections)
        lines = [[(each.submission_id, str(each.amount), each.message) for each in kind] for kind in kinds]
        return hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:16]

    def in_words(self) -> str:
        return (
            f"This pays {self.amount:,} {self.currency}, or about {self.with_fees:,} with fees and VAT: "
            f"{counted(len(self.approvals), 'approval{s}')} for {ledger.total(self.approvals):,}, and "
            f"{len(self.bonuses):,} {'bonus' if len(self.bonuses) == 1 else 'bonuses'} for "
            f"{ledger.total(self.bonuses):,}."
            + (f" It also sends {counted(len(self.rejections), 'rejection{s}')}." if self.rejections else "")
        )


def bill_for(twin: ProlificStudy) -> Bill:
    return bill_from(twin, ledger.balances_of(twin.study))


def bill_from(twin: ProlificStudy, balances: list[ledger.Balance]) -> Bill:
    sendable: dict[str, list[Payment]] = {kind: [] for kind in MOST_LINES}
    waiting = set()
    for balance in () if twin.is_erased else balances:
        # While one bonus may or may not have arrived, a second could not be told from it.
        is_in_doubt = any(each.batch.state in (State.SENDING, State.UNKNOWN) for each in balance.bonuses)
        for kind, found in sendable.items():
            if payment := balance.owed(kind):
                fits = balance.status in SENDABLE[Kind(kind)] if kind in SENDABLE else not is_in_doubt
                found.append(payment) if balance.submission and fits else waiting.add(balance.rater.pk)
    rewards = twin.reward * twin.places
    fee_share = twin.cost / rewards - 1 if rewards and twin.cost else Decimal(0)
    approvals, bonuses, rejections = sendable.values()
    return Bill(twin.currency, approvals, bonuses, rejections, len(waiting), fee_share)


def pay(study: Study, amount: Decimal | None, user: User | None = None, *, digest: str = "") -> list[PayBatch]:
    """Queue all that can be sent, if `amount` is what it comes to, and any `digest` is the bill's.

    Called again, it finds nothing left to queue.
    """
    _require_means(study)
    with transaction.atomic():
        twin = published_twin(study.lock())
        bill = bill_for(twin)
        if bill.is_empty:
            return []
        if digest not in ("", bill.digest):
            raise InputError(f"What is owed has changed since you looked, so nothing was sent. {bill.in_words()}")
        if amount != bill.amount:
            raise InputError(f"{bill.in_words()} Confirm that amount to go on.")
        owed = {Kind.APPROVALS: bill.approvals, Kind.BONUSES: bill.bonuses, Kind.REJECTIONS: bill.rejections}
        batches = [
            ledger.record(twin.study, kind, Route.API, part, user)
            for kind, payments in owed.items()
            for part in _in_batches(kind, payments)
        ]
        syncing.queue_sync(twin)
    return batches


def payment_for(submission: Submission, action: str) -> Payment:
    """Return the unsaved payment that an action on a mismatched submission makes. Raise InputError if it has none."""
    twin = published_twin(submission.study)
    found = next((each for each in mismatches.mismatches_of(twin.study) if each.submission == submission), None)
    if not found or action not in found.actions:
        allowed = f" It allows: {', '.join(found.actions)}." if found and found.actions else ""
        raise InputError(f"This submission is settled, or does not allow that.{allowed}")
    kind, payment = mismatches.ACTIONS[action], Payment(rater=found.rater, submission=submission, amount=ledger.NOTHING)
    if kind == Kind.APPROVALS:
        payment.amount = twin.reward
    elif kind == Kind.REJECTIONS:
        evidence = grounds.grounds_for(found.rater)["NO_DATA"] if found.rater else grounds.NO_ANSWERS
        payment.category, payment.message = "NO_DATA", grounds.rejection_message(evidence)
    else:
        payment.message = RETURN_REASON
    return payment


def decide(submission: Submission, action: str, user: User | None = None) -> PayBatch:
    """Queue the approval or the rejection of a mismatched submission, or a request to return it."""
    _require_means(submission.study)
    with transaction.atomic():
        twin, payment = published_twin(submission.study.lock()), payment_for(submission, action)
        batch = ledger.record(twin.study, mismatches.ACTIONS[action], Route.API, [payment], user)
        syncing.queue_sync(twin)
    return batch


def _require_means(study: Study) -> None:
    scope.require(scope.Role.ADMIN, ONLY_ADMINS)
    require_token(study.project_id)


def published_twin(study: Study) -> ProlificStudy:
    twin = ProlificStudy.of(study)
    if not twin or not twin.is_published:
        raise InputError("This study has not been published on Prolific, as far as the last sync showed.")
    if twin.is_erased:
        raise InputError("This study's ids have been erased, so nobody can be paid from here any more.")
    require_currency(study, twin.currency)
    return twin


def _in_batches(kind: PayBatch.Kind, payments: list[Payment]) -> list[list[Payment]]:
    """Split payments by child study and by size. An unusual approval goes alone, so that it cannot spoil the others."""
    groups = defaultdict(list)
    for payment in payments:
        if submission := payment.submission:
            is_unusual = kind == Kind.APPROVALS and submission.status != Submission.AWAITING
            groups[submission.remote_id if is_unusual else submission.remote_study].append(payment)
    size = MOST_LINES[kind]
    return [group[start : start + size] for group in groups.values() for start in range(0, len(group), size)]
