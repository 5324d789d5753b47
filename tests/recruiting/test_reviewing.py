"""Rejections, and submissions that do not match their raters, on the stand-in for Prolific."""

from decimal import Decimal

import pytest

from oracle.core.errors import InputError
from studies.rating import actions
from studies.recruiting import ledger, pay
from studies.recruiting.prolific import payments
from studies.recruiting.prolific.mismatches import mismatches_of
from tests.support.prolific_studies import arrive, enter, pay_all, published, sync, take_part, twin_of
from tests.support.rows import always, answer_all

pytestmark = [pytest.mark.on_services, pytest.mark.slow]


def test_a_refusal_reaches_prolific_only_when_an_admin_sends_it(prolific):
    study = published(20, block_size=10, identical=3, disjoint=3)
    rater = take_part(prolific, study, "careless", always("yes"))
    pay.set_pay(rater, refusal="Every answer was Yes", bonus=Decimal(0))
    sync(study)
    assert (ledger.totals_of(study).rejections.owed, prolific.of("careless")["status"]) == (1, "AWAITING REVIEW")
    pay_all(study)
    sent = prolific.of("careless")
    assert (sent["status"], sent["rejection_category"]) == ("REJECTED", "LOW_EFFORT")
    assert "17 times in a row, out of 17. Every answer was Yes. If you" in sent["message"]
    with pytest.raises(InputError, match="Undo it on Prolific first"):
        pay.set_pay(rater, refusal="", bonus=Decimal(0))
    sent["status"] = "AWAITING REVIEW"
    sync(study)
    pay.set_pay(rater, refusal="", bonus=Decimal(0))
    pay_all(study)
    with pytest.raises(InputError, match="approved, which is final"):
        pay.set_pay(rater, refusal="After all", bonus=Decimal(0))


def test_submissions_that_do_not_match_are_shown_and_can_be_settled(prolific):
    study = published(raters_per_pair=10)
    codes = study.design.recruiting
    for name, code, status in [
        ("fine", codes.completed_code.lower(), "AWAITING REVIEW"),
        ("typo", "NOCODE", "AWAITING REVIEW"),
        ("slow", None, "TIMED-OUT"),
        ("modest", None, "RETURNED"),
        ("spurned", None, "REJECTED"),
        ("dawdling", None, "ACTIVE"),
    ]:
        take_part(prolific, study, name)
        prolific.finish(name, code, status)
    answer_all(arrive(prolific, study, "half"), most=2)
    actions.give_up_on_device(arrive(prolific, study, "phone"))
    enter(prolific.start("ghost").replace("ghost", "stranger"))
    prolific.start("declined")
    for name, code in [
        ("half", "X"),
        ("phone", codes.device_code),
        ("ghost", "X"),
        ("declined", codes.no_consent_code),
    ]:
        prolific.finish(name, code)
    sync(study)

    def found():
        return {
            (each.rater.panel_id if each.rater else each.submission.participant): each for each in mismatches_of(study)
        }

    assert {name: each.kind for name, each in found().items()} == {
        **{"typo": "wrong_code", "slow": "timed_out", "modest": "returned", "spurned": "rejected"},
        **{"half": "unfinished", "phone": "not_returned", "declined": "not_returned"},
        **{"ghost": "no_answers", "stranger": "stranger"},
    }
    assert payments.bill_for(twin_of(study)).waiting == 1
    with pytest.raises(InputError, match="It allows: return, approve"):
        payments.decide(found()["phone"].submission, "reject")
    for name, action in [("ghost", "reject"), ("half", "reject"), ("phone", "return"), ("modest", "approve")]:
        payments.decide(submission := found()[name].submission, action)
        with pytest.raises(InputError, match="settled"):
            payments.decide(submission, action)
    pay_all(study)
    statuses = {each["participant_id"]: each["status"] for each in prolific.submissions.values()}
    assert [name for name, status in statuses.items() if status == "APPROVED"] == ["fine", "typo", "slow", "modest"]
    assert (statuses["ghost"], statuses["half"], bool(prolific.of("phone")["return_requested"])) == (
        *["REJECTED"] * 2,
        True,
    )
    assert (set(found()), {each.state for each in study.batches.all()}) == (
        {"spurned", "phone", "declined", "stranger"},
        {"confirmed"},
    )
