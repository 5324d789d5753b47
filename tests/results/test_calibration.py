import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm

from oracle.core.errors import InputError
from studies.analysis.calibration import LEVELS, calibrate
from studies.analysis.labels import category_scores
from studies.analysis.ratings import Ratings

SCORES = np.array([-1.0, 1.0])


def rated(rng, chance_of_yes, pairs=400, raters=15, span=(0, 1)):
    metric = np.repeat(rng.uniform(*span, pairs), 3)
    who = np.argsort(rng.random((pairs, raters)), 1)[:, :3].ravel()
    labels = (rng.random(len(metric)) < chance_of_yes(metric, who)).astype(np.intp)
    return Ratings(np.repeat(np.arange(pairs), 3), who, labels, ["no", "yes"], metric)


def values(calibration):
    return [threshold.value for threshold in calibration.thresholds.values()]


def test_on_logistic_data_it_agrees_with_a_logistic_regression():
    ratings = rated(np.random.default_rng(0), lambda x, _: expit(10 * (x - 0.4)), pairs=4000)
    intercept, slope = sm.Logit(ratings.labels, sm.add_constant(ratings.metric)).fit(disp=0).params
    expected = [(logit((level + 1) / 2) - intercept) / slope for level in LEVELS.values()]
    assert values(calibrate(ratings, SCORES)) == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_intervals_cover_a_lopsided_truth_with_biased_raters():
    rng, noise, bias = np.random.default_rng(0), 0.08, 0.05
    truth = [(0.6 + norm.ppf((level + 1) / 2) * np.hypot(noise, bias)) ** 2 for level in LEVELS.values()]
    covered = []
    for _ in range(150):
        leaning = rng.normal(0, bias, 15)
        ratings = rated(rng, lambda x, who, leaning=leaning: norm.cdf((np.sqrt(x) - 0.6 + leaning[who]) / noise))
        found = calibrate(ratings, SCORES).thresholds.values()
        covered += [each.ci[0] <= true <= each.ci[1] for each, true in zip(found, truth, strict=True)]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_falling_metric_mirrors_a_rising_one():
    ratings = rated(np.random.default_rng(0), lambda x, _: expit(10 * (x - 0.4)))
    mirrored = calibrate(Ratings(**vars(ratings) | {"metric": 100 - 50 * ratings.metric}), SCORES)
    for ours, theirs in zip(calibrate(ratings, SCORES).thresholds.values(), mirrored.thresholds.values(), strict=True):
        assert [theirs.value, *theirs.ci] == pytest.approx(100 - 50 * np.array([ours.value, *ours.ci[::-1]]), abs=0.1)


def test_a_level_that_the_pairs_do_not_reach_is_undefined():
    ratings = rated(np.random.default_rng(0), lambda x, _: expit(10 * (x - 0.4)), span=(0.33, 1))
    found = calibrate(ratings, SCORES).thresholds
    assert (found["different"].value, "does not cross" in found["different"].reason) == (None, True)
    assert found["neutral"].value == pytest.approx(0.4, abs=0.04)


def test_a_perfect_step_is_found_where_it_is():
    found = calibrate(rated(np.random.default_rng(0), lambda x, _: x > 0.3), SCORES)
    assert values(found) == pytest.approx([0.3] * 3, abs=0.02)
    assert found.thresholds["neutral"].ci[0] < 0.3 < found.thresholds["neutral"].ci[1]


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 2), st.integers(0, 1)), min_size=12, max_size=60))
def test_any_answers_give_a_monotone_curve_and_no_nan(answers):
    steps, raters, labels = map(np.array, zip(*answers, strict=True))
    found = calibrate(Ratings(np.arange(len(steps)), raters, labels, ["no", "yes"], steps / 20), SCORES)
    json.dumps(found.as_json(), allow_nan=False)
    if curve := found.curve:
        assert (np.diff(curve.score) * (1 if curve.rising else -1) >= -1e-9).all()
    for each in found.thresholds.values():
        assert each.reason if each.value is None else each.ci[0] <= each.value <= each.ci[1]


def test_labels_are_scored_by_name_by_number_or_by_order():
    assert category_scores(["YES", "not_sure", "No"]).tolist() == [1, 0, -1]
    assert category_scores(["1", "-1", "0"]).tolist() == [1, -1, 0]
    assert category_scores(["0", "1"], ordered=True).tolist() == [-1, 1]
    with pytest.raises(InputError, match="--categories"):
        category_scores(["0", "1"])
