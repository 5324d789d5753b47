"""Prolific's rules, and the ledger's lists, on a site that has no token."""

import csv
import io
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db.models import F
from django.test import Client

from oracle.core.errors import InputError
from studies.models import Rater, Study
from studies.rating import actions
from studies.recruiting import grounds, pay
from studies.setup import lifecycle
from studies.setup.checklist import checklist_of
from studies.setup.summaries import plan_for
from tests.recruiting.test_recruiting import CODES, ending_of, from_prolific, link
from tests.support.api import call, get
from tests.support.panel import Panel
from tests.support.rows import a_draft, always, an_open_study, answer_all

pytestmark = pytest.mark.django_db
DEFAULT_CHECKS = {"identical": 7, "disjoint": 7, "repeat": 6, "block_size": 80}


def completed(study, name, *choice):
    answer_all(rater := from_prolific(study, name), *choice)
    return Rater.objects.get(pk=rater.pk)


def refuse(rater, **options):
    pay.set_pay(rater, refusal="A reason", bonus=Decimal(0), **options)
    return Rater.objects.get(pk=rater.pk).refusal_ground


def test_lists_offer_only_what_is_unpaid_until_an_admin_says_that_one_was_not_used(admin):
    study = an_open_study(via="prolific", **CODES)
    path = f"studies/{study.pk}"

    def text(address, **options):
        return get(admin, f"{path}/{address}/", **options).getvalue().decode()

    def take(**options):
        return call(admin, "post", f"{path}/batches/", {"kind": "bonuses"}, **options)

    pay.set_pay(first := completed(study, "ann"), refusal="", bonus=Decimal("1.25"))
    assert (text("pay/bonuses"), text("pay/bonuses"), take()["amount"]) == ("ann,1.25\n", "ann,1.25\n", 1.25)
    assert (text("pay/bonuses"), "no bonuses left" in take(status=400)["detail"]) == ("", True)
    pay.set_pay(first, refusal="", bonus=Decimal(2))
    pay.set_pay(completed(study, "bob"), refusal="", bonus=Decimal(3))
    assert (take()["number"], text("batches/1/list"), text("batches/2/list")) == (
        2,
        "ann,1.25\n",
        "ann,0.75\nbob,3.00\n",
    )
    for number, outcome in ((1, "paid"), (2, "unpaid")):
        call(admin, "post", f"{path}/batches/{number}/settle/", {"outcome": outcome})
        get(admin, f"{path}/batches/{number}/list/", status=404)
    assert get(admin, f"{path}/ledger/")["bonuses"] == {"owed": 3.75, "sent": 0, "confirmed": 1.25}
    assert (text("pay/bonuses"), text("pay/approvals")) == ("ann,0.75\nbob,3.00\n", "ann\nbob\n")


def test_a_default_study_can_refuse_low_effort_but_not_an_honest_rater(admin):
    study = an_open_study(80, via="prolific", raters_per_pair=3, **DEFAULT_CHECKS, **CODES)
    careless, honest = completed(study, "careless", always("no")), completed(study, "honest")
    with pytest.raises(InputError, match="Nor were they exceptionally fast"):
        refuse(honest, ground="LOW_EFFORT")
    with pytest.raises(InputError, match="supports only: low effort throughout"):
        refuse(careless, ground="FAILED_CHECK")
    assert refuse(careless) == "LOW_EFFORT"
    assert "does nothing on Prolific until it is sent" in admin.get(f"/studies/{study.pk}/ledger/").text
    [row] = csv.DictReader(io.StringIO(admin.get(f"/studies/{study.pk}/pay/rejections/").getvalue().decode()))
    assert (row["panel_id"], row["category"], len(row["message"]) >= 100) == ("careless", "LOW_EFFORT", True)


def test_the_shortest_rejection_has_the_length_that_prolific_requires():
    assert len(grounds.rejection_message("")) >= 100


@pytest.mark.parametrize(("seconds", "ground"), [(20, {"TOO_QUICKLY"}), (560, set())])
def test_a_time_three_deviations_under_the_mean_is_a_ground(seconds, ground):
    """Beside 14 raters of 570 to 635 s, 20 s lies 3.6 deviations under the mean, and 560 s 1.8."""
    study = an_open_study(5, via="prolific", raters_per_pair=15, **CODES)
    raters = [completed(study, f"p{number}") for number in range(15)]
    for rater, took in zip(raters, [*range(570, 640, 5), seconds], strict=True):
        Rater.objects.filter(pk=rater.pk).update(joined_at=F("completed_at") - timedelta(seconds=took))
    assert set(grounds.grounds_for(study.raters.get(panel_id="p14"))) == ground


def test_skipping_the_questions_is_a_ground_and_failing_the_practice_is_not():
    study = an_open_study(via="prolific", practice_trials=2, **CODES)
    answer_all(left := from_prolific(study, "left"), most=4)
    assert refuse(left) == "NO_DATA"
    with pytest.raises(InputError, match=r"\(failed practice\) is a return on Prolific, and never a rejection"):
        refuse(completed(study, "failing", always("not_sure")))


@pytest.mark.parametrize(
    ("design", "setting", "words"),
    [
        ({"hourly_rate": 7.5}, "pay.hourly_rate", "floor of 8 USD"),
        ({"hourly_rate": 5.99, "currency": "£"}, "pay.hourly_rate", "floor of 6 GBP"),
        ({"currency": "EUR"}, "pay.currency", "GBP or USD"),
        ({"blocks_per_rater": 2, "seconds_per_trial": 60}, "pay.block_bonus", "a bonus of 0.27 or more"),
        ({"blocks_per_rater": 2, "seconds_per_trial": 60, "block_bonus": 0.27}, None, None),
        ({"hourly_rate": 6, "currency": "gbp"}, None, None),
        ({"hourly_rate": 1, "via": "panel"}, None, None),
    ],
)
def test_the_plan_and_the_checklist_check_the_currency_and_the_floor(design, setting, words):
    study = a_draft(**{"via": "prolific"} | CODES | design)
    concerns = [each for each in checklist_of(study, "").concerns if each.setting.startswith("pay.")]
    assert [(each.setting, words in each.text) for each in concerns] == ([(setting, True)] if setting else [])
    assert plan_for(study).pay_warnings == [each.text for each in concerns]


@pytest.mark.parametrize(("fee", "cost"), [(0, 4 * 0.8 * 1.428), (33.3, 4 * 0.8 * 1.333)])
def test_the_plan_includes_prolifics_fee(fee, cost):
    assert plan_for(a_draft(via="prolific", rule="off", fee_percent=fee)).cost == pytest.approx(cost)


def test_raters_who_take_too_long_for_the_reward_bring_a_warning():
    completed(study := an_open_study(via="prolific", **CODES), "slow")
    assert pay.pay_warnings(study) == []
    Rater.objects.update(joined_at=F("completed_at") - timedelta(minutes=8))
    assert "the median pay is 6.00 USD an hour" in pay.pay_warnings(study)[0]


def test_without_a_return_code_there_is_a_warning_and_still_a_way_back(settings):
    settings.PROLIFIC_COMPLETION_URL = "http://127.0.0.1/submissions/complete"
    study = an_open_study(via="prolific", practice_trials=2, completed_code="DONE1")
    assert "return_code" in [each.name for each in checklist_of(study, "").concerns]
    assert ending_of(completed(study, "failing", always("not_sure"))) == (
        "practice",
        "",
        "http://127.0.0.1/submissions/",
    )
    assert "return your submission there" in Client().post(link(study, "?PROLIFIC_PID=p2"), {"decline": "yes"}).text


def test_whoever_only_has_to_wait_is_shown_no_return_code(client):
    study = an_open_study(5, via="prolific", raters_per_pair=1, **CODES)

    def shown():
        page = client.get(link(study, "?PROLIFIC_PID=late")).text
        return "BACK1" in page, "Try again" in page

    actions.begin(rater := from_prolific(study))
    waiting = shown()
    lifecycle.move(study, Study.State.PAUSED)
    paused = shown()
    lifecycle.move(study, Study.State.OPEN)
    answer_all(rater)
    assert (waiting, paused, shown()) == ((False, True), (False, True), (True, False))


def test_child_studies_can_be_listed_and_each_raters_is_stored(client):
    study = an_open_study(via="prolific", prolific_study="parent; s1 c2", **CODES)
    assert (from_prolific(study).panel_study, study.design.recruiting.prolific_study) == ("s1", "parent, s1, c2")
    assert client.get(link(study, "?PROLIFIC_PID=p2&STUDY_ID=c3")).status_code == 403


@pytest.mark.parametrize(("workspace", "studies"), [("w1", ["child"]), ("w2", [])])
def test_a_signed_link_has_to_come_from_the_workspace(client, settings, workspace, studies):
    study = an_open_study(via="prolific", secured=True, prolific_workspace=workspace, audience="ours", **CODES)
    with Panel() as panel:
        settings.PROLIFIC_KEYS_URL = panel.settings["PROLIFIC_KEYS_URL"]
        reply = client.get(link(study, f"?prolific_token={panel.token('ours', study='child')}"))
    if reply.status_code == 302:
        client.post(reply.url, {"agree": "yes"})
    assert list(study.raters.values_list("panel_study", flat=True)) == studies
