"""Whatever raters and researchers do, every pair ends with exactly N counted answers."""

from contextlib import suppress

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oracle.core.errors import InputError
from studies.design.questions import Response
from studies.models import Trial
from studies.rating import actions, exclusion, joining
from studies.rating.steps import Status
from studies.results.tallies import counted_trials, tally_of
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from tests.support.rows import a_rater, always, an_open_study, answer_all, assert_exactly_full, attentive, fill, leave

pytestmark = pytest.mark.django_db


def amend(study, **task):
    lifecycle.amend(study, study.design.changed(task=task))


def is_excluded(rater):
    rater.refresh_from_db()
    return rater.excluded


def test_every_pair_gets_its_answers_with_sides_balanced_and_checks_uncounted():
    study = an_open_study(pairs=12, raters_per_pair=3)
    fill(study)
    assert_exactly_full(study)
    assert counted_trials(study).count() == 36 < Trial.objects.filter(state="answered").count()
    assert counted_trials(study).filter(swapped=True).count() == 18
    assert joining.refusal(study) == Status.FULL


def test_while_every_place_is_leased_people_are_told_to_wait_and_leavers_places_return():
    study = an_open_study(pairs=10, raters_per_pair=1, blocks_per_rater=2)
    quick, silent = a_rater(study), a_rater(study)
    assert answer_all(quick).status == joining.refusal(study) == Status.WAIT
    with pytest.raises(joining.NoRoomError, match="wait"):
        joining.join(study)
    leave(silent)
    assert actions.current_step(quick).status == Status.BREAK
    actions.end_break(quick, go_on=True)
    assert (answer_all(quick).ending, study.raters.count()) == ("completed", 2)
    assert_exactly_full(study)


def test_a_waiting_rater_may_finish_with_their_code():
    study = an_open_study(pairs=10, raters_per_pair=1, blocks_per_rater=2)
    quick, _ = a_rater(study), a_rater(study)
    answer_all(quick)
    assert actions.end_break(quick, go_on=False).ending == "completed"


def test_a_late_answer_is_kept_never_overfills_a_pair_and_counts_if_a_place_opens():
    study = an_open_study(pairs=5, raters_per_pair=1, identical=0, disjoint=0)
    late = a_rater(study)
    leave(late)
    other = a_rater(study)
    answer_all(other)
    assert actions.answer(late, 1, Response.YES).status == Status.DONE
    assert_exactly_full(study)
    joining.withdraw(other)
    assert [trial.rater for trial in counted_trials(study)] == [late]


def test_a_rater_who_comes_back_goes_on_where_they_were():
    study = an_open_study()
    rater = a_rater(study)
    before = answer_all(rater, most=3)
    leave(rater)
    answer_all(a_rater(study))
    assert actions.current_step(rater).done == before.done == 3
    answer_all(rater)
    assert study.places.filter(trial__rater=rater).count() == 5


@pytest.mark.parametrize("response", ["yes", "no", "not_sure"])
def test_one_answer_to_everything_is_excluded_but_kept_and_still_completes(response):
    study = an_open_study(pairs=5)
    careless = a_rater(study)
    assert answer_all(careless, always(response)).ending == "completed"
    assert (is_excluded(careless), careless.conduct.pairs, tally_of(study).counted) == (True, 5, 0)
    fill(study)
    assert_exactly_full(study)


def test_someone_who_leaves_half_way_is_judged_on_the_checks_that_they_met():
    study = an_open_study(pairs=20, block_size=20, identical=5, disjoint=5)
    careless = a_rater(study)
    answer_all(careless, always("not_sure"), most=8)
    assert tally_of(study).counted > 0
    leave(careless)
    exclusion.settle_absent_raters(study)
    assert (is_excluded(careless), tally_of(study).counted) == (True, 0)


def test_the_papers_rule_is_over_all_blocks_even_with_a_night_between_them():
    study = an_open_study(pairs=20, blocks_per_rater=4, identical=4, disjoint=0, rule="paper")
    rater = a_rater(study)
    slip = rater.trials.filter(kind="identical").first()
    assert answer_all(rater, lambda trial: Response.NO if trial == slip else attentive(trial)).status == Status.BREAK
    leave(rater)
    exclusion.settle_absent_raters(study)
    assert is_excluded(rater)  # 4 of 5, if they never return
    while actions.end_break(rater, go_on=True).trials:
        answer_all(rater)
    assert (is_excluded(rater), rater.conduct.score.share, tally_of(study).counted) == (False, 0.95, 20)


def test_overruling_needs_a_reason_is_logged_and_never_overfills():
    study = an_open_study(pairs=5)
    careless = a_rater(study)
    answer_all(careless, always("yes"))
    with pytest.raises(InputError, match="reason"):
        exclusion.overrule(careless, "count", " ", None)
    exclusion.overrule(careless, "count", "Colour-blind", None)
    assert (tally_of(study).counted, study.log.first().text) == (5, "The answers of R001 are counted: Colour-blind")
    exclusion.overrule(careless, "", "A mistake", None)
    fill(study)
    exclusion.overrule(careless, "count", "After all", None)
    assert_exactly_full(study)
    assert not counted_trials(study).filter(rater=careless).exists()


def test_raising_n_and_the_caps_takes_effect_and_is_logged():
    study = an_open_study(pairs=15, raters_per_pair=1, most_raters=1)
    first = a_rater(study)
    assert (answer_all(first).more, joining.refusal(study)) == (False, Status.FULL)
    amend(study, blocks_per_rater=2)
    assert actions.current_step(first).more
    actions.end_break(first, go_on=True)
    assert not answer_all(first).more
    lifecycle.set_cap(first, 3)
    assert actions.end_break(first, go_on=True).status == Status.TRIAL
    answer_all(first)
    amend(study, raters_per_pair=2, blocks_per_rater=1, most_raters=None)
    fill(study)
    assert_exactly_full(study)
    assert {"Raters for each pair: 1 → 2.", "Most blocks for R001: 2 → 3.", "Most raters: 1 → none."} < {
        entry.text for entry in study.log.all()
    }


def test_lowering_n_keeps_the_spare_answers_and_raising_it_counts_them_again():
    study = an_open_study(pairs=5, raters_per_pair=3)
    fill(study)
    for raters in (2, 3):
        amend(study, raters_per_pair=raters)
        assert_exactly_full(study)
    assert study.raters.count() == 3


def test_the_rest_of_an_opened_design_cannot_change():
    study = an_open_study()
    with pytest.raises(InputError, match="can no longer change"):
        save_draft(study, study.design, runs=study.runs)
    with pytest.raises(InputError, match="fixed when the study was opened"):
        amend(study, raters_per_pair=5, exposure_ms=100)
    assert (study.places.count(), study.log.count()) == (20, 1)


@pytest.mark.slow
def test_an_adaptive_study_goes_on_in_rounds_near_the_threshold_until_the_interval_is_narrow():
    study = an_open_study(
        200, block_size=10, enabled=True, threshold="neutral", pilot_pairs=20, round_answers=20, width=0.05
    )
    assert study.places.count() == 40
    fill(study)
    study.refresh_from_db()
    later = [trial.item.value for trial in counted_trials(study).filter(item__planned=False)]
    assert (study.stop["reason"], tally_of(study).is_complete) == ("The interval is narrow enough.", True)
    assert len(later) == 20 * study.rounds <= 160
    assert sum(abs(value - 0.5) < 0.15 for value in later) > 0.6 * len(later)
    lifecycle.amend(study, study.design.changed(adaptive={"width": 0.001, "most_answers": len(later) + 45}))
    fill(study)
    assert (tally_of(study).counted, "budget" in study.log.first().text) == (len(later) + 45, True)


EVENTS = ["join", "answer", "answer", "blunder", "leave", "withdraw", "count", "exclude", "resize", "go on"]


@pytest.mark.slow
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(0, 9)), min_size=8, max_size=30))
def test_whatever_happens_the_study_ends_exactly_full(events):
    with transaction.atomic():
        study = an_open_study(pairs=7, block_size=4, blocks_per_rater=2)
        raters = [a_rater(study)]
        for event, number in events:
            rater = raters[number % len(raters)]
            if event == "join":
                with suppress(joining.NoRoomError):
                    raters.append(a_rater(study))
            elif event in ("answer", "blunder"):
                answer_all(rater, attentive if event == "answer" else always("not_sure"), most=4)
            elif event in ("count", "exclude"):
                exclusion.overrule(rater, event, "Because", None)
            elif event == "resize":
                amend(study, raters_per_pair=1 + number % 3)
            elif event == "go on":
                actions.end_break(rater, go_on=True)
            else:
                (leave if event == "leave" else joining.withdraw)(rater)
        for rater in raters:
            answer_all(rater)
        fill(study)
        assert_exactly_full(study)
        transaction.set_rollback(True)


def test_someone_who_comes_back_to_a_full_study_is_not_given_checks_alone():
    study = an_open_study(5, raters_per_pair=1)
    leave(late := a_rater(study))
    fill(study)
    assert actions.current_step(late).ending == "no_room"


def test_one_differing_repeat_in_a_short_block_excludes_nobody():
    rater = a_rater(an_open_study(5))
    answer_all(rater, lambda trial: Response.NOT_SURE if trial.kind == "repeat" else attentive(trial))
    rater.refresh_from_db()
    assert (rater.conduct.score.passed, rater.conduct.score.seen, rater.excluded) == (2, 3, False)
