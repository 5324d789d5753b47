"""This module sends the ledger's batches to Prolific, and confirms them from what Prolific then shows.

Approving, rejecting and asking for a return are safe to repeat. Paying bonuses is not: Prolific pays a batch as often
as it is told to. That call is made once, by whoever moves the batch from "ready" to "sending".
"""

from collections.abc import Iterable
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from studies.models import PayBatch, Payment, Study, Submission
from studies.recruiting import ledger
from studies.recruiting.ledger import Kind, Route, State
from studies.recruiting.prolific.client import Client, ProlificError, read
from studies.recruiting.prolific.replies import PreparedBonuses, SubmissionDetail
from studies.recruiting.prolific.submissions import without_ids

INTERRUPTED = "The worker stopped while it was sending this batch."


def mark_interrupted(study: Study) -> None:
    """Mark the bonuses that an earlier worker was sending as unknown. Whatever else it was sending is sent again."""
    interrupted = study.batches.filter(state=State.SENDING)
    interrupted.filter(kind=Kind.BONUSES).update(state=State.UNKNOWN, note=INTERRUPTED)
    interrupted.exclude(kind=Kind.BONUSES).update(state=State.READY)


def send_batches(study: Study, client: Client) -> None:
    """Send the waiting batches one at a time. One that Prolific refuses is owed again; after any other error, stop."""
    for batch in study.batches.filter(state=State.READY):
        try:
            _send_bonuses(batch, client) if batch.kind == Kind.BONUSES else _send_repeatable(batch, client)
        except ProlificError as error:
            if not (error.had_no_effect and error.status) or error.status == 401:
                raise
            _fail(batch, str(error))


def confirm_batches(study: Study, client: Client, *, is_thorough: bool = False) -> None:
    """Confirm the payments that Prolific shows. The submissions must have just been read.

    With `is_thorough`, also look whether a bonus that is still owed was paid in some other way.
    """
    began, unsettled = timezone.now(), list(study.batches.filter(state__in=(State.SENT, State.UNKNOWN)))
    if not (is_thorough or unsettled):
        return
    numbers = {batch.number for batch in unsettled}
    doubted = [
        each
        for each in ledger.balances_of(study)
        if (is_thorough and each.bonus_owed) or any(p.batch.number in numbers and not p.is_seen for p in each.bonuses)
    ]
    shown = _bonuses_shown(doubted, client)
    with transaction.atomic():
        _account_for(study.lock(), shown)
        for batch in unsettled:
            unseen = batch.payments.filter(is_seen=False)
            if batch.kind != Kind.BONUSES:
                seen = [each.pk for each in unseen.select_related("submission") if _is_shown(batch.kind, each)]
                unseen.filter(pk__in=seen).update(is_seen=True)
            PayBatch.objects.filter(pk=batch.pk).update(checked_at=began)
            if not unseen.exists():
                batch.move((State.SENT, State.UNKNOWN), State.CONFIRMED, note="")


def _send_repeatable(batch: PayBatch, client: Client) -> None:
    lines = [(each, each.submission) for each in batch.payments.select_related("submission") if each.submission]
    if not batch.move((State.READY,), State.SENDING):
        return
    # Prolific may have approved some by itself, or taken them from an earlier try.
    lines = [(payment, submission) for payment, submission in lines if not _is_shown(batch.kind, payment)]
    try:
        if batch.kind == Kind.APPROVALS and {each.status for _, each in lines} == {Submission.AWAITING}:
            ids = [each.remote_id for _, each in lines]
            client.send("POST", "submissions/bulk-approve/", {"submission_ids": ids})
        else:
            for payment, submission in lines:
                route, body = _request_for(batch.kind, payment)
                client.send("POST", f"submissions/{submission.remote_id}/{route}/", body)
    except ProlificError:
        batch.move((State.SENDING,), State.READY)
        raise
    batch.move((State.SENDING,), State.SENT, sent_at=timezone.now())


def _request_for(kind: str, payment: Payment) -> tuple[str, dict[str, object]]:
    rejection = {"action": "REJECT", "rejection_category": payment.category, "message": payment.message}
    requests: dict[str, tuple[str, dict[str, object]]] = {
        Kind.APPROVALS: ("transition", {"action": "APPROVE"}),
        Kind.REJECTIONS: ("transition", {**rejection}),
        Kind.RETURNS: ("request-return", {"request_return_reasons": [payment.message]}),
    }
    return requests[kind]


def _send_bonuses(batch: PayBatch, client: Client) -> None:
    study = batch.study
    raters = study.raters.filter(pk__in=batch.payments.values("rater"))
    # Prolific may show bonuses that the ledger lacks: paid by hand, or since the backup that this site came from.
    shown = _bonuses_shown(ledger.balances_of(study, raters), client)
    with transaction.atomic():
        _account_for(study.lock(), shown)
        lines = [(each.submission, each.amount) for each in batch.payments.select_related("submission")]
    owed = [(submission, amount) for submission, amount in lines if submission]
    if not owed:
        batch.move((State.READY,), State.CONFIRMED, note="Prolific showed these bonuses already, so none was sent.")
        return
    text = "\n".join(f"{submission.remote_id},{amount:.2f}" for submission, amount in owed)
    body = {"study_id": owed[0][0].remote_study, "csv_bonuses": text}
    prepared = read(PreparedBonuses, client.send("POST", "submissions/bonus-payments/", body))  # this pays nothing
    if prepared.amount != (expected := sum(amount for _, amount in owed)):
        _fail(batch, f"Prolific read these bonuses as {prepared.amount:,} and not {expected:,}, so none was paid.")
        return
    sent = {"remote_id": prepared.id, "charged": prepared.total_amount, "sent_at": timezone.now()}
    if not batch.move((State.READY,), State.SENDING, **sent):
        return
    try:
        client.once("POST", f"bulk-bonus-payments/{prepared.id}/pay/")
    except ProlificError as error:
        note, in_flight = without_ids(study, str(error)), (State.SENDING, State.UNKNOWN)
        if error.had_no_effect:
            batch.move(in_flight, State.FAILED, note=note, sent_at=None, charged=None)
            return
        batch.move(in_flight, State.UNKNOWN, note=note)
        raise ProlificError(f"It is not known whether batch {batch.number} was paid. {note}", error.status) from None
    batch.move((State.SENDING, State.UNKNOWN, State.FAILED), State.SENT, note="")


def _fail(batch: PayBatch, cause: str) -> None:
    batch.move((State.READY,), State.FAILED, note=without_ids(batch.study, cause))


def _is_shown(kind: str, payment: Payment) -> bool:
    submission = payment.submission or (payment.rater and ledger.balance_of(payment.rater).submission)
    if not submission:
        return False
    shown: dict[str, bool] = {
        Kind.APPROVALS: submission.status in Submission.PAID,
        Kind.REJECTIONS: submission.status == Submission.REJECTED,
        Kind.RETURNS: submission.status == Submission.RETURNED or submission.is_asked_to_return,
    }
    return shown[kind]


def _bonuses_shown(balances: Iterable[ledger.Balance], client: Client) -> dict[int, Decimal]:
    """Return the sum of the bonuses that Prolific shows for each of these raters, by the rater's id."""

    def paid_on(submission: Submission) -> list[Decimal]:
        return client.get(SubmissionDetail, f"submissions/{submission.remote_id}/").bonus_payments or []

    return {
        balance.rater.pk: sum((amount for each in balance.submissions for amount in paid_on(each)), ledger.NOTHING)
        for balance in balances
        if balance.submissions
    }


def _account_for(study: Study, shown: dict[int, Decimal]) -> None:
    """Set what Prolific shows against each rater's bonuses, oldest first. The caller holds the study's lock.

    What no bonus that has left explains is recorded as found, and taken off those that still wait to be sent.
    """
    found = []
    for balance in ledger.balances_of(study) if shown else ():
        left = shown.get(balance.rater.pk, ledger.NOTHING) - balance.bonus_confirmed
        unconfirmed = [each for each in balance.bonuses if not each.is_confirmed]
        for payment in (each for each in unconfirmed if each.batch.state != State.READY):
            left -= payment.amount
            if left >= 0:
                Payment.objects.filter(pk=payment.pk).update(is_seen=True)
        if left > 0:
            found.append(Payment(rater=balance.rater, submission=balance.submission, amount=left))
            for payment in (each for each in unconfirmed if each.batch.state == State.READY):
                taken = min(left, payment.amount)
                left, payment.amount = left - taken, payment.amount - taken
                payment.save(update_fields=["amount"]) if payment.amount else payment.delete()
    if found:
        ledger.record(study, Kind.BONUSES, Route.FOUND, found)
