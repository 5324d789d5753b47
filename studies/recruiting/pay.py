"""This module works out what each rater is owed.

Everyone who completed the study is paid unless a researcher refuses. Exclusion does not affect pay.
"""

from collections.abc import Iterator
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from oracle.core.errors import InputError
from oracle.core.readers.tables import csv_lines
from studies.design.checks import CheckScore, Kind
from studies.design.planning import first_block_seconds
from studies.models import Rater, Study
from studies.recruiting.entry import exit_for

CENT = Decimal("0.01")
SHORT_STUDY_SECONDS = 5 * 60


@transaction.atomic
def set_pay(rater: Rater, *, refusal: str, bonus: Decimal, user: User | None = None) -> None:
    """Set a rater's extra bonus and whether they are paid. `refusal` is the reason for not paying, or blank."""
    study = rater.study.lock()
    rater, refusal = study.raters.get(pk=rater.pk), refusal.strip()
    if refusal and study.design.recruiting.via == "prolific":
        needed = 1 if first_block_seconds(study.design, study.pairs) < SHORT_STUDY_SECONDS else 2
        score = rater.conduct.scores.get(Kind.INSTRUCTED, CheckScore())
        if score.seen - score.passed < needed:
            responses = "responses" if needed > 1 else "response"
            raise InputError(
                f"Prolific allows a rejection only after {needed} failed instructed {responses}, and "
                f"this rater failed {score.seen - score.passed}. You can exclude their answers and still pay."
            )
    if refusal != rater.pay_refusal:
        study.note(f"{rater.pseudonym} " + (f"is not to be paid: {refusal}" if refusal else "is to be paid."), user)
    if bonus != rater.bonus:
        study.note(f"Bonus for {rater.pseudonym}: {rater.bonus:.2f} → {bonus:.2f}.", user)
    rater.pay_refusal, rater.bonus = refusal, bonus
    rater.save(update_fields=["pay_refusal", "bonus"])


def bonus_of(rater: Rater) -> Decimal:
    """Return a rater's total bonus, rounded to cents, or 0 if their pay is refused.

    Blocks after the first earn their bonus only once the rater completes. A bonus that a researcher set is paid even
    for unfinished work.
    """
    extra_blocks = max(0, rater.blocks_done - 1) if rater.completed_at else 0
    for_blocks = Decimal(str(rater.study.design.pay.block_bonus)) * extra_blocks
    return Decimal(0) if rater.pay_refusal else (rater.bonus + for_blocks).quantize(CENT, "ROUND_HALF_UP")


def approval_list(study: Study) -> Iterator[str]:
    """Return the panel ids of the approved raters, one on each line."""
    return (f"{rater.panel_id}\n" for rater in _people(study) if rater.panel_id and is_approved(rater))


def bonus_list(study: Study) -> Iterator[str]:
    """Return a line such as `id,4.25` for each panel rater who has a bonus. There is no header."""
    return (f"{rater.panel_id},{bonus}\n" for rater in _people(study) if rater.panel_id and (bonus := bonus_of(rater)))


def pay_table(study: Study) -> Iterator[str]:
    """Return every rater's pay as CSV lines. This is the only file that ties a pseudonym to a person."""
    header = "rater panel_id submission_id invitation code ending answers blocks minutes pay refusal bonus currency"
    rows = (
        (
            *(rater.pseudonym, rater.panel_id, rater.submission_id),
            rater.invitation.label if hasattr(rater, "invitation") else "",
            exit_for(study, Rater.Ending.COMPLETED, own_code=rater.code).code if rater.completed_at else "",
            *(rater.ending or "unfinished", rater.conduct.answers, rater.blocks_done),
            round(((rater.completed_at or rater.seen_at) - rater.joined_at).total_seconds() / 60, 1),
            *("yes" if is_approved(rater) else "no", rater.pay_refusal, bonus_of(rater), study.design.pay.currency),
        )
        for rater in _people(study).select_related("invitation")
    )
    return csv_lines([header.split(), *rows])


def is_approved(rater: Rater) -> bool:
    """Return whether a rater is to be paid. A rater who withdraws their answers after completing is still paid."""
    return rater.completed_at is not None and not rater.pay_refusal


def _people(study: Study) -> QuerySet[Rater]:
    return study.raters.filter(origin=Rater.Origin.PERSON).order_by("number")
