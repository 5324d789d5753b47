"""This module sets the ledger against what Prolific shows. Where the two differ, Prolific is believed."""

from datetime import datetime, timedelta
from decimal import Decimal

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from studies.models import PayBatch, Payment, ProlificStudy, Rater, Study, Submission
from studies.recruiting import ledger
from studies.recruiting.ledger import Kind, Route, State
from studies.recruiting.prolific.client import Client
from studies.recruiting.prolific.replies import SubmissionDetail

NOT_SHOWN = "Prolific has not shown all of it, so the rest is owed again."


def confirm_batches(twin: ProlificStudy, client: Client, *, is_thorough: bool = False) -> None:
    """Confirm the payments that Prolific shows. The submissions must have just been read.

    With `is_thorough`, also look for the bonuses that are still owed, and for those that only an admin has confirmed.
    """
    study, began = twin.study, timezone.now()
    unseen = Payment.objects.filter(batch__study=study, is_seen=False).exclude(batch__kind=Kind.RETURNS)
    unseen = unseen.filter(batch__state__in=(State.SENT, State.UNKNOWN, State.CONFIRMED))
    if not is_thorough:
        unseen = unseen.exclude(batch__kind=Kind.BONUSES, batch__state=State.CONFIRMED)
    batches = list(study.batches.filter(pk__in=unseen.values("batch")))
    doubted = set(unseen.filter(batch__kind=Kind.BONUSES).values_list("rater", flat=True))
    doubted |= {each.rater.pk for each in (ledger.balances_of(study) if is_thorough else ()) if each.bonus_owed}
    check_bonuses(study, study.raters.filter(pk__in=doubted), client)
    for batch in batches:
        lines = batch.payments.filter(is_seen=False)
        if batch.kind != Kind.BONUSES:
            seen = [each.pk for each in lines.select_related("submission") if is_shown(batch.kind, each)]
            lines.filter(pk__in=seen).update(is_seen=True)
        PayBatch.objects.filter(pk=batch.pk).update(checked_at=began)
        if not lines.exists():
            batch.move((State.SENT, State.UNKNOWN), State.CONFIRMED, note="")
        elif _has_lapsed(batch, twin.listed_at):
            batch.move((batch.state,), State.FAILED, note=NOT_SHOWN)


def is_shown(kind: str, payment: Payment) -> bool:
    """Tell whether the submission's status shows an approval, a rejection or a request to return."""
    submission = payment.submission or (payment.rater and ledger.balance_of(payment.rater).submission)
    if not submission:
        return False
    shown: dict[str, bool] = {
        Kind.APPROVALS: submission.status in Submission.PAID,
        Kind.REJECTIONS: submission.status == Submission.REJECTED,
        Kind.RETURNS: submission.status == Submission.RETURNED or submission.is_asked_to_return,
    }
    return shown[kind]


def check_bonuses(study: Study, raters: QuerySet[Rater], client: Client) -> None:
    """Read the bonuses that Prolific shows for these raters, and account for them in the ledger."""
    shown: dict[int | None, Decimal] = {}
    for rater, remote_id in list(study.submissions.filter(rater__in=raters).values_list("rater", "remote_id")):
        paid = client.get(SubmissionDetail, f"submissions/{remote_id}/").bonus_payments or []
        shown[rater] = sum(paid, shown.get(rater, ledger.NOTHING))
    if not any(shown.values()):
        return
    with transaction.atomic():
        study.lock()
        seen: list[int] = []
        found = [
            Payment(rater=balance.rater, submission=balance.submission, amount=left)
            for balance in ledger.balances_of(study, raters)
            if (left := _account_for(balance, shown.get(balance.rater.pk, ledger.NOTHING), seen))
        ]
        Payment.objects.filter(pk__in=seen).update(is_seen=True)
        if found:
            ledger.record(study, Kind.BONUSES, Route.FOUND, found)


def _account_for(balance: ledger.Balance, shown: Decimal, seen: list[int]) -> Decimal:
    """Add the bonuses that the sum `shown` explains to `seen`, and return what is left of it.

    That was paid in some other way, so it is taken off the bonuses that still wait to be sent.
    """

    def doubt(payment: Payment) -> tuple[bool, bool]:
        return payment.batch.state == State.UNKNOWN, payment.batch.route == Route.LIST

    left = shown - ledger.total(each for each in balance.bonuses if each.is_seen)
    unseen = [each for each in balance.bonuses if not each.is_seen]
    for payment in sorted((each for each in unseen if each.batch.state != State.READY), key=doubt):
        left -= payment.amount
        if left >= 0:
            seen.append(payment.pk)
    found = left = max(left, ledger.NOTHING)
    for payment in (each for each in unseen if each.batch.state == State.READY):
        if taken := min(left, payment.amount):
            left, payment.amount = left - taken, payment.amount - taken
            payment.save(update_fields=["amount"]) if payment.amount else payment.delete()
    return found


def _has_lapsed(batch: PayBatch, listed_at: datetime | None) -> bool:
    """Tell whether approvals or rejections should have shown by now. They are safe to send again; bonuses are not."""
    has_left = batch.route == Route.API or batch.state == State.CONFIRMED
    if batch.kind == Kind.BONUSES or not (has_left and batch.sent_at and listed_at):
        return False
    return listed_at > batch.sent_at + timedelta(seconds=settings.PROLIFIC_SETTLE_SECONDS)
