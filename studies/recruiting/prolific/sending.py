"""This module sends the ledger's batches to Prolific.

Approving, rejecting and asking for a return are safe to repeat. Paying bonuses is not: Prolific pays a batch as often
as it is told to. That call is made once, by whoever moves the batch from "ready" to "sending".
"""

import re

from django.db import transaction
from django.utils import timezone

from studies.models import PayBatch, Payment, Study, Submission
from studies.recruiting import ledger
from studies.recruiting.ledger import Kind, Route, State
from studies.recruiting.prolific.client import Client, ProlificError, read
from studies.recruiting.prolific.confirming import check_bonuses, is_shown
from studies.recruiting.prolific.replies import PreparedBonuses
from studies.recruiting.prolific.submissions import without_ids

INTERRUPTED = "The worker stopped while it was sending this batch."


def mark_interrupted(study: Study) -> None:
    """Mark the bonuses that an earlier worker was sending as unknown. Whatever else it was sending is sent again."""
    interrupted = study.batches.filter(state=State.SENDING)
    interrupted.filter(kind=Kind.BONUSES).update(state=State.UNKNOWN, note=INTERRUPTED)
    interrupted.exclude(kind=Kind.BONUSES).update(state=State.READY)


def send_batches(study: Study, client: Client) -> None:
    """Send the waiting batches one at a time. What Prolific refuses is owed again; after any other error, stop."""
    waiting = list(study.batches.filter(state=State.READY))
    while waiting:
        batch = waiting.pop(0)
        try:
            _send_bonuses(batch, client) if batch.kind == Kind.BONUSES else _send_repeatable(batch, client)
        except ProlificError as error:
            if not error.is_about_the_request:
                raise
            if _set_aside_refused(batch, str(error)):
                waiting.insert(0, batch)
            else:
                _fail(batch, str(error))


def _set_aside_refused(batch: PayBatch, refusal: str) -> bool:
    """Move the lines that a refusal names to a failed batch of their own. Return whether that leaves others to send."""
    words = set(re.findall(r"[\w-]+", refusal))
    with transaction.atomic():
        study, lines = batch.study.lock(), list(batch.payments.select_related("submission"))
        named = [
            each
            for each in lines
            if each.submission and words & {each.submission.remote_id, each.submission.participant}
        ]
        if not 0 < len(named) < len(lines) or not batch.move((State.READY,), State.READY):
            return False
        batch.payments.filter(pk__in=[each.pk for each in named]).delete()
        _fail(ledger.record(study, batch.kind, Route.API, named), refusal)
    return True


def _send_repeatable(batch: PayBatch, client: Client) -> None:
    lines = [(each, each.submission) for each in batch.payments.select_related("submission") if each.submission]
    if not batch.move((State.READY,), State.SENDING):
        return
    # Prolific may have approved some by itself, or taken them from an earlier try.
    lines = [(payment, submission) for payment, submission in lines if not is_shown(batch.kind, payment)]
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
    # A request to return has had its whole effect once Prolific has taken it.
    batch.move((State.SENDING,), State.CONFIRMED if batch.kind == Kind.RETURNS else State.SENT, sent_at=timezone.now())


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
    # Prolific may show bonuses that the ledger lacks: paid by hand, or since the backup that this site came from.
    check_bonuses(study, study.raters.filter(pk__in=batch.payments.values("rater")), client)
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
