"""Agreement on a scale, against published tables and other packages."""

import json

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import sightjury
from oracle.core.errors import InputError
from studies.analysis.reliability import measure_reliability
from tests.support.commands import run

# Shrout and Fleiss (1979), table 2: six targets, and four judges.
JUDGED = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
# Their table 4 has the values. The intervals are those of pingouin.
CORRELATIONS = {
    "icc_1": (0.17, -0.13, 0.72),
    "icc_2": (0.29, 0.02, 0.76),
    "icc_3": (0.71, 0.34, 0.95),
    "icc_1k": (0.44, -0.88, 0.91),
    "icc_2k": (0.62, 0.07, 0.93),
    "icc_3k": (0.91, 0.68, 0.99),
}
COUNTS = st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1, max_size=8).map(np.array)
POINTS = np.array([1.0, 2, 4, 9])


@pytest.mark.parametrize("name", CORRELATIONS)
def test_intraclass_correlations_match_shrout_and_fleiss(name):
    found = getattr(sightjury.agreement(JUDGED, layout="wide", scale=(1, 10)).reliability, name)
    assert (found.value, *found.ci) == pytest.approx(CORRELATIONS[name], abs=0.005)


def test_two_way_correlations_need_every_rater_on_every_item():
    found = sightjury.agreement(np.where(JUDGED == 10, np.nan, JUDGED), layout="wide", scale="1:10").reliability
    assert (found.icc_2.value, "every rater" in found.icc_3k.reason, "ICC(3,k)" in found.titled()) == (
        None,
        True,
        False,
    )


def test_the_one_way_correlation_with_unequal_raters_is_that_of_an_analysis_of_variance():
    from scipy.stats import f_oneway

    rows = [row[: 2 + at % 3] for at, row in enumerate(JUDGED)]
    sizes, ratio = np.array(list(map(len, rows))), f_oneway(*rows).statistic
    k = (sizes.sum() - sizes @ sizes / sizes.sum()) / 5
    found = measure_reliability([np.bincount(row - 1, minlength=10) for row in rows], np.arange(1.0, 11))
    assert found.icc_1.value == pytest.approx((ratio - 1) / (ratio + k - 1))


def test_interval_alpha_and_weighted_kappa_match_the_published_tables(shared):
    expected = json.loads((shared / "expected.json").read_text())["datasets"]
    for name in ("gwet-raw5observers", "hayes2007", "krippendorff2011-c"):
        found = sightjury.agreement(shared / "reference" / name / "ratings.csv").reliability
        assert found.interval_alpha.value == pytest.approx(expected[name]["krippendorff"]["alpha_interval"])
    sas = sightjury.agreement(
        shared / "reference/cohen-sas/ratings.csv", categories=expected["cohen-sas"]["categories"]
    )
    assert sas.weighted_cohen_kappas["linear"].value == pytest.approx(0.4701, abs=5e-5)


def test_weighted_kappa_and_its_interval_match_irrcac(shared):
    found = sightjury.agreement(shared / "reference/gwet-raw4raters/ratings.csv").reliability
    for estimate, value, error in ((found.linear_kappa, 0.81794, 0.1485), (found.quadratic_kappa, 0.86494, 0.14603)):
        assert (estimate.value, (value - estimate.ci[0]) / 2.200985) == pytest.approx((value, error), abs=2e-5)


@given(COUNTS)
def test_interval_alpha_is_the_krippendorff_packages_and_nothing_is_nan(counts):
    found = measure_reliability(counts, POINTS)
    json.dumps(found.as_json(), allow_nan=False)
    if found.interval_alpha.value is None:
        assert np.count_nonzero(counts[counts.sum(1) > 1].sum(0)) < 2
    else:
        expected = krippendorff.alpha(value_counts=counts, value_domain=POINTS, level_of_measurement="interval")
        assert found.interval_alpha.value == pytest.approx(expected, abs=1e-9)


@given(COUNTS, st.sampled_from([1, 2]))
def test_weighted_kappa_is_one_less_the_observed_over_the_expected_distance(counts, power):
    found = measure_reliability(counts, POINTS)
    if (kappa := (found.linear_kappa, found.quadratic_kappa)[power - 1].value) is not None:
        rated, distance = counts[counts.sum(1) > 0], np.abs(POINTS[:, None] - POINTS) ** power
        shares = (rated / rated.sum(1, keepdims=True)).mean(0)
        observed = np.mean([row @ distance @ row / (n * (n - 1)) for row in rated if (n := row.sum()) > 1])
        assert kappa == pytest.approx(1 - observed / (shares @ distance @ shares), abs=1e-9)


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_cohens_weighted_kappa_counts_the_points_that_nobody_chose(weights):
    found = sightjury.agreement(JUDGED[:, [0, 3]], layout="wide", scale=(1, 10)).weighted_cohen_kappas[weights]
    assert found.value == pytest.approx(cohen_kappa_score(*JUDGED.T[[0, 3]], labels=range(1, 11), weights=weights))


def test_yes_no_and_not_sure_and_unordered_labels_are_no_scale():
    for labels in (["yes", "no", "not sure"], ["cat", "dog", "bird"]):
        assert sightjury.agreement(np.array([labels, labels[::-1], labels]), layout="wide").reliability is None


@pytest.fixture
def slider_file(tmp_path):
    """Four raters follow 10 + 80 * iou, so they pass the middle at 0.5."""
    rng, iou = np.random.default_rng(0), np.linspace(0, 1, 80).repeat(4)
    rating = np.clip(10 + 80 * iou + rng.normal(0, 6, 320), 0, 100).round(1)
    frame = {"item": np.arange(320) // 4, "rater": list("abcd") * 80, "label": rating, "iou": iou}
    pd.DataFrame(frame | {"model": np.where(iou > 0.5, "big", "small")}).to_csv(tmp_path / "s.csv", index=False)
    return tmp_path / "s.csv"


@pytest.mark.slow
def test_ratings_from_elsewhere_get_the_scales_report_and_it_recomputes(slider_file, tmp_path):
    done = run("report", slider_file, "--scale", "0-100", "--metric", "iou", "--json", "--out", tmp_path / "r.zip")
    report = json.loads(done.stdout)
    overall, middle = report["overall"], report["overall"]["thresholds"]["neutral"]
    assert overall["mean"]["value"] == pytest.approx(pd.read_csv(slider_file)["label"].mean())
    assert middle["ci"][0] < 0.5 < middle["ci"][1] < middle["ci"][0] + 0.1
    assert overall["reliability"]["icc_2"]["value"] == pytest.approx(546 / (546 + 36), abs=0.02)
    assert report["differences"]["model"][0]["difference"]["value"] == pytest.approx(-40.5, abs=2)
    assert run("recompute", tmp_path / "r.zip").exit_code == 0
    assert sightjury.calibrate(slider_file, scale=(0, 100)).thresholds["neutral"].value == pytest.approx(
        middle["value"]
    )


@pytest.mark.parametrize(
    ("scale", "message"),
    [("1:7", "is not on the scale from 1 to 7"), ("100", "the lowest and the highest"), ("7:1", "as in 1:7")],
)
def test_a_scale_that_does_not_fit_is_refused(slider_file, scale, message):
    with pytest.raises(InputError, match=message):
        sightjury.agreement(slider_file, scale=scale)


@pytest.mark.parametrize("scale", ["-3:3", "-3 to 3", "-3..3", "-3-3", "−3–3"])
def test_a_scales_ends_may_be_negative_and_spelled_in_several_ways(scale):
    found = sightjury.agreement(np.array([[-3, -2], [1, 1], [2, 1]]), layout="wide", scale=scale)
    assert found.as_json()["categories"] == list(map(str, range(-3, 4)))


@pytest.mark.parametrize("raters_in_rows", [False, True])
def test_a_wide_table_of_slider_values_reads_as_the_long_one(slider_file, tmp_path, raters_in_rows):
    long = pd.read_csv(slider_file).assign(label=lambda frame: frame["label"].round().astype(int))
    wide = long.pivot(index="item", columns="rater", values="label")
    wide = wide.T.add_prefix("Q") if raters_in_rows else wide.set_axis(["R1", "R2", "R3", "R4"], axis=1)
    wide.to_csv(tmp_path / "wide.csv", index=not raters_in_rows)
    options = {"raters_in_rows": True} if raters_in_rows else {}
    found, expected = (
        sightjury.agreement(each, scale=(0, 100), **more)
        for each, more in ((tmp_path / "wide.csv", options), (long, {}))
    )
    assert (found.ratings, found.reliability.icc_2.value) == (320, pytest.approx(expected.reliability.icc_2.value))


def test_a_measure_beside_slider_values_is_not_taken_for_a_rater(tmp_path):
    (tmp_path / "w.csv").write_text("item,R1,R2,size\na,10,14,0.3\nb,52,47,0.8\nc,90,81,0.5\n")
    with pytest.raises(InputError, match=r"size .*does not look like"):
        sightjury.agreement(tmp_path / "w.csv", scale=(0, 100))


def test_a_level_out_of_reach_is_explained_in_the_scales_own_units(slider_file):
    report = json.loads(run("report", slider_file, "--scale", "-100:100", "--metric", "iou", "--json").stdout)
    assert report["overall"]["thresholds"]["different"]["reason"].endswith("does not cross -75")
