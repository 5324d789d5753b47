"""Drafting, publishing, steering and filling a study on the stand-in for Prolific."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from oracle.models import Job
from oracle.platform import scope
from oracle.platform.deletion import delete
from studies.models import ProlificStudy, Study
from studies.rating import actions, exclusion
from studies.recruiting.prolific import drafts, publishing, syncing
from studies.recruiting.prolific.overview import overview_of
from studies.recruiting.prolific.places import blocks_to_fill
from studies.results.tallies import tally_of
from studies.setup import drafting, lifecycle
from studies.setup.summaries import plan_for
from tests.support.prolific import SHAPES
from tests.support.prolific_studies import SITE, arrive, enter, published, sync, take_part, twin_of
from tests.support.rows import a_draft, always, answer_all, assert_exactly_full

pytestmark = [pytest.mark.on_services, pytest.mark.slow]
CREATE, TRANSITION = "POST studies/", r"POST studies/\w+/transition/"


def test_a_draft_has_the_designs_link_codes_time_reward_and_devices(prolific):
    study = a_draft(via="prolific", completed_code="MINE", smallest_picture=300, most_at_once=7, prolific_project="p7")
    twin, sent, codes = drafts.draft(study, SITE), prolific.study, Study.objects.get().design.recruiting
    assert sent["external_study_url"] == (
        f"{SITE}/join/{study.link}/?PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}&STUDY_ID={{{{%STUDY_ID%}}}}"
        "&SESSION_ID={{%SESSION_ID%}}"
    )
    assert [(each["code"], each["code_type"], each["actions"][0]["action"]) for each in sent["completion_codes"]] == [
        ("MINE", "COMPLETED", "MANUALLY_REVIEW"),
        (codes.return_code, "OTHER", "REQUEST_RETURN"),
        (codes.no_consent_code, "NO_CONSENT", "REQUEST_RETURN"),
        (codes.device_code, "INCOMPATIBLE_DEVICE", "REQUEST_RETURN"),
    ]
    terms = ("estimated_completion_time", "reward", "total_available_places", "device_compatibility", "project")
    assert [sent[name] for name in terms] == [4, 80, 4, ["desktop"], "p7"]
    assert sent["submissions_config"] == {"max_concurrent_submissions": 7}
    assert ("about 4 minutes" in sent["description"], study.name in sent["name"]) == (True, False)
    assert (twin.cost, twin.balance, twin.currency, prolific.balance) == (Decimal("4.48"), 1000, "USD", 100_000)


def test_the_plan_costs_what_prolific_charges(prolific):
    study = a_draft(via="prolific", fee_percent=40, rule="off")
    assert plan_for(study).cost == pytest.approx(float(drafts.draft(study, SITE).cost))


@pytest.mark.parametrize(("status", "after"), [(None, True), (500, True), (429, True), (500, False), (429, False)])
def test_drafting_again_after_any_failure_makes_no_second_draft(prolific, status, after):
    prolific.studies |= {f"other{n}": {"id": f"other{n}", "parent": "x"} for n in range(60)}  # so ours is on page 3
    study = a_draft(via="prolific")
    prolific.fail(CREATE, status, after=after)
    if status != 429:
        with pytest.raises(InputError, match="Prolific"):
            drafts.draft(study, SITE)
    assert {drafts.draft(study, SITE).remote_id for _ in range(2)} == {prolific.study["id"]}


def test_a_second_click_while_the_draft_is_on_its_way_makes_none(prolific):
    study, refusals = a_draft(via="prolific"), []

    def click_again():
        with scope.everywhere(), pytest.raises(InputError) as refusal:
            drafts.draft(Study.objects.get(), SITE)
        refusals.append(str(refusal.value))
        connection.close()

    prolific.on(CREATE, click_again)
    drafts.draft(study, SITE)
    assert (len(prolific.studies), refusals) == (1, ["A draft is on its way to Prolific. Try again in a minute."])


def test_a_changed_design_has_to_be_drafted_again_and_keeps_edits_made_on_prolific(prolific):
    drafts.draft(study := a_draft(via="prolific"), SITE)
    prolific.study["description"] = "Edited there"
    drafting.redesign(study, pay={"hourly_rate": 15}, task={"raters_per_pair": 3})
    with pytest.raises(InputError, match="differs from the design in its reward and places"):
        publishing.quote(study)
    assert (drafts.draft(study, SITE).cost, prolific.study["description"]) == (Decimal("8.40"), "Edited there")
    prolific.studies.clear()
    assert drafts.draft(study, SITE).remote_id == prolific.study["id"]


@pytest.mark.parametrize(
    ("currency", "design", "message"),
    [
        ("GBP", {}, "pays in GBP, and the design says USD"),
        ("USD", {"hourly_rate": 7.99}, "under Prolific's floor of 8 USD"),
        ("USD", {"completed_code": "A", "device_code": "A"}, "has to differ"),
        ("USD", {"via": "link"}, "does not recruit through Prolific"),
    ],
)
def test_a_design_that_prolific_would_misread_is_not_sent(prolific, currency, design, message):
    prolific.currency = currency
    with pytest.raises(InputError, match=message):
        drafts.draft(a_draft(**{"via": "prolific"} | design), SITE)
    assert not prolific.studies


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_error_gives_a_message(prolific, shape):
    prolific.fail(CREATE, 400, shape, "The reward is too low")
    with pytest.raises(InputError, match=r"^Prolific refused \(400\)") as refusal:
        drafts.draft(a_draft(via="prolific"), SITE)
    assert ("The reward is too low." in str(refusal.value), "<" in str(refusal.value)) == (shape != "html", False)


def test_publishing_needs_the_amount_an_admin_and_the_money(prolific):
    cost = drafts.draft(study := a_draft(via="prolific"), SITE).cost
    for amount, budget, message in [
        (None, None, "reserves 4.48 USD for 4 places"),
        (cost - 1, None, "Confirm that amount"),
        (cost, cost - 1, "cost 4.48 USD already"),
    ]:
        with pytest.raises(InputError, match=message):
            publishing.publish(study, amount, budget)
    prolific.balance = 447
    with pytest.raises(InputError, match=r"workspace has 4\.47"):
        publishing.publish(study, cost, None)
    assert (prolific.study["status"], Study.objects.get().state) == ("UNPUBLISHED", "draft")
    prolific.balance = 1000
    prolific.fail(TRANSITION, after=True)
    for _ in range(2):
        publishing.publish(study, cost, None)
    assert (prolific.study["status"], Study.objects.get().state, prolific.balance) == ("ACTIVE", "open", 552)


def test_the_live_service_is_not_given_a_link_that_only_this_machine_can_open(prolific, monkeypatch):
    drafts.draft(study := a_draft(via="prolific"), "http://127.0.0.1:8000")
    monkeypatch.setattr(publishing, "is_stand_in", lambda: False)
    with pytest.raises(InputError, match="Only this machine can open"):
        publishing.quote(study)


def test_a_workspace_that_cannot_sign_links_is_found_out_before_anyone_is_turned_away(prolific):
    drafts.draft(study := a_draft(via="prolific", secured=True), SITE)
    with pytest.raises(InputError, match="Only some workspaces"):
        publishing.quote(study)
    prolific.can_sign = True
    drafts.draft(study, SITE)
    assert publishing.quote(study).workspace == "w1"


def test_prolific_pauses_starts_and_stops_with_the_study(prolific):
    study, seen = published(), []
    with pytest.raises(InputError, match="Close it first"):
        delete(Study.objects.get())
    for state in ("paused", "open", "closed"):
        lifecycle.move(study, Study.State(state))
        seen.append(prolific.study["status"])
    assert (seen, sync(study), twin_of(study).due_at) == (["PAUSED", "ACTIVE", "COMPLETED"], "", None)
    delete(Study.objects.get())
    assert not Job.objects.filter(kind="prolific").exists()


def test_a_pause_that_prolific_missed_is_shown_and_then_sent_by_a_poll(prolific, researcher):
    study = published()
    prolific.fail(TRANSITION, 500)
    page = researcher.post(f"/studies/{study.pk}/pause/", follow=True).text
    assert ("Prolific has not been told that the study is paused" in page, prolific.study["status"]) == (True, "ACTIVE")
    syncing.poll()
    assert (twin_of(study).problem, prolific.study["status"]) == ("", "PAUSED")
    calls = len(prolific.calls)
    syncing.poll()
    assert (len(prolific.calls), Job.objects.filter(kind="prolific").count()) == (calls, 1)


@pytest.mark.parametrize("status", ["PAUSED", "COMPLETED"])
def test_what_a_person_halted_on_prolific_stays_halted(prolific, status):
    study = published(budget=100)
    take_part(prolific, study, "careless", always("not_sure"))
    prolific.study["status"] = status
    assert (sync(study), prolific.study["status"], prolific.study["total_available_places"]) == ("", status, 4)
    assert "on Prolific itself" in overview_of(study).warnings[0]


def test_terms_that_prolific_has_fixed_cannot_change_here(prolific):
    study = published()
    for section, change in [
        ("recruiting", {"completed_code": "NEW"}),
        ("pay", {"currency": "GBP"}),
        ("pay", {"hourly_rate": 20}),
    ]:
        with pytest.raises(InputError, match=r"Prolific|published"):
            lifecycle.amend(study, study.design.changed(**{section: change}))
    lifecycle.amend(study, study.design.changed(recruiting={"most_at_once": 3}))
    sync(study)
    assert prolific.study["submissions_config"] == {"max_concurrent_submissions": 3}


def run_to_the_end(prolific, study, careless=(), goes_on=True):
    """Let people in whenever Prolific has room, with a sync after each step. Return how many came."""
    for number in range(20):
        assert sync(study) == ""
        if not prolific.has_room():
            return number
        rater = arrive(prolific, study, name := f"p{number}")
        sync(study)
        choice = [always("not_sure")] if number in careless else []
        while (step := answer_all(rater, *choice)).status in ("break", "wait"):
            if actions.end_break(rater, go_on=goes_on and step.status == "break").status == "done":
                break
        prolific.finish(name, study.design.recruiting.completed_code)
    raise AssertionError("Prolific never ran out of places.")


@pytest.mark.parametrize(
    ("design", "careless", "goes_on", "people"),
    [
        ({}, (), True, 4),
        ({}, (0, 3), True, 6),
        ({"block_size": 8}, (), True, 4),
        ({"blocks_per_rater": 2, "block_bonus": 1}, (), True, 2),
        ({"blocks_per_rater": 2, "block_bonus": 1}, (), False, 4),
        ({"conditions": [{"name": "A"}, {"name": "B"}]}, (1,), True, 9),
    ],
)
def test_it_buys_exactly_the_places_that_fill_the_study(prolific, design, careless, goes_on, people):
    study = published(budget=100, **design)
    assert run_to_the_end(prolific, study, careless, goes_on) == people == prolific.study["total_available_places"]
    assert (tally_of(study).is_complete, twin_of(study).may_recruit) == (True, False)


def test_an_adaptive_study_gets_places_for_its_rounds_and_then_stops(prolific):
    adaptive = {"enabled": True, "pilot_pairs": 20, "round_answers": 20, "most_answers": 80, "width": 1e-6}
    study = published(40, budget=100, block_size=20, **adaptive)
    assert prolific.study["total_available_places"] == 2
    run_to_the_end(prolific, study)
    study.refresh_from_db()
    assert (tally_of(study).counted, tally_of(study).is_complete, twin_of(study).may_recruit) == (80, True, False)


def test_places_stop_at_the_budget_and_go_on_when_it_is_raised(prolific):
    study = published(budget="5.60")  # five places
    assert run_to_the_end(prolific, study, careless=(0, 1)) == 5
    assert overview_of(study).warnings == ["The study needs 1 more place, which takes a budget of about 6.72 USD."]
    publishing.set_budget(study, Decimal("6.71"))
    assert (sync(study), prolific.study["total_available_places"]) == ("", 5)
    publishing.set_budget(study, Decimal("6.72"))
    sync(study)
    take_part(prolific, study, "last")
    assert_exactly_full(study)


def test_no_place_is_added_without_a_budget_or_for_someone_who_will_give_theirs_back(prolific):
    study = published(practice_trials=2)
    answer_all(arrive(prolific, study, "failing"), always("not_sure"))
    prolific.start("reading the consent")
    assert (sync(study), twin_of(study).places_lacking) == ("", 0)
    take_part(prolific, study, "careless", lambda trial: trial.expected if trial.practice else "not_sure")
    assert (sync(study), twin_of(study).places_lacking, prolific.study["total_available_places"]) == ("", 1, 4)


def test_a_complete_study_stops_and_starts_again_for_a_later_exclusion(prolific):
    study = published(budget=100)
    prolific.study["total_available_places"] = 5
    first, *_ = (take_part(prolific, study, f"p{number}") for number in range(4))
    assert (sync(study), prolific.study["status"]) == ("", "COMPLETED")
    exclusion.overrule(first, "exclude", "A test", None)
    assert (sync(study), prolific.has_room()) == ("", True)
    take_part(prolific, study, "p4")
    assert (sync(study), prolific.study["status"]) == ("", "COMPLETED")


def test_a_closed_study_is_never_made_to_recruit_again(prolific):
    study = published(budget=100)
    take_part(prolific, study, "careless", always("not_sure"))
    prolific.on("GET submissions/", lambda: (Study.objects.update(state="closed"), connection.close()))
    sync(study)
    assert prolific.study["total_available_places"] == 4


def test_a_returned_place_frees_its_slots_at_once(prolific):
    study = published()
    arrive(prolific, study, "gone")
    prolific.finish("gone", status="RETURNED")
    sync(study)
    assert tally_of(study).leased == 0


def test_every_page_of_submissions_is_read_through_429s(prolific):
    study = published()
    prolific.study["total_available_places"] = 100
    for number in range(60):
        prolific.start(f"p{number}")
    prolific.fail("GET submissions/", 429, times=3)
    assert (sync(study), overview_of(study).submissions) == ("", {"ACTIVE": 60})
    prolific.fail("GET submissions/", 429, times=5)
    assert "Prolific is busy" in sync(study)
    assert twin_of(study).due_at < timezone.now() + timedelta(minutes=2)


def test_a_list_that_is_shorter_than_prolifics_count_adds_no_place(prolific):
    study = published(budget=100)
    take_part(prolific, study, "careless", always("not_sure"))
    prolific.start("unknown", child="c1")
    assert ("counts 2 submissions but lists 1" in sync(study), prolific.study["total_available_places"]) == (True, 4)


def test_a_quota_samples_child_studies_are_let_in_and_others_are_not(prolific):
    study = published()
    assert take_part(prolific, study, "p1", child="c1").panel_study == "c1"
    foreign = prolific.start("p2").replace(prolific.study["id"], "other")
    assert ("another study" in enter(foreign).text, study.raters.count()) == (True, 1)
    sync(study)
    assert (twin_of(study).children, overview_of(study).submissions) == (["c1"], {"ACTIVE": 1, "AWAITING REVIEW": 1})


def test_a_study_made_by_hand_is_taken_over_but_not_by_a_copy(prolific):
    study = published()
    ProlificStudy.objects.all().delete()
    lifecycle.amend(study, study.design.changed(recruiting={"prolific_study": prolific.study["id"]}))
    take_part(prolific, study, "p1")
    assert (sync(study), overview_of(study).payable) == ("", 0.8)
    with pytest.raises(InputError, match="sends its participants to another link"):
        drafts.draft(drafting.copy_as_draft(study, None), SITE)


def test_closing_stops_a_study_made_by_hand_even_if_prolific_is_down_at_first(prolific):
    study = published()
    ProlificStudy.objects.all().delete()
    prolific.fail("GET studies/.*", 500, times=3)
    lifecycle.amend(study, study.design.changed(recruiting={"prolific_study": prolific.study["id"]}))
    lifecycle.move(study, Study.State.CLOSED)
    assert "has not been told that the study is closed" in overview_of(study).problem
    for _ in range(2):
        ProlificStudy.objects.exclude(due_at=None).update(due_at=timezone.now())
        syncing.poll()
    assert (overview_of(study).problem, prolific.study["status"]) == ("", "COMPLETED")


def test_a_draft_that_is_published_on_prolific_itself_waits_until_the_study_opens(prolific):
    drafts.draft(study := a_draft(via="prolific"), SITE)
    prolific.study["status"] = "ACTIVE"
    ProlificStudy.objects.exclude(due_at=None).update(due_at=timezone.now())
    syncing.poll()
    assert (prolific.study["status"], "until you open" in overview_of(study).warnings[0]) == ("PAUSED", True)
    lifecycle.move(study, Study.State.OPEN)
    assert prolific.study["status"] == "ACTIVE"


def test_a_draft_that_was_just_published_on_prolific_itself_keeps_its_study_from_being_deleted(prolific, researcher):
    drafts.draft(study := a_draft(via="prolific"), SITE)
    prolific.study["status"] = "ACTIVE"
    assert "has not been stopped on Prolific" in researcher.post(f"/studies/{study.pk}/delete/").text
    prolific.study["status"] = "COMPLETED"
    sync(study)
    assert researcher.delete(f"/api/v1/studies/{study.pk}/").status_code == 204


@pytest.mark.parametrize(("status", "after"), [("SCHEDULED", "UNPUBLISHED"), ("PUBLISHING", "PUBLISHING")])
def test_closing_cancels_a_scheduled_start_or_says_that_it_has_to_wait(prolific, status, after):
    study = published()
    prolific.study["status"] = status
    lifecycle.move(study, Study.State.CLOSED)
    assert (prolific.study["status"], bool(twin_of(study).problem)) == (after, status == after)


def test_a_full_study_is_only_paused_while_someone_is_at_the_closing_questions(prolific):
    study = published(most_raters=1, closing_questions=["Why?"])
    prolific.study["total_available_places"] = 2
    answer_all(rater := arrive(prolific, study, "p1"))
    assert (sync(study), prolific.study["status"]) == ("", "PAUSED")
    actions.answer_closing_questions(rater, ["Because"])
    assert (sync(study), prolific.study["status"]) == ("", "COMPLETED")


def test_the_designs_workspace_gives_the_balance_where_prolific_names_none(prolific):
    prolific.fail("GET (workspaces/|projects/.*)", 404, times=9)
    assert drafts.draft(a_draft(via="prolific", prolific_workspace="w1"), SITE).balance == 1000


@given(st.lists(st.integers(1, 5), max_size=30), st.integers(1, 12))
def test_the_count_of_blocks_is_that_of_handing_them_out_one_by_one(free, size):
    left, blocks = list(free), 0
    while left := [slots for slots in left if slots]:
        left, blocks = [slots - (at < size) for at, slots in enumerate(left)], blocks + 1
    assert blocks_to_fill(free, size) == blocks


def test_the_page_asks_before_it_stops_a_study_on_prolific_although_nobody_is_at_work(prolific, researcher):
    url = reverse("study-close", args=[published().pk])
    page = researcher.post(url).text
    assert ("stops it on Prolific" in page, "at work" in page, prolific.study["status"]) == (True, False, "ACTIVE")
    researcher.post(url, {"sure": "yes"})
    assert prolific.study["status"] == "COMPLETED"
