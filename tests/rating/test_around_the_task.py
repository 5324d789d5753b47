"""Screening, closing questions, the debrief, gold items, conditions and the erasure of ids."""

import json
from collections import Counter
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oracle.core.errors import InputError
from oracle.platform.jobs.queue import do_chores
from studies.design.checks import Kind
from studies.models import Rater, Study, Trial
from studies.publishing.publication import exporter_of
from studies.rating import actions, exclusion, joining
from studies.rating.joining import Visitor
from studies.recruiting.invitations import invite
from studies.results.reports import report_data_of
from studies.results.tallies import counted_trials
from studies.setup import drafting, lifecycle
from tests.release.comparing import csv_rows
from tests.support.api import get
from tests.support.rows import a_draft, a_rater, always, an_open_study, answer_all, fill, leave

pytestmark = pytest.mark.django_db

SCREENING = [
    {"text": "Age", "kind": "number", "lowest": 0, "highest": 120, "admit_from": 18.25},
    {"text": "Sight", "choices": ["Normal", "Corrected", "Poor"], "admit": ["Normal", "Corrected"]},
]
CLOSING = [{"text": "Used", "kind": "choices", "choices": ["Shape", "Colour", "Size"], "required": True}]
TIMED = [{"name": "Untimed"}, {"name": "Timed", "exposure_ms": 500, "note": "Be **quick**."}]


def post(client, rater, path, **body):
    return client.post(f"{rater.get_absolute_url()}{path}/", json.dumps(body), "application/json")


def table(study, name):
    return csv_rows(b"".join(report_data_of(study).tables[name].csv()).decode())


def test_screening_comes_first_and_the_page_does_not_say_who_is_let_in(client):
    rater = joining.join(an_open_study(screening=SCREENING))
    assert "18.25" not in client.get(rater.get_absolute_url()).text
    assert actions.begin(rater).status == "screening"
    with pytest.raises(InputError, match="in order"):
        actions.answer(rater, 1, "yes")
    for answers in (["", "0"], ["121", "0"], ["x", "0"], ["30", "3"], ["30", "0 1"], ["30"]):
        assert post(client, rater, "screening", answers=answers).status_code == 409
    assert post(client, rater, "screening", answers=["30.0", "1"]).json()["status"] == "instructions"
    assert [table(rater.study, "raters")[0][f"screening_{at}"] for at in (1, 2)] == ["30", "Corrected"]


@pytest.mark.parametrize("answers", [["18", "0"], ["40", "2"]])
def test_someone_screened_out_gets_that_code_no_debrief_and_no_second_try(client, answers):
    codes = {"via": "prolific", "completed_code": "DONE", "screened_code": "OUT"}
    study = an_open_study(screening=SCREENING, wording={"debrief": "The purpose"}, **codes)
    rater = joining.join(study, visitor=Visitor("panel:a", "a"))
    first, again = (post(client, rater, "screening", answers=each).json() for each in (answers, ["30", "0"]))
    assert (first == again, first["ending"], first["code"], first["debrief"]) == (True, "screened", "OUT", "")
    assert not study.places.exclude(trial=None).exists()
    joining.withdraw(rater)
    assert Rater.objects.get().screening_answers is None


def test_closing_answers_are_stored_in_the_researchers_words_and_the_debrief_comes_only_then(client):
    translations, debrief = [{"text": "Shape", "shown": "Form"}], "The **purpose** <script>"
    study = an_open_study(
        closing=CLOSING, closing_questions=["Why?"], translations=translations, wording={"debrief": debrief}
    )
    rater = a_rater(study)
    page = client.get(rater.get_absolute_url()).text
    assert ("Form" in page, "Shape" in page, "purpose" in page, answer_all(rater).status) == (
        True,
        False,
        False,
        "closing",
    )
    assert "needs an answer" in post(client, rater, "closing", answers=["So", ""]).json()["detail"]
    assert (
        post(client, rater, "closing", answers=["So", "2 0"]).json()["debrief"]
        == "<p>The <strong>purpose</strong> &lt;script&gt;</p>\n"
    )
    assert [table(study, "raters")[0][f"closing_{at}"] for at in (1, 2)] == ["So", "Shape; Size"]


@pytest.fixture
def golden():
    """The three pairs with the highest IoU are gold, and their answer is the unlikely No."""
    draft = a_draft(13, gold=[], practice_mark=0)
    names = list(draft.items.order_by("-value").values_list("name", flat=True)[:3])
    uses = ("example", "check", "practice")
    gold = [
        {"item": name, "answer": "No", "use": use, "why": f"Why {use}"} for name, use in zip(names, uses, strict=True)
    ]
    lifecycle.move(drafting.redesign(draft, gold=gold), Study.State.OPEN)
    return draft


def test_gold_items_teach_and_check_and_are_never_rated(golden, client):
    rater = a_rater(golden)
    url, names = rater.get_absolute_url(), [each.item for each in golden.design.gold]
    page = client.get(url).text
    assert ("Why example" in page, "Why check" in page, "Both show the roof" in page) == (True, False, False)
    assert [client.get(f"{url}examples/{at}/left.png").status_code for at in (0, 1, 2, 3)] == [200, 404, 404, 404]
    feedback = answer_all(rater, always("yes"), most=1).feedback
    assert (feedback.right, feedback.expected, feedback.note) == (False, "no", "Why practice")
    answer_all(rater)
    fill(golden)
    assert list(rater.trials.filter(kind=Kind.GOLD, practice=False).values_list("item__name", "passed")) == [
        (names[1], True)
    ]
    rated = {row["item"] for row in table(golden, "answers")}
    assert (len(rated), rated & set(names), len(table(golden, "items"))) == (10, set(), 10)


def test_a_gold_item_that_cannot_be_shown_is_dropped_and_not_given_another_picture(golden):
    rater = a_rater(golden)
    for trial in rater.trials.filter(kind=Kind.GOLD):
        lifecycle.set_aside(golden, trial.item, "a file is missing")
    assert answer_all(rater).ending == answer_all(a_rater(golden)).ending == "completed"
    assert not Trial.objects.filter(kind=Kind.GOLD, state="answered").exists()


def test_a_gold_item_must_be_one_of_the_sources_items():
    with pytest.raises(InputError, match="'nowhere' is not among this design's items"):
        drafting.redesign(a_draft(), gold=[{"item": "nowhere", "answer": "yes"}])


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(1, 3), st.integers(2, 3), st.lists(st.sampled_from(["leave", "fail", "withdraw", "finish"]), max_size=5)
)
@pytest.mark.slow
def test_whatever_raters_do_every_pair_ends_with_n_balanced_answers_in_each_condition(n, arms, events):
    study = an_open_study(6, raters_per_pair=n, block_size=3, conditions=[*TIMED, {"name": "Third"}][:arms])
    for event in events:
        if joining.refusal(study) is None:
            answer_all(
                rater := a_rater(study),
                always("not_sure")
                if event == "fail"
                else always("yes")
                if event == "leave"
                else lambda trial: trial.expected or "no",
                2 if event == "leave" else 99,
            )
            {"leave": leave, "withdraw": joining.withdraw}.get(event, id)(rater)
    fill(study)
    counted = list(counted_trials(study).values_list("item", "rater__condition", "swapped"))
    assert list(Counter(each[:2] for each in counted).values()) == [n] * 6 * arms
    assert set(Counter(counted).values()) <= {n // 2, -(-n // 2)}


def test_conditions_fill_evenly_in_a_random_order_and_each_sees_its_own_display(client):
    study = an_open_study(40, raters_per_pair=2, conditions=TIMED)
    raters = [a_rater(study) for _ in range(16)]
    turns = [(first.condition, second.condition) for first, second in zip(raters[::2], raters[1::2], strict=True)]
    assert set(turns) == {(0, 1), (1, 0)}
    for rater in raters[:2]:
        page, is_timed = client.get(rater.get_absolute_url()).text, rater.condition == 1
        assert ('data-exposure="500"' in page, "<strong>quick" in page) == (is_timed, is_timed)
        assert (actions.start_exposure(rater, 1), "Untimed" in page) == (is_timed, False)


@pytest.mark.slow
def test_the_report_sets_each_condition_against_the_first():
    study = an_open_study(30, block_size=30, raters_per_pair=3, repeat=0, conditions=[*TIMED, {"name": "Strict"}])
    cuts = (0.3, 0.3, 0.7)
    answer_all(a_rater(study))
    assert exporter_of(report_data_of(study)).publication.report.comparisons == []
    Rater.objects.all().delete()
    while joining.refusal(study) is None:
        rater = a_rater(study)
        cut = cuts[rater.condition] + 0.01 * rater.number
        answer_all(rater, lambda trial, cut=cut: trial.expected or ("yes" if trial.item.value > cut else "no"))
    same, strict = exporter_of(report_data_of(study)).publication.report.comparisons
    assert (same.names, strict.names) == (("Untimed", "Timed"), ("Untimed", "Strict"))
    gaps = [each.differences["neutral"] for each in (same, strict)]
    assert [each.difference.value for each in gaps] == pytest.approx([0, 0.4], abs=0.05)
    assert gaps[1].adjusted_p < 0.05 < gaps[0].adjusted_p


def test_the_lists_are_fixed_at_opening():
    study = an_open_study(conditions=TIMED)
    with pytest.raises(InputError, match="conditions list was fixed"):
        lifecycle.amend(study, study.design.changed(conditions=[]))


def test_ids_are_erased_after_the_day_and_the_answers_stay(admin, monkeypatch):
    today = timezone.localdate()
    study = an_open_study(via="panel", erase_ids_after=today.isoformat())
    others = an_open_study(erase_ids_after=today.isoformat()), an_open_study()
    for each in others:
        invite(each, ["Someone"])
    answer_all(a_rater(study, visitor=Visitor("panel:worker7", "WORKER7", "SUBMISSION7")))
    do_chores()
    assert Rater.objects.get().panel_id == "WORKER7"

    monkeypatch.setattr(timezone, "localdate", lambda: today + timedelta(1))
    assert joining.refusal(study) == "closed"
    do_chores()
    do_chores()
    study.refresh_from_db()
    assert not any(word in str(list(Rater.objects.values())).lower() for word in ("worker7", "submission7"))
    assert [each.invitations.get().label for each in others] == ["", "Someone"]
    assert (
        study.state,
        counted_trials(study).count(),
        study.log.filter(text__contains="Erased 1 panel id").count(),
    ) == ("closed", 5, 1)
    assert get(admin, f"studies/{study.pk}/pay/approvals/").getvalue() == b""
    with pytest.raises(InputError, match="has passed"):
        lifecycle.move(study, Study.State.OPEN)


def test_a_day_in_the_past_cannot_be_set_by_a_slip():
    study = an_open_study()
    with pytest.raises(InputError, match="has passed"):
        lifecycle.amend(study, study.design.changed(recruiting={"erase_ids_after": "2001-01-01"}))


def test_a_restored_raters_answers_take_places_that_a_leaver_frees_and_pages_say_how_many_count(admin):
    study = an_open_study(5, raters_per_pair=1)
    answer_all(careless := a_rater(study), always("not_sure"))
    answer_all(successor := a_rater(study), most=3)
    exclusion.overrule(careless, "count", "A fault of ours", None)
    pages = [
        study.get_absolute_url(),
        reverse("study-raters", args=[study.pk]),
        reverse("study-rater", args=[study.pk, 1]),
    ]
    assert all("0 of 5 counted" in admin.get(page).text for page in pages)
    assert "0 of 5 have a free place" in study.log.first().text
    actions.give_up_on_device(successor)
    freed = 5 - counted_trials(study).filter(rater=successor).count()
    assert (get(admin, f"studies/{study.pk}/raters/1/")["counted"], counted_trials(study).count()) == (freed, 5)


def test_an_exposure_can_be_asked_for_again_only_by_the_same_attempt():
    rater = a_rater(an_open_study(exposure_ms=500))
    assert [actions.start_exposure(rater, 1, attempt) for attempt in ("a", "a", "b", "")] == [True, True, False, False]
