"""The numbers of a report, each against an independent reference or a known truth."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from oracle.core.readers.tables import csv_lines
from studies.analysis.comparison import compare
from studies.analysis.ratings import Ratings
from studies.analysis.ratings_file import Reading, parse_ratings, read_ratings
from studies.analysis.report import make_report
from studies.publishing import outside
from studies.publishing.publication import Publication

SCORES = np.array([-1.0, 1.0])


def table(rows, header="item,rater,label,iou"):
    return "".join(csv_lines([header.split(","), *rows])).encode()


def report_of(data, **reading):
    found = parse_ratings("r", data, Reading(**{"metric": "iou"} | reading), whole=True)
    return make_report(found, metric=reading.get("metric", "iou"))


def crowd(rng, metric, raters=12, shift=0.0, quirk=0.0, biases=0.0):
    items = np.repeat(np.arange(len(metric)), 3)
    who = np.argsort(rng.random((len(metric), raters)), 1)[:, :3].ravel()
    looks = (metric + quirk)[items] + np.broadcast_to(biases, raters)[who] - shift
    labels = (rng.random(len(items)) < expit(14 * (looks - 0.45))).astype(np.intp)
    names = [str(number) for number in range(len(metric))]
    return Ratings(items, who, labels, ["no", "yes"], metric[items], names, names[:raters])


def rows_of(ratings):
    labels = np.array(ratings.categories)[ratings.labels]
    return list(
        zip(ratings.items.tolist(), ratings.raters.tolist(), labels.tolist(), ratings.metric.tolist(), strict=True)
    )


def test_roc_precision_and_recall_match_scikit_learn_with_weights_and_ties():
    rng = np.random.default_rng(0)
    metric, weights = rng.random(300).round(2), rng.choice([1, 3.5, 20], 300)
    ratings = crowd(rng, metric)
    rows = [(*row, weights[row[0]].item()) for row in rows_of(ratings)]
    found, different = report_of(table(rows, "item,rater,label,iou,weight")).detection, ratings.counts()[:, 0] >= 2
    assert found.auc.value == pytest.approx(roc_auc_score(different, -metric, sample_weight=weights))
    assert np.trapezoid(*np.array(found.roc).T[::-1]) == pytest.approx(found.auc.value, abs=0.002)
    for cut in found.cuts.values():
        flagged = metric < cut.threshold
        assert cut.precision.value == pytest.approx(precision_score(different, flagged, sample_weight=weights))
        assert cut.recall.value == pytest.approx(recall_score(different, flagged, sample_weight=weights))
    assert found.disputed == (different != (metric < found.cuts["different"].threshold)).sum()


def test_the_worst_dispute_is_the_pair_that_people_see_most_differently():
    rows = rows_of(crowd(np.random.default_rng(0), np.linspace(0, 1, 200)))
    rows += [("odd", rater, "no", 0.95) for rater in range(3)]
    worst = report_of(table(rows)).detection.disputes[0]
    assert (worst.item, worst.score, worst.flagged) == ("odd", -1, False)


def test_groups_get_their_own_thresholds_and_a_falling_metric_over_orders_of_magnitude_works():
    rng, rows = np.random.default_rng(0), []
    for model, shift in (("early", -0.1), ("late", 0.15)):
        for item, rater, label, value in rows_of(crowd(rng, rng.random(600), shift=shift)):
            rows.append((f"{model}{item}", rater, label, 10 ** (3 - 6 * value), model))
    groups = report_of(table(rows, "item,rater,label,sars_term,model"), metric="sars_term").groups["model"]
    found = [np.log10(group.calibration.thresholds["neutral"].value) for group in groups]
    assert found == pytest.approx([3 - 6 * 0.35, 3 - 6 * 0.6], abs=0.2)
    assert [sum(each.agreement.items for each in group.bins) for group in groups] == [600, 600]


def test_a_report_warns_when_most_raters_are_out_and_one_that_is_left_always_says_yes():
    def cautions(rows):
        found = parse_ratings("r", table(rows, "item,rater,label,iou,counted"), Reading(metric="iou"), whole=True)
        dataset = outside.as_report_data(outside.describe("r", found, Reading(metric="iou")), found)
        return " ".join(Publication.of(dataset.about, dataset.written(Publication.TABLES)).document.cautions)

    rows = rows_of(crowd(np.random.default_rng(0), np.linspace(0, 1, 600)))
    assert cautions([(*row, 1) for row in rows]) == ""
    found = cautions(
        [(item, rater, label if rater else "yes", iou, int(rater < 5)) for item, rater, label, iou in rows]
    )
    assert "not counted: 7 of 12" in found
    assert "1 counted rater gave one and the same answer" in found


def test_a_raters_profile_shows_their_lean_side_bias_speed_and_disagreement():
    rng, rows = np.random.default_rng(0), []
    for item, rater, label, value in rows_of(crowd(rng, rng.random(900), raters=6, biases=[0.2, 0, 0, 0, 0, 0])):
        swapped = bool(rng.integers(2))
        given = ("yes" if swapped else "no") if rater == 1 else label
        rows.append((item, rater, given, value, int(swapped), 300 if rater == 1 else 2000, int(rater != 1)))
    report = report_of(table(rows, "item,rater,label,iou,swapped,response_ms,counted"))
    lenient, lopsided, plain, *_ = report.raters
    mine = {row[0]: row[2] for row in rows if row[1] == 2}
    assert plain.agreement == pytest.approx(
        np.mean([row[2] == mine[row[0]] for row in rows if row[0] in mine and row[1] not in (1, 2)])
    )
    assert (lenient.lean > 0.25 > abs(plain.lean), lenient.accuracy < plain.accuracy) == (True, True)
    assert (lopsided.side_bias.ci[0] > 1.5, plain.side_bias.ci[0] < 0 < plain.side_bias.ci[1]) == (True, True)
    assert (lopsided.counted, lopsided.median_ms, lopsided.agreement < 0.6) == (0, 300, True)
    [variant] = report.variants
    assert (
        variant.agreement.ratings,
        variant.agreement.fleiss_kappa.value < report.overall.agreement.fleiss_kappa.value,
    ) == (2700, True)


def test_without_not_sure_is_the_report_of_a_file_without_it():
    rows = rows_of(crowd(np.random.default_rng(0), np.linspace(0, 1, 100)))
    unsure = [(row[0], "extra", "Not sure", row[3]) for row in rows[::9]]
    [variant], plain = report_of(table(rows + unsure)).variants, report_of(table(rows)).overall
    assert (variant.agreement, variant.calibration.thresholds) == (plain.agreement, plain.calibration.thresholds)


@pytest.mark.slow
@pytest.mark.parametrize("same_raters", [True, False])
def test_the_test_of_a_difference_keeps_its_level_and_finds_a_real_one(same_raters):
    rng = np.random.default_rng(1)

    def differences(shift):
        metric, quirk, biases = rng.random(300), rng.normal(0, 0.1, 300), rng.normal(0, 0.04, (2, 20))
        first = crowd(rng, metric, 20, 0, quirk, biases[0])
        second = crowd(rng, metric, 20, shift, quirk, biases[0 if same_raters else 1])
        second = second if same_raters else Ratings(**vars(second) | {"rater_names": list("abcdefghijklmnopqrst")})
        return compare(("a", "b"), first, second, SCORES, ["different", "neutral"]).differences

    null = [each for _ in range(60) for each in differences(0).values() if each.p is not None]
    assert 0.005 < np.mean([each.p < 0.05 for each in null]) < 0.09
    assert all((each.p < 0.05) != (each.difference.ci[0] <= 0 <= each.difference.ci[1]) for each in null)
    real = differences(0.2)["neutral"]
    assert (real.difference.ci[0] < 0.2 < real.difference.ci[1], real.adjusted_p < 0.01) == (True, True)


def test_real_observers_accuracy_falls_with_noise_as_their_raw_means_do(shared):
    reading = Reading(item="imagename", label="object_response", truth="category", metric="condition")
    found = read_ratings(shared / "crowd/geirhos-noise/trials.csv", reading, whole=True)
    report = make_report(found, metric="condition")
    calibration = report.overall.calibration
    assert {(rater.accuracy, rater.agreement) for rater in report.raters} == {(None, None)}  # they share no image
    assert (calibration.curve.rising, len(calibration.bins), calibration.raters) == (False, 8, 5)
    noise, scores = np.array([(each.metric, each.score) for each in calibration.bins]).T
    assert np.interp(noise, calibration.curve.metric, calibration.curve.score) == pytest.approx(scores, abs=0.05)
    middle = (found.ratings.metric >= 0.2) & (found.ratings.metric <= 0.35)
    start, slope = (
        sm.Logit(found.ratings.labels[middle], sm.add_constant(found.ratings.metric[middle])).fit(disp=0).params
    )
    low, high = calibration.thresholds["neutral"].ci
    assert low < -start / slope < high


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 14),
            st.integers(0, 3),
            st.sampled_from(["yes", "no", "not sure"]),
            st.booleans(),
            st.booleans(),
        ),
        min_size=1,
        max_size=70,
    )
)
def test_any_answers_give_a_whole_report_with_no_nan(answers):
    rows = [
        (item, rater, label, item / 14 if item != 3 else "", int(counts), "ab"[side])
        for item, rater, label, counts, side in answers
    ]
    reading = Reading(metric="iou", repeats="last", by=["side"])
    found = parse_ratings("r", table(rows, "item,rater,label,iou,counted,side"), reading, whole=True)
    sides = len(set(found.ratings.groups["side"].codes))
    dataset = outside.as_report_data(outside.describe("r", found, reading, compare="side" if sides == 2 else ""), found)
    publication = Publication.of(dataset.about, dataset.written(Publication.TABLES))
    assert json.loads(publication.as_json())["agreement"]["ratings"] == len(found.ratings)
    texts = [
        publication.document.finding,
        *(cell for each in publication.document.tables for row in each.rows for cell in row),
    ]
    assert not any("nan" in text.lower() for text in texts)


def test_a_column_that_exports_leave_out_is_not_offered_as_a_metric():
    rows = [f"{item},{who},{'yes' if item else 'no'},2023{who}7,0.{item}5" for item in range(4) for who in (1, 2)]
    found = parse_ratings("a.csv", "\n".join(["item,rater,label,student,size", *rows]).encode(), Reading(), whole=True)
    assert outside.metrics_in(outside.describe("a", found, Reading()), found) == ["size"]
