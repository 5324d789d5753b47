"""The ledger, with lists and on the stand-in for Prolific, which pays a batch as often as it is told to."""

import csv
import io
import threading
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone
from hypothesis import HealthCheck, example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from oracle.core.errors import InputError
from oracle.models import Chunk
from oracle.platform import scope
from oracle.platform.jobs import leases, queue
from studies.models import PayBatch, Rater, Study
from studies.recruiting import ledger, pay
from studies.recruiting.erasure import erase_if_due
from studies.recruiting.prolific import client, payments, sending, syncing
from studies.recruiting.prolific.overview import overview_of
from studies.recruiting.prolific.tokens import client_for
from studies.setup import lifecycle
from tests.support.prolific import TOKEN
from tests.support.prolific_studies import enter, order, pay_all, published, sync, take_part, twin_of
from tests.support.rows import work

pytestmark = [pytest.mark.on_services, pytest.mark.slow]
PREPARE, PAY, APPROVE = "POST submissions/bonus-payments/", r"POST bulk-bonus-payments/\w+/pay/", ".*bulk-approve/"


@pytest.fixture
def study(prolific):
    """Two people have completed it. They are owed 0.80 each, and bonuses of 1.25 and 30."""
    study = published(10, raters_per_pair=4)
    take_part(prolific, study, "ann", bonus="1.25")
    take_part(prolific, study, "bob", bonus=30)
    sync(study)
    return study


ONCE = {"ann": 125, "bob": 3000}


def bonuses(study):
    return list(study.batches.filter(kind="bonuses").values_list("state", flat=True))


def let_time_pass():
    PayBatch.objects.update(sent_at=F("sent_at") - timedelta(hours=1))


def wrongly_call_unpaid(prolific, study):
    prolific.is_slow = True
    prolific.fail(PAY, 500, after=True)
    pay_all(study)
    let_time_pass()
    sync(study)
    ledger.settle(study.batches.get(kind="bonuses"), went_through=False)
    prolific.catch_up()


def in_a_thread(action):
    def run():
        with scope.everywhere():
            action()
        connection.close()

    return threading.Thread(target=run)


def test_what_is_owed_is_sent_and_then_confirmed_when_prolific_shows_it(prolific, study):
    with pytest.raises(InputError, match=r"This pays 32\.85 USD, or about 45\.99 with fees"):
        payments.pay(study, Decimal("32.84"))
    prolific.is_slow = True
    pay_all(study)
    sent = ledger.totals_of(study)
    prolific.catch_up()
    pay_all(study)
    sync(study)
    confirmed = ledger.totals_of(study)
    assert (sent.approvals, sent.bonuses) == (ledger.Tallied(0, 2, 0), ledger.Summed(0, 31.25, 0))
    assert (confirmed.approvals, confirmed.bonuses) == (ledger.Tallied(0, 0, 2), ledger.Summed(0, 0, 31.25))
    assert (prolific.paid, prolific.count(APPROVE), twin_of(study).spent) == (ONCE, 1, Decimal("45.99"))
    assert (list(pay.unpaid_list(study, "approvals")), list(pay.unpaid_list(study, "bonuses"))) == ([], [])


def test_a_raised_bonus_sends_only_the_difference_and_a_lowered_one_nothing(prolific, study):
    pay_all(study)
    for name, bonus in (("ann", 2), ("bob", 1)):
        pay.set_pay(study.raters.get(panel_id=name), refusal="", bonus=Decimal(bonus))
    pay_all(study)
    assert prolific.paid == {"ann": 200, "bob": 3000}


def test_clicks_and_workers_at_the_same_moment_pay_once(prolific, study):
    together = threading.Barrier(4)

    def click_and_send():
        together.wait()
        payments.pay(Study.objects.get(), Decimal("32.85"))
        together.wait()
        with client_for(study.project_id) as own:  # as workers do that have lost their lease unawares
            sending.send_batches(Study.objects.get(), own)

    threads = [in_a_thread(click_and_send) for _ in range(4)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert (prolific.paid, study.batches.count(), prolific.count(PAY)) == (ONCE, 2, 1)


@pytest.mark.parametrize("status", [None, 408, 429, 500, 503])
@pytest.mark.parametrize("has_paid", [True, False])
def test_an_unknown_outcome_is_never_sent_again_without_a_person(prolific, study, status, has_paid):
    prolific.is_slow = True
    prolific.fail(PAY, status, after=has_paid)
    pay_all(study)
    queue.resume(twin_of(study).job)
    work()
    pay_all(study)
    batch = study.batches.get(kind="bonuses")
    assert (batch.state, prolific.count(PAY), list(pay.unpaid_list(study, "bonuses"))) == ("unknown", 1, [])
    with pytest.raises(InputError, match="takes some minutes"):
        ledger.settle(batch, went_through=False)

    prolific.catch_up()
    let_time_pass()
    sync(study)
    assert bonuses(study) == ["confirmed" if has_paid else "unknown"]
    with suppress(InputError):
        ledger.settle(batch, went_through=False)
    pay_all(study)
    assert prolific.paid == ONCE


def test_a_reply_that_comes_too_late_is_an_unknown_outcome(prolific, study, monkeypatch):
    gave_up = threading.Event()
    order(study)
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 2)
    prolific.on(PAY, gave_up.wait, after=True)
    work()
    gave_up.set()
    assert (bonuses(study), "ReadTimeout" in twin_of(study).problem) == (["unknown"], True)
    assert (sync(study), bonuses(study), prolific.paid) == ("", ["confirmed"], ONCE)


def test_a_person_who_wrongly_says_unpaid_still_pays_nobody_twice(prolific, study):
    wrongly_call_unpaid(prolific, study)
    pay_all(study)
    assert (prolific.paid, ledger.totals_of(study).bonuses) == (ONCE, ledger.Summed(0, 0, 31.25))


def test_bonuses_that_were_paid_by_hand_or_before_a_restored_backup_are_not_paid_again(prolific, study):
    prolific.of("bob")["bonus_payments"].append(1000)
    pay_all(study)
    assert prolific.paid == {"ann": 125, "bob": 2000}
    study.batches.all().delete()
    pay_all(study)
    assert (prolific.paid, ledger.totals_of(study).bonuses.owed) == ({"ann": 125, "bob": 2000}, 0)


def test_a_list_is_checked_against_prolific_too_after_an_admins_wrong_word(prolific, study):
    wrongly_call_unpaid(prolific, study)
    with pytest.raises(InputError, match="no bonuses left"):
        pay.take_list(study, "bonuses")


def test_a_wrong_word_that_bonuses_went_through_is_pointed_out_and_can_be_taken_back(prolific, study):
    prolific.fail(PAY, 500)
    pay_all(study)
    ledger.settle(batch := study.batches.get(kind="bonuses"), went_through=True)
    let_time_pass()
    sync(study)
    assert overview_of(study).warnings == ["Prolific still does not show all the bonuses of batch 2."]
    ledger.settle(batch, went_through=False)
    pay_all(study)
    assert (prolific.paid, overview_of(study).warnings) == (ONCE, [])


@pytest.mark.parametrize("route", ["list", "api"])
def test_an_approval_that_prolific_never_shows_is_owed_again(prolific, study, route):
    prolific.is_slow = True
    ledger.settle(pay.take_list(study, "approvals"), went_through=True) if route == "list" else pay_all(study)
    prolific.of("ann")["status"] = "APPROVED"
    assert (sync(study), list(pay.unpaid_list(study, "approvals"))) == ("", [])
    let_time_pass()
    assert (sync(study), list(pay.unpaid_list(study, "approvals"))) == ("", ["bob\n"])


def test_a_bonus_through_the_api_does_not_confirm_a_list_that_was_never_used(prolific, study):
    batch = pay.take_list(study, "bonuses")
    pay.set_pay(study.raters.get(panel_id="ann"), refusal="", bonus=Decimal("2.50"))
    pay_all(study)
    assert (bonuses(study), list(pay.list_of(batch))) == (["sent", "confirmed"], ["ann,1.25\n", "bob,30.00\n"])


def test_another_bill_with_the_same_sum_is_not_paid(study):
    bill = payments.bill_for(twin_of(study))
    for name, bonus in (("ann", 30), ("bob", "1.25")):
        pay.set_pay(study.raters.get(panel_id=name), refusal="", bonus=Decimal(bonus))
    with pytest.raises(InputError, match="has changed since you looked"):
        payments.pay(study, bill.amount, digest=bill.digest)


def test_payments_that_wait_while_prolific_is_down_say_so_and_can_be_cancelled(prolific, study):
    prolific.fail("GET studies/.*", 500)
    pay_all(study)
    assert "still queued: batch 1 and batch 2" in twin_of(study).problem
    ledger.settle(study.batches.get(kind="bonuses"), went_through=False)
    assert (sync(study), prolific.paid, ledger.totals_of(study).approvals.confirmed) == ("", {}, 2)


def test_one_refused_line_holds_up_nobody_else(prolific, study):
    prolific.fail(PREPARE, 400, text=f"{prolific.of('ann')['id']} did not take part")
    pay_all(study)
    assert (prolific.paid, bonuses(study)) == ({"bob": 3000}, ["confirmed", "failed"])
    assert list(pay.unpaid_list(study, "bonuses")) == ["ann,1.25\n"]


@pytest.mark.parametrize(("status", "owed"), [("TIMED-OUT", "3.25"), ("RETURNED", "1.25"), ("REJECTED", "0.00")])
def test_a_returned_submission_keeps_only_its_extra_bonus_and_a_rejected_one_none(prolific, study, status, owed):
    lifecycle.amend(study, study.design.changed(pay={"block_bonus": 2}))
    study.raters.update(blocks_done=2)
    prolific.finish("ann", status=status)
    sync(study)
    assert ledger.balances_of(study)[0].bonus_owed == Decimal(owed)


def test_a_refused_batch_is_owed_again_and_names_nobody(prolific, study):
    prolific.fail(PREPARE, 400, "fields", f"{prolific.of('ann')['id']} and bob are not in this study, {TOKEN}")
    pay_all(study)
    prolific.balance = 0
    pay_all(study)
    first, second = study.batches.filter(kind="bonuses")
    assert first.note == "Prolific refused (400). Error. field: R001 and R002 are not in this study, [hidden]."
    assert ("Insufficient funds" in second.note, bonuses(study), prolific.paid) == (True, ["failed"] * 2, {})
    prolific.balance = 10_000
    pay_all(study)
    assert prolific.paid == ONCE


def test_bonuses_that_prolific_reads_in_another_unit_are_not_paid(prolific, study):
    prepare = prolific._prepare_bonuses
    prolific._prepare_bonuses = lambda body: (201, prepare(body)[1] | {"amount": 312_500})
    pay_all(study)
    assert ("as 3,125.00 and not 31.25" in study.batches.last().note, prolific.count(PAY)) == (True, 0)


def test_calls_that_are_safe_to_repeat_are_repeated(prolific, study):
    prolific.fail(APPROVE, after=True)
    prolific.fail(PREPARE, 429, after=True, times=2)
    pay_all(study)
    assert (sync(study), prolific.paid, {each.state for each in study.batches.all()}) == ("", ONCE, {"confirmed"})


def test_a_worker_that_wakes_after_losing_its_lease_sends_nothing(prolific, study):
    def another_takes_over():
        Chunk.objects.filter(finished=False).update(leased_until=timezone.now() - timedelta(1))
        leases.work_on(leases.claim())

    def stall():
        (other := in_a_thread(another_takes_over)).start()
        other.join()

    prolific.on(PREPARE, stall, after=True)
    pay_all(study)
    assert (prolific.count(PREPARE), prolific.count(PAY), prolific.paid) == (2, 1, ONCE)


def test_batches_keep_to_prolifics_size_and_to_one_child_study(prolific, study, monkeypatch):
    monkeypatch.setitem(payments.MOST_LINES, "bonuses", 2)
    take_part(prolific, study, "cy", bonus=1)
    take_part(prolific, study, "di", bonus=2, child="c1")
    sync(study)
    pay_all(study)
    assert ([len(each) for each in prolific.batches.values()], prolific.paid) == (
        [2, 1, 1],
        ONCE | {"cy": 100, "di": 200},
    )


def test_a_list_and_the_api_share_one_ledger(prolific, study):
    batch = pay.take_list(study, "bonuses")
    pay_all(study)
    assert (list(pay.list_of(batch)), prolific.paid) == (["ann,1.25\n", "bob,30.00\n"], {})
    prolific.of("ann")["bonus_payments"].append(125)
    sync(study)
    ledger.settle(batch, went_through=False)
    pay_all(study)
    assert prolific.paid == {"bob": 3000}


def test_erasing_ids_keeps_the_ledger_and_no_sync_brings_them_back(prolific, study, monkeypatch):
    pay_all(study)
    take_part(prolific, study, "late", bonus=1)
    take_part(prolific, study, "byhand")
    prolific.of("byhand")["status"] = "APPROVED"
    sync(study)
    order(study)
    lifecycle.amend(study, study.design.changed(recruiting={"erase_ids_after": str(timezone.localdate())}))
    monkeypatch.setattr(timezone, "localdate", lambda: timezone.now().date() + timedelta(2))
    erase_if_due(study)
    assert (sync(study), prolific.paid, prolific.study["status"]) == ("", ONCE, "COMPLETED")
    totals, table = ledger.totals_of(study), "".join(pay.pay_table(study))
    assert (totals.approvals, totals.bonuses) == (ledger.Tallied(1, 0, 3), ledger.Summed(1, 0, 31.25))
    assert ("ann" in f"{table}{list(study.submissions.values())}", overview_of(study).mismatches) == (False, [])
    assert (twin_of(study).due_at, prolific.of("ann")["id"] in str(list(study.submissions.values()))) == (None, False)
    assert study.log.filter(text__contains="shows 1 rater as unpaid").exists()
    assert [row["bonus_confirmed"] for row in csv.DictReader(io.StringIO(table))] == ["1.25", "30.00", "0.00", "0.00"]


FAULTS = st.tuples(st.sampled_from([PREPARE, PAY, APPROVE]), st.sampled_from([None, 429, 500]), st.booleans())
STEPS = st.sampled_from(["pay", "pay", "sync", "raise", "show", "owe again", "list"]) | FAULTS


@hypothesis_settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=4, max_size=10))
@example([(PAY, 500, True), "pay", "raise", "pay", "owe again", "pay"])
def test_no_order_of_faults_and_clicks_pays_more_than_is_owed_and_the_end_pays_all(prolific, study, steps):
    """The examples build on each other, so that the ledger grows long."""

    def owe_again():
        prolific.catch_up()  # the wait before an admin may decide is there for this
        let_time_pass()
        sync(study)
        for batch in study.batches.filter(state__in=("unknown", "sent")):
            with suppress(InputError):
                ledger.settle(batch, went_through=False)

    def take_a_list():
        with suppress(InputError):
            pay.take_list(study, "bonuses")

    def due():
        return {each.panel_id: 100 * each.bonus for each in study.raters.all()}

    prolific.is_slow = True
    moves = {"pay": lambda: pay_all(study), "sync": lambda: sync(study), "show": prolific.catch_up}
    moves |= {"raise": lambda: Rater.objects.update(bonus=F("bonus") + 1), "owe again": owe_again, "list": take_a_list}
    for step in ("raise", *steps):
        moves[step]() if step in moves else prolific.fail(step[0], step[1], after=step[2])
        assert all(prolific.paid[name] <= cents for name, cents in due().items())
    prolific.faults.clear()
    owe_again()
    pay_all(study)
    assert prolific.paid == due()


def test_nothing_calls_prolific_without_a_token(prolific, study, settings):
    settings.PROLIFIC_TOKEN, calls = "", len(prolific.calls)
    for action in (lambda: sync(study), lambda: order(study)):
        with pytest.raises(InputError, match="no Prolific token"):
            action()
    lifecycle.move(study, Study.State.PAUSED)
    syncing.poll()
    assert (enter(prolific.start("x", child="c1")).status_code, len(prolific.calls)) == (403, calls)
