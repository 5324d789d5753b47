import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from sklearn.metrics import jaccard_score
from statsmodels.stats.proportion import proportion_confint

from oracle.core.estimate import clustered_share, share
from oracle.core.iou import iou
from oracle.core.runs.concepts import compare_concepts
from oracle.core.runs.histogram import Histogram
from oracle.core.runs.records import ControlRecord
from oracle.core.runs.run_report import report_on
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Outcome, summarise
from oracle.core.sars import sars_components


@given(arrays(bool, (4, 5)), arrays(bool, (4, 5)))
def test_iou_matches_scikit_learn_and_two_empty_masks_have_none(first, second):
    expected = pytest.approx(jaccard_score(first.ravel(), second.ravel())) if (first | second).any() else None
    assert iou(first, second) == expected


def test_sars_components_of_a_worked_example():
    found = sars_components([10, 20, 30, 40], [13, 16, 30, 40], ranges=10, dp=0.25)
    assert (found.l0, found.l1, found.l2) == pytest.approx((0.5, 0.7, 0.5))
    assert found.term(success=True) == pytest.approx(1.0)
    assert found.term(success=False) is None


def test_sars_components_do_not_wrap_around_in_eight_bits():
    assert sars_components(np.uint8([255]), np.uint8([0]), ranges=255, dp=0).l1 == 1


def test_concepts_that_went_missing_and_that_are_new():
    before, after = np.zeros((2, 40, 40), bool)
    before[2:12, 2:12] = after[4:14, 2:12] = before[30:35, 0:10] = after[20:30, 30:40] = before[39, 39] = True
    change = compare_concepts(before, after)
    assert len(change.original) == 2  # the speck is no concept
    assert [concept.box for concept in change.missing] == [(0, 30, 10, 35)]
    assert [(concept.box, concept.area) for concept in change.new] == [((30, 20, 40, 30), 1 / 16)]


@pytest.mark.parametrize(("hits", "total"), [(0, 8), (3, 20), (20, 20)])
def test_a_share_has_the_clopper_pearson_interval(hits, total):
    assert share(hits, total).ci == pytest.approx(proportion_confint(hits, total, method="beta"))


def test_the_defect_interval_covers_when_pairs_of_one_image_are_alike():
    rng, clustered, naive = np.random.default_rng(0), 0, 0
    for _ in range(600):
        hits = rng.binomial(15, rng.beta(0.4, 1.6, 40))  # the true rate is 0.2
        low, high = clustered_share(hits, [15] * 40).ci
        clustered += low <= 0.2 <= high
        low, high = share(hits.sum(), 600).ci
        naive += low <= 0.2 <= high
    assert 0.93 <= clustered / 600 <= 0.99
    assert naive / 600 < 0.7


def test_bins_hold_their_lower_edge():
    assert Histogram.of([0, 0.35, 0.349, 1]).counts == tuple(int(at in (0, 6, 7, 19)) for at in range(20))


def test_the_four_cases_and_the_rate():
    kinds = [(True, 0.1), (True, 0.2), (True, 0.9), (True, 0.5), (True, None), (False, 0.1), (False, 0.1), (False, 0.7)]
    summary = summarise([Outcome(at, "blur", "a", *kind, False) for at, kind in enumerate(kinds)], 0.2)
    assert list(vars(summary.cases).values()) == [3, 1, 1, 2, 1]
    assert summary.overall.verdicts == {"hidden_defect": 1, "consistent": 3, "label_changed": 3, "undecided": 1}
    assert summary.overall.defect_rate.value == 0.25


@pytest.mark.parametrize(
    ("first_iou", "chance", "words"),
    [(0.5, 0.1, []), (None, 0.1, ["A mask is empty in 1"]), (0.5, 0.5, ["Even unrelated masks"])],
)
def test_a_report_cautions_where_its_rate_would_mislead(first_iou, chance, words):
    outcomes = [Outcome(0, "blur", "a", True, iou, False) for iou in (first_iou, 0.5, 0.5)]
    controls = [ControlRecord(0.1, *[True] * 6, 0.9, 0.9, chance)]
    assert [
        caution[:20] for caution in report_on("m", RunSettings(("blur",)), {}, outcomes, controls).cautions
    ] == words


def test_hunted_pairs_never_enter_the_rate():
    hunted, drawn = Outcome(0, "blur", "a", True, 0.05, True), Outcome(1, "blur", "a", True, 0.9, False)
    assert summarise([hunted, drawn], 0.2).overall.defect_rate.value == 0
    assert "hunted" in summarise([hunted], 0.2).overall.defect_rate.reason
