"""This module lists where Prolific's submissions and a study's raters disagree, and what an admin can do about each."""

from dataclasses import dataclass

from studies.design.settings import CODE_SETTINGS
from studies.models import Payment, Rater, Study, Submission
from studies.recruiting import ledger
from studies.recruiting.ledger import Kind

ACTIONS = {"approve": Kind.APPROVALS, "return": Kind.RETURNS, "reject": Kind.REJECTIONS}
# Each kind's title, and what follows from it.
KINDS = {
    "no_answers": ("No answers", "Prolific approves it in the end, unless it is returned or rejected."),
    "unfinished": ("Did not finish", "Prolific approves it in the end, unless it is returned or rejected."),
    "not_returned": ("Not returned", "They could not take part, and have yet to return the study."),
    "wrong_code": ("Wrong code", "They did complete, so they are paid with the others."),
    "timed_out": ("Timed out, but finished", "They are paid with the others. If Prolific refuses that, give a bonus."),
    "returned": ("Returned, but finished", "They gave up their pay, and may have meant to withdraw their answers."),
    "rejected": ("Rejected there, but not here", "Their answers still count, unless you exclude them."),
    "approved": ("Approved there, but not here", "They were paid, though they were refused or did not complete."),
    "stranger": ("Not on Prolific", "Someone used the link without a submission. Consider excluding their answers."),
}


@dataclass(frozen=True)
class Mismatch:
    kind: str
    rater: Rater | None
    submission: Submission | None
    actions: list[str]

    @property
    def title(self) -> str:
        return KINDS[self.kind][0]

    @property
    def advice(self) -> str:
        return KINDS[self.kind][1]


def mismatches_of(study: Study) -> list[Mismatch]:
    return mismatches_among(study, ledger.balances_of(study))


def mismatches_among(study: Study, balances: list[ledger.Balance]) -> list[Mismatch]:
    """Compare the submissions, as they were last read, with the raters. Those who are still at work are left out."""
    decided = set()
    for payment in Payment.objects.filter(batch__study=study).exclude(submission=None).select_related("batch"):
        if not payment.is_void:
            decided.add((payment.submission_id, payment.batch.kind))
    found = [Mismatch("stranger", each.rater, None, []) for each in balances if each.is_stranger]
    pairs: list[tuple[Rater | None, Submission]] = [
        (each.rater, each.submission) for each in balances if each.submission
    ]
    for rater, submission in [*pairs, *((None, each) for each in study.submissions.filter(rater=None))]:
        done = {action for action, kind in ACTIONS.items() if (submission.pk, kind) in decided}
        kind, actions = _compare(study, rater, submission)
        if kind and "approve" not in done and ("reject" not in done or kind == "rejected"):
            done |= {"return"} if submission.is_asked_to_return else set()
            found.append(Mismatch(kind, rater, submission, [each for each in actions if each not in done]))
    return found


def _compare(study: Study, rater: Rater | None, submission: Submission) -> tuple[str, list[str]]:
    recruiting, status, code = study.design.recruiting, submission.status, submission.code.casefold()
    if rater and ledger.is_approved(rater):
        is_wrong = code != recruiting.completed_code.casefold()
        kinds = {
            Submission.AWAITING: "wrong_code" if is_wrong else "",
            Submission.TIMED_OUT: "timed_out",
            Submission.RETURNED: "returned" if rater.ending != Rater.Ending.WITHDRAWN else "",
            Submission.REJECTED: "rejected",
        }
        return kinds.get(status, ""), ["approve"] if status == Submission.RETURNED else []
    if status in Submission.PAID:
        return "approved", []
    if status != Submission.AWAITING or (rater and rater.pay_refusal):
        return "", []
    return_codes = {getattr(recruiting, name).casefold() for name in CODE_SETTINGS[1:]} - {""}
    if code in return_codes or (rater and (rater.ending or rater.blocks_done)):
        return "unfinished" if rater and not rater.ending else "not_returned", ["return", "approve"]
    return "unfinished" if rater and rater.conduct.answers else "no_answers", ["return", "reject", "approve"]
