from collections import Counter
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oracle.core.errors import InputError
from studies import lifecycle, rating
from studies.design.checks import Choice
from studies.models import Answer, Rater, Study
from studies.rating import NoRoomError, Status
from studies.reports import counted_ratings, rater_rows, tally_of
from studies.stimuli import picture_for
from tests.rows import an_open_study, answer_all, attentive

pytestmark = pytest.mark.django_db


def leave(rater):
    Rater.objects.filter(pk=rater.pk).exclude(leased_until=None).update(leased_until=timezone.now() - timedelta(1))


def refusal(study, origin=Rater.Origin.PERSON):
    with pytest.raises(NoRoomError) as caught:
        rating.join(study, origin)
    return caught.value.status


def fill(study):
    while study.places.filter(trial=None).exists():
        answer_all(rating.join(study))


def assert_exactly_full(study):
    counted = list(Answer.objects.filter(trial__place__study=study).values_list("trial__item", "trial__rater"))
    assert len(set(counted)) == len(counted)
    assert list(Counter(item for item, _ in counted).values()) == [study.raters_per_pair] * study.pairs


def test_every_pair_gets_its_answers_with_sides_balanced_and_checks_uncounted():
    study = an_open_study(pairs=12)
    fill(study)
    assert_exactly_full(study)
    assert counted_ratings(study).counts().sum() == 24 < Answer.objects.count()
    assert all(item.trials.filter(kind="pair", swapped=True).count() == 1 for item in study.items.all())
    assert refusal(study) == Status.FULL


def test_an_identical_check_shows_one_picture_twice_and_a_repeat_swaps_the_sides():
    trials = rating.join(an_open_study()).trials
    identical, repeat = trials.get(kind="identical"), trials.get(kind="repeat")
    first = trials.get(kind="pair", item=repeat.item)
    assert picture_for(identical, "left") == picture_for(identical, "right")
    assert picture_for(repeat, "left") == picture_for(first, "right") != picture_for(first, "left")
    assert picture_for(repeat, "right") == picture_for(first, "left")


def test_an_answer_sent_twice_is_stored_once_and_gets_the_same_reply():
    rater = rating.join(an_open_study())
    assert rating.answer(rater, 1, Choice.YES) == rating.answer(rater, 1, Choice.NO)
    assert [answer.choice for answer in Answer.objects.all()] == ["yes"]
    with pytest.raises(InputError, match="in order"):
        rating.answer(rater, 4, Choice.YES)


def test_while_every_place_is_leased_a_newcomer_is_told_to_wait():
    study = an_open_study(pairs=5, raters_per_pair=1)
    first = rating.join(study)
    assert (refusal(study), study.raters.count()) == (Status.WAIT, 1)
    leave(first)
    answer_all(rating.join(study))
    assert_exactly_full(study)


def test_a_late_answer_is_kept_but_never_overfills_a_pair():
    study = an_open_study(pairs=5, raters_per_pair=1, identical_checks=0)
    late = rating.join(study)
    leave(late)
    answer_all(rating.join(study))
    assert rating.answer(late, 1, Choice.YES).status == Status.DONE
    assert Answer.objects.filter(trial__rater=late).count() == 1
    assert_exactly_full(study)


def test_a_rater_who_comes_back_goes_on_where_they_were():
    study = an_open_study()
    rater = rating.join(study)
    before = answer_all(rater, most=3)
    leave(rater)
    answer_all(rating.join(study))
    assert rating.current_step(rater).done == before.done == 3
    answer_all(rater)
    assert study.places.filter(trial__rater=rater).count() == 5


def test_failing_the_checks_reopens_the_places_and_keeps_the_answers():
    study = an_open_study(pairs=5)
    careless = rating.join(study)
    assert answer_all(careless, lambda trial: Choice.NO).status == Status.DONE
    [row] = rater_rows(study)
    assert (row.excluded, row.answers, row.checks.share, tally_of(study).counted) == (True, 5, 0.5, 0)
    fill(study)
    assert_exactly_full(study)


def test_a_repeat_is_passed_by_giving_the_same_answer_whatever_it_was():
    study = an_open_study(identical_checks=0)
    answer_all(rating.join(study), lambda trial: Choice.NOT_SURE)
    answer_all(rating.join(study), lambda trial: Choice.YES if trial.kind == "repeat" else Choice.NO)
    assert [row.repeats.share for row in rater_rows(study)] == [1, 0]


def test_a_break_offers_another_set_until_the_cap():
    rater = rating.join(an_open_study(pairs=20, sets_per_rater=2))
    assert answer_all(rater).status == Status.BREAK
    assert rating.end_break(rater, go_on=True) == rating.end_break(rater, go_on=True)
    assert answer_all(rater).status == Status.DONE
    assert rater.trials.filter(kind="pair").values("item").distinct().count() == 10


def test_a_paused_study_keeps_the_answer_on_its_way_and_a_closed_one_takes_none():
    study = an_open_study()
    rater = rating.join(study)
    lifecycle.move(study, Study.State.PAUSED)
    assert rating.answer(rater, 1, Choice.YES).status == refusal(study) == Status.PAUSED
    lifecycle.move(study, Study.State.CLOSED)
    assert rating.answer(rater, 2, Choice.YES).status == refusal(study) == Status.CLOSED
    assert Answer.objects.count() == 1


def test_a_timed_trial_is_shown_once_and_replaced_if_interrupted():
    study = an_open_study(exposure_ms=2000, identical_checks=0)
    rater = rating.join(study)
    with pytest.raises(InputError, match="not been shown"):
        rating.answer(rater, 1, Choice.YES)
    assert [rating.start_exposure(rater, 1), rating.start_exposure(rater, 1)] == [True, False]
    assert not rating.current_step(rater).after_void
    assert rating.void(rater, 1).trials[0].number == 2
    assert rating.current_step(rater).after_void
    held = study.places.filter(trial__rater=rater)
    assert (held.count(), held.filter(trial__number=1).exists()) == (5, False)


def test_a_preview_takes_no_place_and_enters_no_figure():
    study = an_open_study()
    assert answer_all(rating.join(study, Rater.Origin.PREVIEW)).status == Status.DONE
    assert (tally_of(study).counted, tally_of(study).raters, rater_rows(study)) == (0, 0, [])
    assert not study.places.exclude(trial=None).exists()


def test_an_opened_design_cannot_change():
    with pytest.raises(InputError, match="can no longer change"):
        lifecycle.save_draft(an_open_study())


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["join", "answer", "blunder", "leave"]), st.integers(0, 9)), max_size=25))
def test_whatever_raters_do_the_study_ends_exactly_full(events):
    with transaction.atomic():
        study, raters = an_open_study(pairs=7, set_size=4), []
        for event, number in events:
            if event == "join" or not raters:
                try:
                    raters.append(rating.join(study))
                except NoRoomError:
                    continue
            elif event == "leave":
                leave(raters[number % len(raters)])
            else:
                answer_all(
                    raters[number % len(raters)], attentive if event == "answer" else lambda _: Choice.NO, most=3
                )
        for rater in raters:
            answer_all(rater)
        fill(study)
        assert_exactly_full(study)
        assert not study.places.filter(trial__rater__excluded=True).exists()
        transaction.set_rollback(True)
