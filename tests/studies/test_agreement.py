import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from studies.analysis.agreement import measure_agreement
from studies.analysis.ratings_file import read_ratings

equal_raters = st.integers(2, 5).flatmap(
    lambda raters: st.lists(st.lists(st.integers(0, 2), min_size=raters, max_size=raters), min_size=1, max_size=12)
)
any_counts = st.lists(st.lists(st.integers(0, 4), min_size=3, max_size=3), min_size=1, max_size=8)


@given(equal_raters)
def test_kappa_matches_statsmodels(labels):
    counts, _ = aggregate_raters(np.array(labels), n_cat=3)
    expected = pytest.approx(fleiss_kappa(counts)) if len(np.unique(labels)) > 1 else None
    assert measure_agreement(counts).fleiss_kappa.value == expected


@given(any_counts)
def test_alpha_matches_its_definition_by_coincidences(counts):
    paired = [np.array(row) for row in counts if sum(row) > 1]
    coincidences = sum(((np.outer(row, row) - np.diag(row)) / (row.sum() - 1) for row in paired), np.zeros((3, 3)))
    totals = coincidences.sum(0)
    by_chance = totals.sum() ** 2 - totals @ totals
    observed = (totals.sum() - 1) * (totals.sum() - np.trace(coincidences))
    expected = pytest.approx(1 - observed / by_chance, abs=1e-9) if by_chance > 1e-9 else None
    assert measure_agreement(counts).krippendorff_alpha.value == expected


@given(any_counts)
def test_every_value_is_a_number_or_has_a_reason(counts):
    result = measure_agreement(counts)
    json.dumps(result.as_json(), allow_nan=False)
    for estimate in (result.fleiss_kappa, result.krippendorff_alpha, result.gwet_ac1):
        assert estimate.reason or estimate.ci[0] <= estimate.value + 1e-12 <= estimate.ci[1] + 2e-12


def test_a_category_that_nobody_chose_counts_only_toward_ac1():
    three, two = (measure_agreement(np.array([[3, 0, 0], [2, 1, 0], [0, 3, 0], [3, 0, 0]])[:, :n]) for n in (3, 2))
    assert three.fleiss_kappa == two.fleiss_kappa
    assert (three.gwet_ac1.value, two.gwet_ac1.value) == pytest.approx((11 / 14, 0.7))


def test_real_data_matches_independent_packages(shared):
    for name, expected in json.loads((shared / "expected.json").read_text())["datasets"].items():
        long = shared / expected["path"] / "ratings.csv"
        options = {"repeats": "keep"} if long.exists() else {"layout": "counts"}
        path = long if long.exists() else long.with_name("counts.csv")
        found = measure_agreement(
            read_ratings(path, categories=list(map(str, expected["categories"])), **options).counts
        )
        assert (found.items, found.ratings) == (expected["items"], expected["ratings"]), name
        for key, ours in (
            ("fleiss", found.fleiss_kappa),
            ("ac1", found.gwet_ac1),
            ("alpha_nominal", found.krippendorff_alpha),
        ):
            theirs = expected["irrCAC_python"][key]
            assert [ours.value, *ours.ci] == pytest.approx([theirs["value"], *theirs["ci95"]], abs=1e-6), (name, key)


def test_the_tables_that_break_other_packages(shared):
    keys = {"fleiss": "fleiss_kappa", "fleiss_gwet": "fleiss_kappa", "alpha": "krippendorff_alpha", "ac1": "gwet_ac1"}
    cases = [
        case
        for case in json.loads((shared / "agreement-edge-cases.json").read_text())
        if "counts_item_by_category" in case
    ]
    checks = [(case, key) for case in cases for key in keys if key in case["right_answer"]]
    assert len(checks) > 10
    for case, key in checks:
        found, right = getattr(measure_agreement(case["counts_item_by_category"]), keys[key]), case["right_answer"][key]
        assert found.value == (None if right == "undefined" else pytest.approx(right, abs=1e-6)), case["id"]
