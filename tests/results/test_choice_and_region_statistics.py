"""Crossed intervals, preferences and marked regions, against other packages and plain loops."""

from itertools import combinations

import choix
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import jaccard_score
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

from oracle.core.errors import InputError
from studies.analysis.crossed import each_against_each, mean_of
from studies.analysis.marks import GRID, decode_marks, encode_marks, on_the_grid
from studies.analysis.preference import Choices, bradley_terry, shares_preferred
from studies.analysis.regions import Marks, across_images, against_people, among_people

ITEMS, RATERS = np.arange(600) // 10, np.arange(600) % 10


def test_a_crossed_mean_has_statsmodels_two_way_clustered_error():
    rng = np.random.default_rng(0)
    values = rng.normal(size=60)[ITEMS] + rng.normal(size=10)[RATERS] + rng.normal(size=600)
    expected = cov_cluster_2groups(sm.OLS(values, np.ones(600)).fit(), ITEMS, RATERS)[0].item()
    assert mean_of(values, ITEMS, RATERS).spread()[0] ** 2 == pytest.approx(expected)


def test_a_difference_on_shared_items_is_the_paired_t_test():
    before, after = np.random.default_rng(1).normal([[0], [0.5]], 1, (2, 15))
    items, rater = np.arange(15), np.zeros(15, int)
    [found] = each_against_each({"a": mean_of(before, items, rater), "b": mean_of(after, items, rater)})
    expected = stats.ttest_rel(after, before)
    assert (found.p, *found.difference.ci) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_a_share_of_one_has_an_interval_as_wide_as_its_few_raters_call_for():
    unanimous = mean_of(np.ones(600), ITEMS, RATERS)
    assert unanimous.as_share().ci == pytest.approx((0.025**0.1, 1))
    assert unanimous.p_against_half() == pytest.approx(stats.binomtest(10, 10).pvalue)


def choices_among(strengths, seed=0):
    rng = np.random.default_rng(seed)
    first, second = np.array([rng.permutation(len(strengths))[:2] for _ in range(60)])[ITEMS].T
    lead = np.subtract(np.take(strengths, second), np.take(strengths, first))
    outcome = np.where(rng.random(600) < 0.1, 0.5, rng.random(600) < 1 / (1 + np.exp(-lead)))
    return Choices(list("abcd")[: len(strengths)], first, second, outcome, ITEMS, RATERS)


def test_bradley_terry_scores_are_those_of_choix():
    choices = choices_among([1, 0, -0.5, 0.3])
    rows = list(zip(choices.first, choices.second, choices.outcome, strict=True))
    # Every answer is two games, so that a tie is one win for each.
    games = [(b, a) if game < 2 * won else (a, b) for a, b, won in rows for game in range(2)]
    found = [each.value for each in bradley_terry(choices).scores.values()]
    assert found == pytest.approx(choix.ilsr_pairwise(4, games, tol=1e-12), abs=1e-6)


def test_with_two_contenders_the_scores_differ_by_the_log_odds_of_the_share():
    choices = choices_among([0, 1])
    [matchup], [contrast] = shares_preferred(choices), bradley_terry(choices).differences
    odds = [np.log(each / (1 - each)) for each in (matchup.share.value, *matchup.share.ci)]
    assert (contrast.difference.value, *contrast.difference.ci) == pytest.approx(odds, rel=1e-4)
    assert sum(matchup.answers.values()) == 600
    assert matchup.share.value == pytest.approx((matchup.answers["second"] + matchup.answers["neither"] / 2) / 600)


def test_no_score_is_given_where_one_contender_never_lost():
    choices = choices_among([0, 0, 0])
    choices.outcome[choices.first == 2], choices.outcome[choices.second == 2] = 0, 1
    assert {(each.value, "never preferred" in each.reason) for each in bradley_terry(choices).scores.values()} == {
        (None, True)
    }


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_any_region_survives_being_written(seed, density):
    region = np.random.default_rng(seed).random((GRID, GRID)) < density
    assert (decode_marks(encode_marks(region)) == region).all()


@pytest.mark.parametrize("text", ["", "4095", "4096 1", "-1 4097", "٤٠٩٦", "2048,2048", "yes"])
def test_a_text_that_is_no_region_is_refused(text):
    with pytest.raises(InputError, match="add up to 4096"):
        decode_marks(text)


def test_speckle_keeps_its_area_on_the_grid_and_a_block_its_place():
    speckle, block = np.random.default_rng(0).random((224, 224)) < 0.1, np.zeros((128, 256), bool)
    block[:64, 192:] = True
    assert on_the_grid(speckle).mean() == pytest.approx(speckle.mean(), abs=1e-3)
    assert np.argwhere(on_the_grid(block))[[0, -1]].tolist() == [[0, 48], [31, 63]]


def test_overlaps_are_scikit_learns_and_empty_or_lone_marks_are_left_out():
    rng, sizes = np.random.default_rng(0), [3, 2, 4, 1]
    people = [list(rng.random((size, GRID, GRID)) < rng.random((size, 1, 1))) for size in sizes]
    model = dict(enumerate(rng.random((4, GRID, GRID)) < 0.3))
    rows = [(image, rater, each) for image, own in enumerate(people) for rater, each in enumerate(own)]
    rows = [rows[at] for at in rng.permutation(len(rows))] + [(1, 7, np.zeros((GRID, GRID), bool))]
    marks = Marks.of(*(np.array([row[at] for row in rows]) for at in (0, 1)), [encode_marks(row[2]) for row in rows])

    def mean_iou(pairs_of):
        return np.mean([np.mean([jaccard_score(a.ravel(), b.ravel()) for a, b in pairs_of(at)]) for at in range(3)])

    ceiling, iou = (
        mean_iou(lambda at: combinations(people[at], 2)),
        mean_iou(lambda at: [(model[at], each) for each in people[at]]),
    )
    [found], _ = against_people(marks, {"model": model})
    assert (among_people(marks).value, found.ceiling.value, found.iou.value) == pytest.approx((ceiling, ceiling, iou))
    assert (found.images, found.share_of_ceiling.value) == (3, pytest.approx(iou / ceiling))
    assert found.consensus_iou.value == pytest.approx(mean_iou(lambda at: [(model[at], np.mean(people[at], 0) >= 0.5)]))


def test_chance_is_as_high_as_agreement_where_everyone_marks_the_centre_and_0_where_objects_lie_apart():
    centre, rows = np.zeros((GRID, GRID), bool), np.arange(GRID)[:, None].repeat(GRID, 1)
    centre[20:40, 20:40] = True
    for regions, chance in (([centre] * 600, 1), ([rows == item for item in ITEMS], 0)):
        marks = Marks.of(ITEMS, RATERS, list(map(encode_marks, regions)))
        assert (among_people(marks).value, across_images(marks).value) == pytest.approx((1, chance))
