"""This module plans an adaptive study round by round, asking for answers where the threshold is uncertain."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.numeric import Codes, Values
from studies.analysis.calibration import SCORE_LEVELS, calibrate
from studies.analysis.ratings import Ratings
from studies.analysis.scale import Scale
from studies.design.spec import Design

SCORES = np.array([-1.0, 0.0, 1.0])  # of a question with three buttons
# This share of each round comes from the whole range, so that raters use both answers and have clear pairs to repeat.
SPREAD_SHARE = 0.15
LEAST_SPREAD = 0.03  # the least spread of pairs around the threshold, as a share of the metric's range
REUSE = 0.02  # a pair's chance of being chosen falls by this factor with each answer that it has
FEWEST_RATERS = 8  # with fewer, too little is known about how raters differ to trust the interval


@dataclass(frozen=True)
class Round:
    estimate: Estimate
    pairs: list[int] = field(default_factory=list)  # the pairs that each get one more answer
    stop: str = ""  # why the study stops, if `pairs` is empty


def next_round(
    design: Design,
    values: Values,
    places: Codes,
    ratings: Ratings,
    rng: np.random.Generator,
    *,
    unusable: Sequence[int] = (),
) -> Round:
    """Choose the pairs of the next round, or give the reason to stop.

    For each pair in the pool, `values` holds its metric and `places` the number of its answer slots so far.
    """
    plan, level = design.adaptive, SCORE_LEVELS[design.adaptive.threshold]
    found = calibrate(ratings, design.question.scores, levels=[plan.threshold])
    estimate, curve = found.thresholds[plan.threshold], found.curve
    if found.raters >= FEWEST_RATERS:
        if estimate.ci and not estimate.reason and estimate.ci[1] - estimate.ci[0] <= plan.width:
            return Round(estimate, stop="The interval is narrow enough.")
        if curve and (curve.low.min() > level or curve.high.max() < level):
            return Round(estimate, stop="The threshold lies outside the range of these pairs.")
    open_pairs = np.setdiff1d(np.flatnonzero(places < design.task.raters_per_pair), np.array(unusable, dtype=np.intp))
    size = min(plan.round_answers, plan.most_answers - int(places.sum()), len(open_pairs))
    if size <= 0:
        reason = "The budget of answers is spent." if len(open_pairs) else "Every pair is rated in full."
        return Round(estimate, stop=reason)

    scale = Scale.of(values, design.metric)
    positions, bins = scale.position(values[open_pairs]), scale.bin_of(values[open_pairs], design.sample.bins)
    reuse_penalty = places[open_pairs] * np.log(REUSE)
    anywhere = reuse_penalty - np.log(np.bincount(bins)[bins])
    near = anywhere
    if curve:
        centre = scale.position(curve.metric[np.argmin(np.abs(curve.score - level))])
        spread = max(LEAST_SPREAD, float(np.ptp(scale.position(estimate.ci))) / 2 if estimate.ci else 0.1)
        near = reuse_penalty - ((positions - centre) / spread) ** 2 / 2
    # Taking the largest log weights after adding Gumbel noise is weighted sampling without replacement.
    first = np.argsort(-(anywhere + rng.gumbel(size=len(open_pairs))))[: round(size * SPREAD_SHARE)]
    keys = near + rng.gumbel(size=len(open_pairs))
    keys[first] = np.inf
    return Round(estimate, open_pairs[np.argsort(-keys)[:size]].tolist())
