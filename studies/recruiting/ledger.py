"""This module keeps the ledger: what each rater is owed, what has been sent, and what is confirmed.

A payment counts as sent from the moment that it is written down. A bonus is owed again only after a refusal by
Prolific, or on an admin's word. An approval or a rejection also lapses if Prolific never shows it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from datetime import timedelta
from decimal import Decimal

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.core.json_form import JsonResult
from oracle.core.reporting.words import counted
from oracle.platform import scope
from studies.design.prolific_rules import CENT
from studies.models import PayBatch, Payment, ProlificStudy, Rater, Study, Submission
from studies.recruiting.grounds import rejection_of

Kind, Route, State = PayBatch.Kind, PayBatch.Route, PayBatch.State
OWED, SENT, CONFIRMED = "owed", "sent", "confirmed"
NOTHING = Decimal("0.00")
# A participant may have several submissions. The one that decides their pay comes first in this order.
BY_WEIGHT = (*Submission.PAID, Submission.AWAITING, *Submission.AT_WORK, Submission.REJECTED, Submission.TIMED_OUT)


def is_approved(rater: Rater) -> bool:
    """Return whether a rater is to be paid. A rater who withdraws their answers after completing is still paid."""
    return rater.completed_at is not None and not rater.pay_refusal


def bonus_of(rater: Rater) -> Decimal:
    """Return a rater's total bonus, rounded to cents, or 0 if their pay is refused.

    Blocks after the first earn their bonus only once the rater completes. A bonus that a researcher set is paid even
    for unfinished work.
    """
    extra_blocks = max(0, rater.blocks_done - 1) if rater.completed_at else 0
    for_blocks = Decimal(str(rater.study.design.pay.block_bonus)) * extra_blocks
    return Decimal(0) if rater.pay_refusal else (rater.bonus + for_blocks).quantize(CENT, "ROUND_HALF_UP")


@dataclass
class Balance:
    """A Balance is one rater's account. `approval` and `rejection` are OWED, SENT, CONFIRMED or blank."""

    rater: Rater
    twin: ProlificStudy | None
    submissions: list[Submission] = field(default_factory=list)
    payments: list[Payment] = field(default_factory=list)  # without the void ones

    @property
    def submission(self) -> Submission | None:
        def weight(each: Submission) -> int:
            return BY_WEIGHT.index(each.status) if each.status in BY_WEIGHT else len(BY_WEIGHT)

        return min(self.submissions, key=weight, default=None)

    @property
    def status(self) -> str:
        return self.submission.status if self.submission else ""

    @property
    def is_stranger(self) -> bool:
        """Tell whether the rater has no submission, though all were read after they joined."""
        listed_at = self.twin.listed_at if self.twin else None
        return bool(listed_at and not self.submissions and self.rater.joined_at < listed_at)

    @property
    def approval(self) -> str:
        is_payable = self.status not in (Submission.RETURNED, Submission.REJECTED) and not self.is_stranger
        return self._progress(Kind.APPROVALS, Submission.PAID, is_due=is_approved(self.rater) and is_payable)

    @property
    def rejection(self) -> str:
        is_refused = bool(self.rater.pay_refusal) and self.rater.study.design.recruiting.via == "prolific"
        is_open = self.status in ("", Submission.AWAITING, *Submission.AT_WORK) and not self.is_stranger
        return self._progress(Kind.REJECTIONS, (Submission.REJECTED,), is_due=is_refused and is_open)

    @property
    def bonuses(self) -> list[Payment]:
        return [each for each in self.payments if each.batch.kind == Kind.BONUSES]

    @property
    def bonus_sent(self) -> Decimal:
        return total(each for each in self.bonuses if not each.is_confirmed)

    @property
    def bonus_confirmed(self) -> Decimal:
        return total(each for each in self.bonuses if each.is_confirmed)

    @property
    def bonus_owed(self) -> Decimal:
        """Return the unpaid bonus. A returned submission keeps only the extra one, and a rejected one has none."""
        due = bonus_of(self.rater)
        if self.is_stranger or self.status == Submission.REJECTED:
            due = NOTHING
        elif self.status == Submission.RETURNED:
            due = min(due, self.rater.bonus)
        return max(NOTHING, due - total(self.bonuses))

    def owed(self, kind: str) -> Payment | None:
        """Return the unsaved payment of this kind that the rater is owed, if any."""
        payment = Payment(rater=self.rater, submission=self.submission, amount=NOTHING)
        if kind == Kind.BONUSES and self.bonus_owed:
            payment.amount = self.bonus_owed
        elif kind == Kind.APPROVALS and self.approval == OWED:
            payment.amount = self.twin.reward if self.twin else NOTHING
        elif kind == Kind.REJECTIONS and self.rejection == OWED:
            payment.category, payment.message = rejection_of(self.rater)
        else:
            return None
        return payment

    def _progress(self, kind: str, done: Sequence[str], *, is_due: bool) -> str:
        own = [each for each in self.payments if each.batch.kind == kind]
        if self.status in done or any(each.is_confirmed for each in own):
            return CONFIRMED
        return SENT if own else OWED if is_due else ""


@dataclass(frozen=True)
class Tallied:
    owed: int
    sent: int
    confirmed: int


@dataclass(frozen=True)
class Summed:
    owed: float
    sent: float
    confirmed: float


@dataclass(frozen=True)
class Totals(JsonResult):
    """Approvals and rejections are counted in raters. Bonuses are sums in `currency`, without the panel's fee."""

    currency: str
    approvals: Tallied
    bonuses: Summed
    rejections: Tallied

    @property
    def is_owing(self) -> bool:
        return any((self.approvals.owed, self.bonuses.owed, self.rejections.owed))

    def rows(self) -> dict[str, list[str]]:
        """Return what is owed, sent and confirmed as text. Rejections are left out if there are none."""
        counts = {"Approvals": self.approvals, "Rejections": self.rejections}
        found = {title: [f"{each:,}" for each in astuple(row)] for title, row in counts.items()}
        found[f"Bonuses, {self.currency}"] = [f"{each:,.2f}" for each in astuple(self.bonuses)]
        return {title: row for title, row in found.items() if title != "Rejections" or any(astuple(self.rejections))}

    def in_words(self) -> dict[str, str]:
        return {title: "{} owed, {} sent, {} confirmed".format(*row) for title, row in self.rows().items()}


def total(payments: Iterable[Payment]) -> Decimal:
    return sum((each.amount for each in payments), NOTHING)


def people_in(study: Study) -> QuerySet[Rater]:
    return study.raters.filter(origin=Rater.Origin.PERSON).order_by("number")


def balances_of(study: Study, raters: QuerySet[Rater] | None = None) -> list[Balance]:
    twin, raters = ProlificStudy.of(study), people_in(study) if raters is None else raters
    submissions, payments = defaultdict(list), defaultdict(list)
    for submission in study.submissions.filter(rater__in=raters.values("pk")):
        submissions[submission.rater_id].append(submission)
    for payment in Payment.objects.filter(rater__in=raters.values("pk")).select_related("batch"):
        if not payment.is_void:
            payments[payment.rater_id].append(payment)
    return [Balance(rater, twin, submissions[rater.pk], payments[rater.pk]) for rater in raters]


def balance_of(rater: Rater) -> Balance:
    return balances_of(rater.study, rater.study.raters.filter(pk=rater.pk))[0]


def totals_of(study: Study) -> Totals:
    balances, steps = balances_of(study), (OWED, SENT, CONFIRMED)
    return Totals(
        study.design.pay.currency,
        Tallied(*(sum(each.approval == step for each in balances) for step in steps)),
        Summed(*(float(sum(getattr(each, f"bonus_{step}") for each in balances)) for step in steps)),
        Tallied(*(sum(each.rejection == step for each in balances) for step in steps)),
    )


def record(study: Study, kind: str, route: str, payments: Sequence[Payment], user: User | None = None) -> PayBatch:
    """Write a batch into the ledger. The caller has held the study's lock since it worked the payments out."""
    state = {Route.API: State.READY, Route.LIST: State.SENT, Route.FOUND: State.CONFIRMED}[Route(route)]
    batch = study.batches.create(
        number=study.batches.aggregate(last=Max("number", default=0))["last"] + 1,
        kind=kind,
        route=route,
        state=state,
        currency=study.design.pay.currency,
        by=user.username if user else "",
        sent_at=timezone.now() if route == Route.LIST else None,
    )
    for payment in payments:
        payment.batch, payment.is_seen = batch, route == Route.FOUND
    Payment.objects.bulk_create(payments)
    amount = f", {total(payments):,} {batch.currency} in all" if total(payments) else ""
    what = f"{batch.get_kind_display().lower()} for {counted(len(payments), 'participant{s}')}{amount}"
    study.note(f"Batch {batch.number}: {what}. {batch.get_route_display()}.", user)
    return batch


@transaction.atomic
def settle(batch: PayBatch, *, went_through: bool, user: User | None = None) -> None:
    """Take an admin's word on a batch. If it did not go through, what Prolific does not show of it is owed again."""
    scope.require(scope.Role.ADMIN)
    batch.study.lock()
    batch.refresh_from_db()
    state = State.CONFIRMED if went_through else State.FAILED
    if batch.state == state:
        return
    if cause := obstacle_to_settling(batch, went_through=went_through):
        raise InputError(cause)
    # The time that Prolific gets to show a list runs from the admin's word, since nobody knows when it was uploaded.
    sent_at = timezone.now() if went_through and batch.route == Route.LIST else batch.sent_at
    if not batch.move((batch.state,), state, sent_at=sent_at):
        raise InputError("A worker has just started to send this batch.")
    verdict = "went through" if went_through else "did not go through, so it is owed again"
    batch.study.note(f"Batch {batch.number} {verdict}.", user)


def obstacle_to_settling(batch: PayBatch, *, went_through: bool) -> str:
    """Say why an admin's word cannot be taken now, or return a blank."""
    if batch.state == State.SENDING:
        return "This batch is being sent."
    if went_through:
        return "" if batch.sent_at else "This batch has not been sent."
    if batch.kind == Kind.RETURNS and batch.sent_at:
        return "Prolific has taken this request."
    if all(each.is_seen for each in batch.payments.all()):
        return "Prolific shows all of this batch."
    if batch.kind == Kind.BONUSES and batch.route == Route.API and batch.sent_at:
        safe_from = batch.sent_at + timedelta(seconds=settings.PROLIFIC_SETTLE_SECONDS)
        if not batch.checked_at or batch.checked_at < safe_from:
            return (
                "Prolific takes some minutes to show a bonus. These can be owed again only if it still does not "
                f"show them in a sync after {timezone.localtime(safe_from):%H:%M %Z on %d %B}."
            )
    return ""
