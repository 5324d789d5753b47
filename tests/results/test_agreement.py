import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from studies.analysis.agreement import category_kappas, measure_agreement
from studies.analysis.cohen import pairwise_kappas
from studies.analysis.consensus import find_consensus, majority_of
from studies.analysis.ratings import Ratings
from studies.analysis.ratings_file import Reading, parse_ratings, read_ratings
from tests.support.commands import run
from tests.support.files import folder_of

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
    result = measure_agreement(counts, ordered=True)
    json.dumps(result.as_json(), allow_nan=False)
    for estimate in (
        result.fleiss_kappa,
        result.krippendorff_alpha,
        result.gwet_ac1,
        result.ordinal_alpha,
        result.raw_agreement,
    ):
        assert estimate.reason or estimate.ci[0] <= estimate.value + 1e-12 <= estimate.ci[1] + 2e-12
        assert estimate.reason or estimate.ci[0] < estimate.ci[1]


def test_full_agreement_on_30_items_still_leaves_room_for_doubt():
    found, raw = measure_agreement([[2, 0]] * 15 + [[0, 2]] * 15), binomtest(30, 30).proportion_ci().low
    labels = np.tile(np.repeat([0, 1], 15), 2)
    [pair] = pairwise_kappas(Ratings(np.tile(np.arange(30), 2), np.repeat([0, 1], 30), labels, "ab", rater_names="xy"))
    for estimate in (found.fleiss_kappa, found.krippendorff_alpha, found.ordinal_alpha, found.gwet_ac1, pair.kappa):
        assert (estimate.value, *estimate.ci) == pytest.approx((1, (raw - 0.5) / 0.5, 1))


def test_a_category_that_nobody_chose_counts_only_toward_ac1():
    three, two = (measure_agreement(np.array([[3, 0, 0], [2, 1, 0], [0, 3, 0], [3, 0, 0]])[:, :n]) for n in (3, 2))
    assert three.fleiss_kappa == two.fleiss_kappa
    assert (three.gwet_ac1.value, two.gwet_ac1.value) == pytest.approx((11 / 14, 0.7))


def test_the_ordinal_interval_agrees_with_the_jackknife():
    rng = np.random.default_rng(0)
    labels = np.clip(np.rint(rng.normal(1, 1, (400, 1)) + rng.normal(0, 0.6, (400, 4))), 0, 3)
    labels[rng.random(labels.shape) < 0.3] = -1
    counts = (labels[..., None] == np.arange(4)).sum(1)
    counts = counts[counts.sum(1) > 1]
    found = measure_agreement(counts, ordered=True).ordinal_alpha
    without = [
        measure_agreement(np.delete(counts, at, 0), ordered=True).ordinal_alpha.value for at in range(len(counts))
    ]
    assert found.value - found.ci[0] == pytest.approx(1.967 * np.std(without) * (len(counts) - 1) ** 0.5, rel=0.02)
    assert "no known order" in measure_agreement(counts).ordinal_alpha.reason


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=15))
def test_cohens_kappa_matches_scikit_learn(pairs):
    labels, count = np.array(pairs).T, len(pairs)
    ratings = Ratings(np.tile(np.arange(count), 2), np.repeat([0, 1], count), labels.ravel(), "abc", rater_names="xy")
    [found] = pairwise_kappas(ratings)
    json.dumps(found.as_json(), allow_nan=False)
    assert found.kappa.value == (pytest.approx(cohen_kappa_score(*labels)) if np.ptp(labels) else None)


def test_real_data_matches_independent_packages(shared):
    compared = Counter()

    def check(kind, ours, theirs, tolerance=1e-6):
        compared[kind] += 1
        assert ours == pytest.approx(theirs, abs=tolerance), (expected["path"], kind)

    for expected in json.loads((shared / "expected.json").read_text())["datasets"].values():
        long, categories = shared / expected["path"] / "ratings.csv", list(map(str, expected["categories"]))
        reading = Reading("" if long.exists() else "counts", categories, "keep")
        file = read_ratings(long if long.exists() else long.with_name("counts.csv"), reading)
        found = measure_agreement(file.counts, ordered=file.ordered)
        check("sizes", (found.items, found.ratings), (expected["items"], expected["ratings"]))
        for key, ours in (
            ("fleiss", found.fleiss_kappa),
            ("ac1", found.gwet_ac1),
            ("alpha_nominal", found.krippendorff_alpha),
        ):
            theirs = expected["irrCAC_python"][key]
            check(key, [ours.value, *ours.ci], [theirs["value"], *theirs["ci95"]])
        check("raw", found.percent_agreement, expected["irrCAC_python"]["fleiss"]["pa"])
        if "alpha_ordinal" in expected["krippendorff"]:
            check("ordinal", found.ordinal_alpha.value, expected["krippendorff"]["alpha_ordinal"])
        if expected["statsmodels"]:
            ours = {key: kappa.value for key, kappa in category_kappas(file.counts, categories).items()}
            check("categories", ours, expected["statsmodels"]["category_kappas"])
        if "cohen" in expected:
            [pair] = pairwise_kappas(file.ratings)
            check(
                "cohen",
                [pair.kappa.value, *pair.kappa.ci],
                [expected["cohen"]["statsmodels"], *expected["cohen"]["ci95"]],
            )
        modelled = (expected.get("against_gold") or expected).get("dawid_skene_crowdkit_200_iterations")
        if modelled and file.ratings is not None:
            priors = modelled["priors"]
            priors = [priors[key] for key in categories] if isinstance(priors, dict) else priors
            check("dawid-skene", find_consensus(file.ratings).priors, priors, 1e-3)
    assert min(compared.values()) >= 2, compared
    assert len(compared) == 9


def test_dawid_skene_finds_the_published_errors_of_the_first_anaesthetist(shared):
    ratings = read_ratings(shared / "crowd/anaesthetists/ratings.csv", Reading(repeats="keep")).ratings
    published = [[0.89, 0.11, 0, 0], [0.07, 0.88, 0.05, 0], [0, 0.34, 0.66, 0], [0, 0, 0.56, 0.44]]
    assert find_consensus(ratings).confusion[0] == pytest.approx(np.array(published), abs=0.005)


def test_doubled_rows_are_read_once_and_blank_labels_are_reported(shared):
    cases = {case["id"]: case for case in json.loads((shared / "agreement-edge-cases.json").read_text())}

    def read(number):
        rows = "".join(f"{r},{i},{label or ''}\n" for r, i, label in cases[number]["rows_rater_item_label"])
        return parse_ratings("r", f"rater,item,label\n{rows}".encode(), Reading())

    doubled, blank, right = read(7), read(8), cases[7]["right_answer"]
    found = measure_agreement(doubled.counts).krippendorff_alpha.value, pairwise_kappas(doubled.ratings)[0].kappa.value
    assert found == pytest.approx((right["alpha"], right["cohen"]))
    assert [blank.categories[label] for label in majority_of(blank.counts)] == ["y", "n"]
    assert blank.warnings == ["Left out 4 entries with no label.", "Items with no label at all: 3."]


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


def test_agreement_says_why_a_value_is_undefined(tmp_path):
    file = folder_of(tmp_path, {"r.csv": b"item,rater,label\n1,a,y\n1,b,y\n2,a,y\n2,b,y\n"}) / "r.csv"
    found = json.loads(run("agreement", file, "--categories", "y,n", "--json").stdout)
    assert (found["percent_agreement"], found["gwet_ac1"]["value"], found["fleiss_kappa"]["value"]) == (1, 1, None)
    assert "one category" in found["fleiss_kappa"]["reason"]
    assert run("calibrate", file).exit_code == run("agreement", tmp_path / "missing.csv").exit_code == 2
