"""This module computes every number in a report on ratings that were given on a scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.json_form import Inline, JsonResult
from studies.analysis.agreement import Agreement, measure_agreement
from studies.analysis.calibration import Calibration, bin_edges, calibrate
from studies.analysis.cohen import RaterPair, pairwise_kappas
from studies.analysis.crossed import Contrast, Statistic, each_against_each, mean_of
from studies.analysis.labels import category_scores, scale_points
from studies.analysis.raters import RaterProfile, profile_raters
from studies.analysis.ratings import Ratings
from studies.analysis.reliability import Reliability, measure_reliability
from studies.analysis.report import MODEL, PREDICTION, WITH_EXCLUDED, largest_groups


@dataclass(frozen=True)
class ScaleFindings(JsonResult):
    """These findings cover all the ratings, one group of them, or one way of counting them."""

    name: str
    mean: Estimate
    agreement: Agreement
    reliability: Reliability
    calibration: Inline[Calibration | None]


@dataclass(frozen=True)
class ScaleReport(JsonResult):
    overall: ScaleFindings
    label_counts: dict[str, int]
    groups: dict[str, list[ScaleFindings]]  # by the column that splits them
    differences: dict[str, list[Contrast]]  # between the groups' means, by that column
    by_prediction: dict[str, dict[str, Estimate]]  # each model's mean, on right and on wrong predictions
    sensitivity: list[ScaleFindings]
    pairwise_cohen: list[RaterPair]
    rater_profiles: list[RaterProfile]


def make_scale_report(
    ratings: Ratings,
    everyone: Ratings,
    *,
    metric: str = "",
    levels: Sequence[str] = (),
    checks: Mapping[str, tuple[int, int]] | None = None,
) -> ScaleReport:
    """Analyse the counted `ratings`. Their categories are the scale's points, from its low end to its high one."""
    points, scores = scale_points(ratings.categories), category_scores(ratings.categories, scale=True)
    edges = bin_edges(ratings.measured()[1], metric) if metric else None

    def mean(part: Ratings) -> Statistic:
        return mean_of(points[part.labels], part.items, part.raters)

    def findings(name: str, part: Ratings) -> ScaleFindings:
        counts = part.sparse_counts()
        return ScaleFindings(
            name,
            mean(part).estimate(points[0], points[-1]),
            measure_agreement(counts, ordered=True),
            measure_reliability(counts, points, part),
            calibrate(part, scores, levels=levels, edges=edges, ends=points[[0, -1]]) if metric else None,
        )

    overall, parts = findings("All", ratings), {by: largest_groups(ratings, by) for by in ratings.groups}
    by_prediction = {
        name: {
            outcome: mean(own).estimate(points[0], points[-1])
            for outcome, own in largest_groups(part, PREDICTION).items()
        }
        for name, part in (parts.get(MODEL, {}) if len(parts.get(PREDICTION, ())) > 1 else {}).items()
    }
    parts = {by: groups for by, groups in parts.items() if len(groups) > 1}
    curve = overall.calibration.curve if overall.calibration else None
    expected = np.interp(everyone.metric, curve.metric, curve.score) if curve and everyone.metric is not None else None
    return ScaleReport(
        overall,
        dict(zip(ratings.categories, np.bincount(ratings.labels, minlength=len(points)).tolist(), strict=True)),
        {by: [findings(*group) for group in groups.items()] for by, groups in parts.items()},
        {by: each_against_each({name: mean(part) for name, part in groups.items()}) for by, groups in parts.items()},
        by_prediction,
        [findings(WITH_EXCLUDED, everyone)] if len(everyone) > len(ratings) else [],
        pairwise_kappas(ratings, points),
        profile_raters(everyone, ratings, scores, expected, None, checks or {}),
    )
