import csv
import io
import re
from decimal import Decimal

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.test import Client
from django.urls import reverse

from oracle.core.errors import InputError
from studies.models import Invitation, Rater, Study
from studies.rating import actions, exclusion, joining
from studies.recruiting import pay
from studies.setup import lifecycle
from tests.support.panel import Panel
from tests.support.rows import a_draft, always, an_open_study, answer_all, attentive, leave

pytestmark = pytest.mark.django_db
AGREE = {"agree": "yes"}
CODES = {"completed_code": "DONE1", "return_code": "BACK1", "no_consent_code": "NOPE1"}


@pytest.fixture
def panel(settings):
    with Panel() as panel:
        for name, value in panel.settings.items():
            setattr(settings, name, value)
        yield panel


def link(study, query=""):
    return reverse("study-entry", args=[study.link]) + query


def from_prolific(study, person="p1"):
    Client().post(link(study, f"?PROLIFIC_PID={person}&STUDY_ID=s1&SESSION_ID=x{person}"), AGREE)
    return study.raters.get(panel_id=person)


def ending_of(rater):
    step = Client().get(reverse("rate-step", args=[rater.token])).json()
    return step["ending"], step["code"], step["url"]


def test_the_open_link_uses_nothing_up_before_consent_and_resumes_after_it(client):
    url = link(an_open_study())
    assert [client.get(url).status_code, client.head(url).status_code, client.post(url).status_code] == [200] * 3
    assert "Nothing was stored" in client.post(url, {"decline": "yes"}).text
    assert not Rater.objects.exists()
    assert client.post(url, AGREE).url == client.get(f"{url}?as=same").url == Rater.objects.get().get_absolute_url()


def test_without_cookies_a_consent_sent_twice_makes_one_rater():
    url = link(an_open_study())
    form = AGREE | {"visit": re.search(r'name="visit" value="(.+?)"', Client().get(url).text)[1]}
    assert Client().post(url, form).url == Client().post(url, form).url == Rater.objects.get().get_absolute_url()


def test_an_invitation_survives_a_mail_scanner_and_then_belongs_to_one_rater(researcher):
    study = an_open_study(via="invitations")
    for _ in range(2):
        researcher.post(reverse("study-recruiting", args=[study.pk]), {"labels": "=first\n\nsecond\nSecond"})
    rows = list(
        csv.DictReader(io.StringIO(researcher.get(reverse("study-invitations", args=[study.pk])).getvalue().decode()))
    )
    assert [row["label"] for row in rows] == ["'=first", "second"]
    url = rows[0]["link"]
    assert (Client().get(url).status_code, Rater.objects.count(), study.places.exclude(trial=None).count()) == (
        200,
        0,
        0,
    )
    assert Client().post(url, AGREE).url == Client().get(url).url == Rater.objects.get().get_absolute_url()
    for invitation in Invitation.objects.all():
        researcher.post(reverse("invitation-revoke", args=[invitation.pk]))
    assert [Client().get(row["link"]).status_code for row in rows] == [302, 404]
    assert Client().post(link(study), AGREE).status_code == 403


def test_a_panel_link_reopened_without_cookies_is_the_same_rater_at_the_same_place(panel):
    study = an_open_study(via="prolific", **CODES)
    rater = from_prolific(study)
    answer_all(rater, most=3)
    url = Client().get(link(study, "?prolific_pid=P1&STUDY_ID=s1&SESSION_ID=other")).url
    assert (url, Client().get(f"{url}step/").json()["done"], study.raters.count()) == (rater.get_absolute_url(), 3, 1)


@pytest.mark.parametrize("query", ["", "?PROLIFIC_PID={{%PROLIFIC_PID%}}", "?PROLIFIC_PID=a,9.99", "?PROLIFIC_PID=-1"])
def test_a_panel_link_without_a_usable_id_says_so(client, query):
    response = client.post(link(an_open_study(via="prolific", **CODES), query), AGREE)
    assert (response.status_code, "PROLIFIC_PID" in response.text, Rater.objects.count()) == (403, True, 0)


def test_each_ending_has_its_code_and_none_is_given_away_early(client, panel):
    study = an_open_study(5, via="prolific", practice_trials=2, raters_per_pair=1, device_code="SMALL1", **CODES)
    back = f"{panel.url}/complete?cc="
    assert f"{back}NOPE1" in client.post(link(study, "?PROLIFIC_PID=p0"), {"decline": "yes"}).text
    early = client.get(link(study, "?PROLIFIC_PID=p0")).text
    answer_all(failing := from_prolific(study, "p1"), always("yes"))
    actions.give_up_on_device(unfit := from_prolific(study, "p2"))
    working = from_prolific(study, "p3")
    early += client.get(working.get_absolute_url()).text + client.get(f"{working.get_absolute_url()}step/").text
    assert not any(code in early for code in CODES.values())
    answer_all(working)
    assert [ending_of(rater) for rater in (failing, unfit, working)] == [
        ("practice", "BACK1", f"{back}BACK1"),
        ("device", "SMALL1", f"{back}SMALL1"),
        ("completed", "DONE1", f"{back}DONE1"),
    ]
    assert f"{back}BACK1" in client.get(link(study, "?PROLIFIC_PID=late")).text


def test_a_prolific_study_cannot_open_without_a_completion_code():
    with pytest.raises(InputError, match="completion code"):
        lifecycle.move(a_draft(via="prolific"), Study.State.OPEN)


def test_a_secured_link_is_checked_once_and_the_id_comes_from_its_token(panel):
    study = an_open_study(via="prolific", secured=True, **CODES)
    address = f"http://testserver{link(study)}"
    token = panel.token(address + "?PROLIFIC_PID={{%PROLIFIC_PID%}}")
    consent = Client().get(link(study, f"?PROLIFIC_PID=forged&prolific_token={token}")).url
    panel.is_down = True
    assert "prolific_token" not in consent
    assert Client().post(consent[:-1], AGREE).status_code == 403
    Client().post(consent, AGREE)
    rater = Rater.objects.get()
    assert (rater.panel_id, rater.submission_id, panel.visits) == ("p1", "session-p1", ["/keys"])
    stale = Client().get(link(study, f"?prolific_token={panel.token(address, seconds=-3600)}"), follow=True)
    assert stale.redirect_chain[-1][0] == rater.get_absolute_url()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"seconds": -3600}, "expired"),
        ({"audience": "http://testserver/join/another/"}, "another audience"),
        ({"study": "s2"}, "another study"),
        ({"kid": "two"}, "not valid"),
        ({"key": rsa.generate_private_key(65537, 2048)}, "not valid"),
        ({"key": "a secret of at least thirty-two bytes", "algorithm": "HS256"}, "not valid"),
        ({}, "could not be fetched"),
    ],
)
def test_a_secured_link_with_a_fault_is_refused(client, panel, fault, message):
    study = an_open_study(via="prolific", secured=True, prolific_study="s1", audience="ours", **CODES)
    panel.is_down = not fault
    response = client.post(link(study, f"?prolific_token={panel.token(**{'audience': 'ours'} | fault)}"), AGREE)
    assert (response.status_code, message in response.text, Rater.objects.count()) == (403, True, 0)
    assert "not signed" in client.post(link(study, "?PROLIFIC_PID=p1&STUDY_ID=s1"), AGREE).text


def test_another_panel_has_its_own_parameter_and_way_back(client, panel):
    study = an_open_study(
        via="panel", id_parameter="survey_code", completed_url=panel.url + "/credit?who={id}&c={code}"
    )
    client.post(link(study, "?survey_code=a:1"), AGREE)
    answer_all(rater := Rater.objects.get())
    assert ending_of(rater) == ("completed", rater.code, f"{panel.url}/credit?who=a%3A1&c={rater.code}")


def test_excluded_raters_are_paid_and_a_rejection_needs_failed_instructed_responses(admin, researcher):
    study = an_open_study(
        20, via="prolific", instructed=2, blocks_per_rater=2, block_bonus=1.25, seconds_per_trial=30, **CODES
    )
    keen, excluded, careless, _unfinished = (from_prolific(study, name) for name in ("keen", "out", "bad", "gone"))
    answer_all(keen)
    actions.end_break(keen, go_on=True)
    answer_all(keen)
    answer_all(excluded, lambda trial: attentive(trial) if trial.kind == "instructed" else "not_sure")
    answer_all(careless, lambda trial: "no" if trial.expected == "yes" else "yes")

    def download(name):
        return admin.get(reverse("study-pay", args=[study.pk, name])).getvalue().decode()

    assert (study.raters.filter(excluded=True).count(), download("approvals")) == (2, "keen\nout\nbad\n")
    with pytest.raises(InputError, match="only after 2 failed instructed responses, and this rater failed 0"):
        pay.set_pay(excluded, refusal="Careless", bonus=Decimal(0))
    pay.set_pay(careless, refusal="Failed both", bonus=Decimal(9))
    pay.set_pay(keen, refusal="", bonus=Decimal(3))
    assert (download("approvals"), download("bonuses")) == ("keen\nout\n", "keen,4.25\n")
    assert [row["pay"] for row in csv.DictReader(io.StringIO(download("table")))] == ["yes", "yes", "no", "no"]
    assert researcher.get(reverse("study-pay", args=[study.pk, "table"])).status_code == 403
    assert b"keen" not in admin.get(reverse("report-file", args=[study.pk, "data", "json"])).getvalue()
    assert "keen" not in researcher.get(reverse("study-rater", args=[study.pk, 1])).text


def after_two_blocks(**settings):
    study = an_open_study(15, via="prolific", blocks_per_rater=3, block_bonus=2, **CODES, **settings)
    answer_all(rater := from_prolific(study))
    actions.end_break(rater, go_on=True)
    answer_all(rater)
    return study, rater


def owed(study):
    return list(pay.unpaid_list(study, "approvals")), list(pay.unpaid_list(study, "bonuses"))


def test_closing_pays_someone_who_finished_blocks_and_went_away():
    study, rater = after_two_blocks()
    leave(rater)
    exclusion.settle_absent_raters(study)
    assert owed(study) == ([], [])
    lifecycle.move(study, Study.State.CLOSED)
    assert owed(study) == (["p1\n"], ["p1,2.00\n"])


def test_a_device_that_fails_in_a_later_block_forfeits_nothing():
    study, rater = after_two_blocks(exposure_ms=100)
    step = actions.end_break(rater, go_on=True)
    while step.trials:
        actions.start_exposure(rater, step.trials[0].number)
        step = actions.void(rater, step.trials[0].number)
    assert (ending_of(rater)[:2], owed(study)) == (("completed", "DONE1"), (["p1\n"], ["p1,2.00\n"]))


def test_withdrawing_after_completing_keeps_the_completion_code():
    answer_all(rater := from_prolific(an_open_study(via="prolific", **CODES)))
    joining.withdraw(rater)
    assert ending_of(rater)[:2] == ("withdrawn", "DONE1")
