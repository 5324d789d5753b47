import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.comparisons import WORLDS, World, coverage, slicing
from oracle.core.audits.audit import PairRow
from oracle.core.audits.facets import facets_of
from oracle.core.audits.slices import standouts
from oracle.core.paired import Clusters, paired_change
from oracle.core.runs.summary import Outcome


def clusters(values, images=None):
    return Clusters.of(np.arange(len(values)) if images is None else np.array(images), np.array(values, float))


def row(source, value="", *, defect=False, iou=0.9):
    return PairRow(
        0, "", {}, Outcome(source, "blur", "", True, 0.1 if defect else iou, False, defect), columns={"c": value}
    )


def test_with_one_value_an_image_a_mean_has_the_paired_t_test():
    before, after = np.random.default_rng(0).random((2, 15))
    found, expected = paired_change(clusters(before), clusters(after), is_share=False), stats.ttest_rel(after, before)
    assert (found.p, *found.difference.ci) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_a_share_in_a_large_run_has_the_error_of_a_gee():
    rng = np.random.default_rng(0)
    images, side = np.repeat(np.arange(600), 8), np.tile([0, 1], 2400)
    hits = (rng.random(4800) < rng.random(600)[images] * (0.3 + 0.2 * side)).astype(float)
    images, side, hits = (each[np.random.default_rng(1).random(4800) < 0.8] for each in (images, side, hits))
    found = paired_change(*(clusters(hits[side == at], images[side == at]) for at in (0, 1)), is_share=True)
    fitted = sm.GEE(hits, sm.add_constant(side), images).fit()
    assert found.difference.value == pytest.approx(fitted.params[1])
    assert found.difference.ci == pytest.approx(fitted.conf_int()[1], abs=3e-4)


def test_runs_without_a_defect_are_alike_but_not_proved_equal():
    found = paired_change(clusters([0] * 20), clusters([0] * 20), is_share=True)
    assert (found.difference.value, found.p) == (0, pytest.approx(1))
    assert found.difference.ci[1] == pytest.approx(-found.difference.ci[0]) == pytest.approx(0.1, abs=0.02)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.booleans()), min_size=1, max_size=30), st.booleans())
def test_swapping_the_runs_mirrors_a_change_and_the_test_agrees_with_the_interval(pairs, is_share):
    images, *sides = zip(*pairs, strict=True)
    before, after = (clusters(side, images) for side in sides)
    there, back = paired_change(before, after, is_share=is_share), paired_change(after, before, is_share=is_share)
    assert there.difference.value == -back.difference.value
    assert there.direction == -back.direction
    if there.difference.ci:
        assert -1 <= there.difference.ci[0] <= there.difference.value <= there.difference.ci[1] <= 1
        assert bool(there.direction) == (there.p < 0.05)
    else:
        assert there.difference.reason


@pytest.mark.slow
def test_the_intervals_cover_the_truth_where_ignoring_the_images_does_not():
    found = coverage(WORLDS[1], 400, seed=1)
    assert found.pop("if_pairs_were_independent") < 0.92
    assert all(0.92 <= share <= 0.98 for share in found.values()), found


@pytest.mark.slow
def test_a_slice_rarely_stands_out_by_chance_and_a_planted_one_ranks_first():
    assert slicing(WORLDS[1], 100, seed=1)["any_stands_out"] <= 0.05
    assert slicing(World(150, 4, 0.05, 0.05, 1), 20, harder=3, seed=1)["planted_ranks_first"] >= 0.9


def test_with_one_pair_an_image_the_tests_are_fishers_and_wilcoxons():
    ious = np.random.default_rng(0).uniform(0.5, 0.8, 60) + 0.15 * (np.arange(60) >= 20)
    rows = [row(at, "ab"[at >= 20], defect=at < 12 or at == 59, iou=ious[at]) for at in range(60)]
    (defects, overlap), tried = standouts(rows, facets_of(rows).values(), 0.4, 9)
    assert (defects.slice, defects.inside.value, defects.rest.value, tried) == ("a", 12 / 20, 1 / 40, 6)
    assert defects.p == pytest.approx(stats.fisher_exact([[12, 8], [1, 39]], alternative="greater").pvalue)
    values = [each.outcome.iou for each in rows]
    assert overlap.p == pytest.approx(stats.mannwhitneyu(values[:20], values[20:], alternative="less").pvalue)
    assert min(defects.adjusted_p, overlap.adjusted_p) == pytest.approx(6 * min(defects.p, overlap.p))


def test_one_bad_image_does_not_condemn_its_slice():
    rows = [
        row(at, f"s{at // 5}", defect=at == 0 or (own == 0 and at % 7 == 6)) for at in range(200) for own in range(20)
    ]
    assert standouts(rows, facets_of(rows).values(), 0.4, 9)[0] == []


@pytest.mark.parametrize(
    ("cells", "slices"),
    [
        ([str(at) for at in range(1, 21)], {"1 to 5": 5, "6 to 10": 5, "11 to 15": 5, "16 to 20": 5}),
        (["10", "9", "9.0", "NA", ""], {"9": 2, "10": 1, "(blank)": 2}),
        (["1,5", "2,25", "1,50"], {"1,5": 2, "2,25": 1}),
        (["Oslo", "oslo", "NA", "3"], {"3": 1, "NA": 1, "Oslo": 2}),
        (["0"] * 60 + [str(at) for at in range(1, 15)], {"0": 60, "1 to 14": 14}),
    ],
)
def test_a_columns_values_become_slices_in_order(cells, slices):
    assert list(facets_of([row(at, cell) for at, cell in enumerate(cells)])["c"].images.items()) == list(slices.items())


@given(
    st.lists(st.one_of(st.text(max_size=3), st.floats(-1e9, 1e9).map(str), st.just("(blank)")), min_size=1, max_size=40)
)
def test_every_pair_is_in_just_one_slice(cells):
    facet = facets_of([row(at, cell) for at, cell in enumerate(cells)])["c"]
    assert sorted(at for own in facet.slices.values() for at in own) == list(range(len(cells)))
