"""One rater's way through a study."""

import pytest
from django.urls import reverse

from oracle.core.errors import InputError
from oracle.platform import storage
from studies.design.questions import Response
from studies.models import Rater, Study, Trial
from studies.rating import actions, joining
from studies.rating.steps import Status
from studies.results.tallies import counted_trials, tally_of
from studies.setup import lifecycle
from tests.support.rows import a_rater, always, an_open_study, answer_all, assert_exactly_full, attentive, fill

pytestmark = pytest.mark.django_db


def answered():
    return Trial.objects.filter(state="answered")


def wrong(trial):
    return Response.NO if trial.expected == "yes" else Response.YES


def test_nothing_can_be_answered_before_the_instructions_or_out_of_order():
    rater = joining.join(an_open_study())
    assert actions.current_step(rater).status == Status.INSTRUCTIONS
    with pytest.raises(InputError, match="in order"):
        actions.answer(rater, 1, Response.YES)
    actions.begin(rater)
    with pytest.raises(InputError, match="in order"):
        actions.answer(rater, 4, Response.YES)
    with pytest.raises(InputError, match="no answer to this question"):
        actions.answer(rater, 1, Response.LEFT)
    assert not answered().exists()


def test_an_answer_sent_twice_is_one_row_with_the_same_reply_and_a_failed_check_counts_once():
    rater = a_rater(an_open_study(practice_trials=2, practice_mark=0))
    step = actions.current_step(rater)
    while step.trials:
        trial = step.trials[0]
        step = actions.answer(rater, trial.number, Response.NO)
        assert actions.answer(rater, trial.number, Response.YES) == step
    rater.refresh_from_db()
    assert set(answered().values_list("response", flat=True)) == {"no"}
    assert (answered().count(), rater.conduct.score.passed, rater.conduct.score.seen) == (10, 2, 3)


def test_practice_gives_feedback_and_a_second_try_and_counts_for_nothing():
    study = an_open_study(practice_trials=4)
    rater = a_rater(study)
    first = answer_all(rater, wrong, most=1)
    assert (first.feedback.right, first.feedback.outcome, first.done, first.total) == (False, "", 1, 4)
    again = answer_all(rater, most=3)
    assert (again.feedback.outcome, again.trials[0].practice, again.done) == ("again", True, 0)
    passed = answer_all(rater, most=4)
    assert (passed.feedback.outcome, passed.trials[0].practice, passed.total) == ("passed", False, 8)
    assert answer_all(rater, most=1).feedback is None
    rater.refresh_from_db()
    assert rater.conduct.answers == 1


def test_failing_practice_twice_ends_the_study_and_frees_the_places():
    study = an_open_study(practice_trials=4)
    step = answer_all(a_rater(study), always("yes"))
    assert (step.status, step.ending, step.feedback.outcome, answered().count()) == ("done", "practice", "failed", 8)
    assert not study.places.exclude(trial=None).exists()


def test_a_break_offers_another_block_until_the_cap_and_then_come_the_closing_questions():
    rater = a_rater(an_open_study(pairs=20, blocks_per_rater=2, closing_questions=["Why?", "How?"]))
    assert answer_all(rater).status == Status.BREAK
    assert actions.end_break(rater, go_on=True) == actions.end_break(rater, go_on=True)
    assert answer_all(rater).status == Status.CLOSING
    with pytest.raises(InputError, match="for each closing question"):
        actions.answer_closing_questions(rater, ["Shapes"])
    assert actions.answer_closing_questions(rater, ["Shapes", ""]).ending == "completed"
    rater.refresh_from_db()
    assert (rater.closing_answers, rater.blocks_done, rater.conduct.pairs) == (["Shapes", ""], 2, 10)


def test_with_fewer_pairs_left_than_a_block_holds_the_rater_still_completes():
    study = an_open_study(pairs=6, raters_per_pair=1)
    answer_all(a_rater(study))
    last = a_rater(study)
    assert (answer_all(last).ending, counted_trials(study).filter(rater=last).count()) == ("completed", 1)


def test_withdrawing_erases_every_answer_and_reopens_the_places():
    study = an_open_study(closing_questions=["Why?"], practice_trials=2)
    rater = a_rater(study)
    answer_all(rater)
    actions.answer_closing_questions(rater, ["My secret"])
    assert joining.withdraw(rater) == joining.withdraw(rater)
    rater.refresh_from_db()
    assert (rater.ending, rater.closing_answers, rater.stored_conduct) == ("withdrawn", None, {})
    assert (Trial.objects.count(), study.log.filter(text__contains="R001 withdrew").count()) == (0, 1)
    assert actions.end_break(rater, go_on=True).ending == "withdrawn"
    fill(study)
    assert_exactly_full(study)


def test_a_paused_study_keeps_the_answer_on_its_way_and_goes_on_later():
    study = an_open_study()
    rater = a_rater(study)
    lifecycle.move(study, Study.State.PAUSED)
    assert actions.answer(rater, 1, Response.YES).status == joining.refusal(study) == Status.PAUSED
    lifecycle.move(study, Study.State.OPEN)
    assert actions.current_step(rater).done == 1


def test_closing_gives_whoever_has_worked_their_completion_and_takes_no_more_answers():
    study = an_open_study()
    working, reading = a_rater(study), joining.join(study)
    answer_all(working, most=2)
    lifecycle.move(study, Study.State.CLOSED)
    assert actions.answer(working, 3, Response.YES).ending == "completed"
    assert (actions.current_step(reading).ending, answered().count()) == ("no_room", 2)
    assert joining.refusal(study) == Status.CLOSED


def test_a_timed_trial_is_shown_once_and_replaced_if_interrupted():
    study = an_open_study(exposure_ms=2000, identical=0, disjoint=0)
    rater = a_rater(study)
    with pytest.raises(InputError, match="not been shown"):
        actions.answer(rater, 1, Response.YES)
    assert actions.void(rater, 1).trials[0].number == 1  # a trial that was not shown cannot be skipped
    assert [actions.start_exposure(rater, 1), actions.start_exposure(rater, 1)] == [True, False]
    assert not actions.current_step(rater).after_void
    assert actions.void(rater, 1).trials[0].number == 2
    assert actions.current_step(rater).after_void
    held = study.places.filter(trial__rater=rater)
    assert (held.count(), held.filter(trial__number=1).exists()) == (5, False)


def test_a_device_that_spoils_every_display_ends_the_study():
    rater = a_rater(an_open_study(exposure_ms=100, practice_trials=2))
    step = actions.current_step(rater)
    while step.trials:
        actions.start_exposure(rater, step.trials[0].number)
        step = actions.void(rater, step.trials[0].number)
    assert (step.ending, rater.trials.filter(state="void").count()) == ("device", 10)


def test_picking_a_side_is_scored_by_where_the_altered_image_was():
    study = an_open_study(question="which_altered", repeat=0, rule="off")
    answer_all(a_rater(study), always("left"))
    assert {(trial.swapped, trial.choice) for trial in answered()} == {(True, "yes"), (False, "no")}
    assert sorted(answered().filter(kind="obvious").values_list("passed", flat=True)) == [False, True]


def test_a_preview_takes_no_place_and_enters_no_figure():
    study = an_open_study()
    assert answer_all(a_rater(study, origin=Rater.Origin.PREVIEW), always("no")).status == Status.DONE
    assert (tally_of(study).counted, tally_of(study).raters) == (0, 0)
    assert not study.places.exclude(trial=None).exists()


def test_a_pair_with_a_missing_file_is_set_aside_for_another_and_comes_back_on_reopening(client):
    study = an_open_study(identical=0, disjoint=0)
    rater = a_rater(study)
    item = actions.current_step(rater).trials[0].item
    sound, item.pair.image = item.pair.image, "lost.png"
    item.pair.save()
    assert client.get(f"{rater.get_absolute_url()}1/pictures/").status_code == 404
    assert (answer_all(rater).ending, counted_trials(study).count()) == ("completed", 5)
    assert (item.places.count(), "cannot be shown" in study.log.first().text) == (0, True)
    storage.copy(sound, "lost.png")
    lifecycle.move(study, Study.State.PAUSED)
    lifecycle.move(study, Study.State.OPEN)
    fill(study)
    assert_exactly_full(study)


def test_lost_storage_pauses_the_study(client, settings, tmp_path):
    study = an_open_study(pairs=30)
    rater = a_rater(study)
    settings.MEDIA_ROOT = tmp_path / "unmounted"
    while (step := actions.current_step(rater)).trials:
        assert client.get(f"{rater.get_absolute_url()}{step.trials[0].number}/pictures/").status_code == 404
    assert (step.status, study.items.filter(unshowable=True).count()) == (Status.PAUSED, 5)


def test_fast_answers_and_long_runs_are_flagged_and_exclude_nobody():
    study = an_open_study(long_run=8, rule="off")
    hasty, steady = a_rater(study), a_rater(study)
    for number in range(1, 9):
        actions.answer(hasty, number, Response.YES, {"response_ms": 399})
        actions.answer(steady, number, attentive(steady.trials.get(number=number)), {"response_ms": 400})
    hasty, steady = study.raters.order_by("number")
    assert (hasty.flags, hasty.excluded) == (["8 answers under 400 ms", "8 equal answers in a row"], False)
    assert steady.flags == []


def test_an_answer_comes_back_with_the_pictures_of_the_trial_after_next(client):
    rater = a_rater(an_open_study())
    first, second, third, fourth = rater.coming(4)

    def answer(trial, **headers):
        address = reverse("rate-answer", args=[rater.token, trial.number])
        return client.post(address, {"response": "yes"}, "application/json", headers=headers)

    def without_boundary(reply):
        return reply.content.replace(reply["Content-Type"].partition("=")[2].encode(), b"")

    reply = answer(first, Accept="multipart/form-data")
    assert without_boundary(reply) == without_boundary(
        client.get(reverse("rate-pictures", args=[rater.token, third.number]))
    )
    assert reply["Sightjury-Step"] == answer(first).text
    storage.delete(list(storage.walk()))
    assert [each["number"] for each in answer(second, Accept="multipart/form-data").json()["trials"]] == [
        third.number,
        fourth.number,
    ]
    assert actions.current_step(rater).done == 2
