"""This module measures how well a threshold on the metric finds the pairs that most raters call different."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from oracle.core.estimate import Estimate, t_critical, weighted_share
from oracle.core.json_form import JsonResult, Omittable
from oracle.core.numeric import Flags, Values
from studies.analysis.calibration import Calibration
from studies.analysis.consensus import majority_of
from studies.analysis.ratings import Ratings

MOST_ROC_POINTS = 200
MOST_DISPUTES = 24


@dataclass(frozen=True)
class Cut:
    threshold: float
    precision: Estimate
    recall: Estimate
    false_alarms: Estimate  # the flagged share of the pairs that raters call the same


@dataclass(frozen=True)
class Confirmation:
    """The confirmed defects are scored like a threshold's pairs."""

    pairs: int
    precision: Estimate
    recall: Estimate
    false_alarms: Estimate


@dataclass(frozen=True)
class Dispute:
    item: str
    value: float
    score: float
    answers: int
    flagged: bool  # whether the oracle calls the pair different


@dataclass(frozen=True)
class Detection(JsonResult):
    """The oracle is scored against the raters' majority. Each point of `roc` is false alarms and recall."""

    different: int  # pairs that the majority calls different
    same: int
    undecided: int
    weighted: bool
    rising: bool
    auc: Estimate
    roc: list[tuple[float, float]]
    cuts: dict[str, Cut]
    disputed: int
    disputes: list[Dispute]  # the disputed pairs whose scores lie furthest from the curve
    confirmed: Omittable[Confirmation] = None


def detect(ratings: Ratings, scores: Values, calibration: Calibration, thresholds: Mapping[str, float]) -> Detection:
    """Score each threshold against the raters' majority. Disputes are found at the first of `thresholds`.

    A `weight` column says how many pairs each rated pair stands for. A `confirmed` column, with 1 or 0 for every pair,
    is scored too.
    """
    ratings, metric = ratings.measured()
    curve, signs = calibration.curve, np.sign(scores[ratings.labels]).astype(np.intp)
    rising = curve.rising if curve else True
    votes = Ratings(ratings.items, ratings.raters, signs + 1, ("no", "not sure", "yes")).counts()
    verdicts, values = majority_of(votes), ratings.item_means(metric)
    weights = np.nan_to_num(ratings.item_means(ratings.numbers.get("weight", np.ones(len(ratings)))), nan=1)
    different, same = (verdicts == 0) & (weights > 0), (verdicts == 2) & (weights > 0)

    def flagged(threshold: float) -> Flags:
        return values < threshold if rising else values > threshold

    def share_of(hits: Flags, among: Flags, lacking: str) -> Estimate:
        return weighted_share(hits[among], weights[among]) if among.any() else Estimate.undefined(lacking)

    def scored(flags: Flags, unflagged: str) -> tuple[Estimate, Estimate, Estimate]:
        return (
            share_of(different, flags & (different | same), unflagged),
            share_of(flags, different, "the majority says No to no pair"),
            share_of(flags, same, "the majority says Yes to no pair"),
        )

    cuts = {
        name: Cut(at, *scored(flagged(at), "no decided pair is past the threshold")) for name, at in thresholds.items()
    }
    marks, confirmed = ratings.numbers.get("confirmed"), None
    if marks is not None and np.isin(marks, (0, 1)).all():
        is_confirmed = ratings.item_means(marks) == 1
        confirmed = Confirmation(
            int(is_confirmed.sum()), *scored(is_confirmed, "no decided pair is a confirmed defect")
        )
    suspicion = -values if rising else values
    auc, roc = _roc(suspicion[different], weights[different], suspicion[same], weights[same])

    wrong, disputes = np.zeros(0, dtype=np.intp), []
    if thresholds and curve:
        verdict, means = flagged(next(iter(thresholds.values()))), ratings.item_means(scores[ratings.labels])
        wrong = np.flatnonzero(np.where(verdict, same, different))
        gaps = np.abs(means - np.interp(values, curve.metric, curve.score))[wrong]
        disputes = [
            Dispute(
                ratings.item_names[at], float(values[at]), float(means[at]), int(votes[at].sum()), bool(verdict[at])
            )
            for at in wrong[np.argsort(-(gaps * np.sqrt(votes[wrong].sum(1))).round(9), kind="stable")][:MOST_DISPUTES]
        ]
    rated = votes.sum(1) > 0
    sizes = int(different.sum()), int(same.sum()), int((rated & ~different & ~same).sum())
    is_weighted = bool(rated.any() and np.ptp(weights[rated]) > 1e-9)
    return Detection(*sizes, is_weighted, rising, auc, roc, cuts, len(wrong), disputes, confirmed)


def _roc(
    hits: Values, hit_weights: Values, others: Values, other_weights: Values
) -> tuple[Estimate, list[tuple[float, float]]]:
    """Return the area under the ROC curve, and the curve's points. If either group is empty, the area is undefined.

    Ties count half. The interval is DeLong's, with weights, on the logit scale.
    """
    if not (len(hits) and len(others)):
        return Estimate.undefined("the majority has to say Yes to some pairs and No to others"), []
    levels, at = np.unique(-np.concatenate([hits, others]), return_inverse=True)
    groups = np.split(at, [len(hits)])
    shares = [weights / weights.sum() for weights in (hit_weights, other_weights)]
    masses = [np.bincount(group, share, len(levels)) for group, share in zip(groups, shares, strict=True)]
    recall, alarms = (np.cumsum(mass) for mass in masses)
    placements = (1 - alarms + masses[1] / 2)[groups[0]], (recall - masses[0] / 2)[groups[1]]
    area = min(1.0, float(shares[0] @ placements[0]))
    shown = np.unique(np.searchsorted(recall + alarms, np.linspace(0, 2 - 1e-9, MOST_ROC_POINTS)))
    points = [(0.0, 0.0), *((float(alarms[step]), float(recall[step])) for step in shown.clip(max=len(levels) - 1))]
    fewest = min(len(hits), len(others))
    if fewest < 2 or not 1e-12 < area < 1 - 1e-12:
        return Estimate(area, None, "an interval needs some overlap, and two pairs of each kind"), points
    variance = sum(
        np.sum((share * (placed - area)) ** 2) * len(share) / (len(share) - 1)
        for share, placed in zip(shares, placements, strict=True)
    )
    margin = t_critical(fewest - 1) * variance**0.5 / (area * (1 - area))
    return Estimate(area, (float(expit(logit(area) - margin)), float(expit(logit(area) + margin)))), points
