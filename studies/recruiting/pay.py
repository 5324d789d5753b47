"""This module sets a rater's pay, and writes the lists of what is still unpaid.

Everyone who completed the study is paid unless a researcher refuses. Exclusion does not affect pay.
"""

from collections.abc import Callable, Iterator
from decimal import Decimal
from statistics import median

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.tables import csv_lines
from oracle.platform import scope
from studies.design import prolific_rules
from studies.design.planning import first_block_minutes
from studies.models import PayBatch, Payment, ProlificStudy, Rater, Study, Submission
from studies.recruiting import grounds, ledger
from studies.recruiting.entry import exit_for
from studies.recruiting.ledger import CONFIRMED, SENT, Kind
from studies.recruiting.prolific.confirming import check_bonuses
from studies.recruiting.prolific.tokens import client_for, connection_of

Lines = Callable[[list[tuple[Rater, Payment]]], Iterator[str]]
LISTS: dict[str, Lines] = {
    Kind.APPROVALS: lambda owed: (f"{rater.panel_id}\n" for rater, _ in owed),
    Kind.BONUSES: lambda owed: (f"{rater.panel_id},{each.amount}\n" for rater, each in owed),
    Kind.REJECTIONS: lambda owed: csv_lines(
        [
            ("panel_id", "submission_id", "category", "message"),
            *((rater.panel_id, rater.submission_id, each.category, each.message) for rater, each in owed),
        ]
    ),
}


@transaction.atomic
def set_pay(rater: Rater, *, refusal: str, bonus: Decimal, ground: str = "", user: User | None = None) -> None:
    """Set a rater's extra bonus and whether they are paid. `refusal` is the reason for not paying, or blank.

    On Prolific a refusal needs one of `grounds.GROUNDS`. A blank `ground` is the first that the record supports.
    """
    study = rater.study.lock()
    rater, refusal = study.raters.get(pk=rater.pk), refusal.strip()
    if refusal != rater.pay_refusal or (refusal and ground not in ("", rater.refusal_ground)):
        _require_undecided(rater, is_refused=bool(refusal))
        rater.refusal_ground = rater.refusal_evidence = ""
        if refusal and study.design.recruiting.via == "prolific":
            rater.refusal_ground, rater.refusal_evidence = grounds.require_ground(rater, ground)
        study.note(f"{rater.pseudonym} " + (f"is not to be paid: {refusal}" if refusal else "is to be paid."), user)
    if bonus != rater.bonus:
        study.note(f"Bonus for {rater.pseudonym}: {rater.bonus:.2f} → {bonus:.2f}.", user)
    rater.pay_refusal, rater.bonus = refusal, bonus
    rater.save(update_fields=["pay_refusal", "refusal_ground", "refusal_evidence", "bonus"])


def pay_warnings(study: Study) -> list[str]:
    """Warn if the time that raters really take puts the reward under Prolific's floor. It goes by the median."""
    design, twin = study.design, ProlificStudy.of(study)
    floor = prolific_rules.HOURLY_FLOORS.get(currency := prolific_rules.currency_of(design.pay))
    if design.recruiting.via != "prolific" or not floor:
        return []
    reward = twin.reward if twin else prolific_rules.reward_for(design.pay, first_block_minutes(design, study.pairs))
    rates = [
        3600 * float(reward + ledger.bonus_of(each)) / max(1, (each.completed_at - each.joined_at).total_seconds())
        for each in ledger.people_in(study)
        if each.completed_at
    ]
    if not rates or median(rates) >= floor:
        return []
    return [
        f"At the time that raters take, the median pay is {median(rates):.2f} {currency} an hour, bonuses included. "
        f"That is under Prolific's floor of {floor}, so it will ask you to pay more."
    ]


def unpaid_list(study: Study, kind: str) -> Iterator[str]:
    """Return the lines of what is still owed. Nothing is recorded, so to pay, use `take_list`."""
    return _lines(kind, _owed(study, kind))


def take_list(study: Study, kind: str, user: User | None = None) -> PayBatch:
    """Record what is still owed as sent, in a batch that is then paid by hand. No later list has it again."""
    scope.require(scope.Role.ADMIN)
    if require_choice("list", kind, map(str, LISTS)) == Kind.BONUSES:
        _look_again(study)
    with transaction.atomic():
        if not (owed := _owed(study.lock(), kind)):
            raise InputError(f"There are no {kind} left to list.")
        return ledger.record(study, kind, ledger.Route.LIST, owed, user)


def list_of(batch: PayBatch) -> Iterator[str]:
    """Return the lines of a list that was taken. It cannot be had once it is settled, so that it is not used twice."""
    if not has_list(batch):
        raise InputError(f"Batch {batch.number} is no list that waits to be paid.")
    return _lines(batch.kind, list(batch.payments.filter(is_seen=False).select_related("rater")))


def has_list(batch: PayBatch) -> bool:
    return (batch.route, batch.state) == (ledger.Route.LIST, ledger.State.SENT)


def pay_table(study: Study) -> Iterator[str]:
    """Return every rater's pay as CSV lines. The table ties each pseudonym to a person."""
    header = "rater panel_id submission_id invitation code ending answers blocks minutes pay refusal bonus currency"
    header += " study_id status approval rejection bonus_owed bonus_sent bonus_confirmed"

    def row(balance: ledger.Balance) -> tuple[object, ...]:
        rater = balance.rater
        return (
            *(rater.pseudonym, rater.panel_id, rater.submission_id),
            rater.invitation.label if hasattr(rater, "invitation") else "",
            exit_for(study, Rater.Ending.COMPLETED, own_code=rater.code).code if rater.completed_at else "",
            *(rater.ending or "unfinished", rater.conduct.answers, rater.blocks_done),
            round(((rater.completed_at or rater.seen_at) - rater.joined_at).total_seconds() / 60, 1),
            *("yes" if ledger.is_approved(rater) else "no", rater.pay_refusal, ledger.bonus_of(rater)),
            *(study.design.pay.currency, rater.panel_study, balance.status, balance.approval, balance.rejection),
            *(balance.bonus_owed, balance.bonus_sent, balance.bonus_confirmed),
        )

    balances = ledger.balances_of(study, ledger.people_in(study).select_related("invitation"))
    return csv_lines([header.split(), *map(row, balances)])


def _look_again(study: Study) -> None:
    """With a token, check whether bonuses that an admin called unpaid have shown on Prolific since."""
    given_up = study.batches.filter(kind=Kind.BONUSES, state=ledger.State.FAILED).exclude(sent_at=None)
    twin = ProlificStudy.of(study)
    if twin and not twin.is_erased and given_up.exists() and connection_of(study.project_id).source:
        with client_for(study.project_id) as client:
            check_bonuses(study, study.raters.filter(pk__in=given_up.values("payments__rater")), client)


def _owed(study: Study, kind: str) -> list[Payment]:
    return [payment for each in ledger.balances_of(study) if each.rater.panel_id and (payment := each.owed(kind))]


def _lines(kind: str, payments: list[Payment]) -> Iterator[str]:
    return LISTS[kind]([(each.rater, each) for each in payments if each.rater and each.rater.panel_id])


def _require_undecided(rater: Rater, *, is_refused: bool) -> None:
    balance = ledger.balance_of(rater)
    if is_refused and balance.approval in (SENT, CONFIRMED):
        raise InputError(f"{rater.pseudonym} has been approved, which is final. You can still exclude their answers.")
    is_undone = balance.rejection == CONFIRMED and balance.status not in ("", Submission.REJECTED)
    if rater.pay_refusal and balance.rejection in (SENT, CONFIRMED) and not is_undone:
        raise InputError(f"The rejection of {rater.pseudonym} has been sent. Undo it on Prolific first.")
