"""This module finds the metric's values at which raters' answers turn from different, through undecided, to same."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.json_form import JsonResult, Omittable
from oracle.core.numeric import Codes, Values
from oracle.core.runs.calibration import FORMAT_VERSION
from studies.analysis.curve import Curve, fit_curve
from studies.analysis.ratings import Ratings
from studies.analysis.scale import Scale

LEVELS = {"different": -0.75, "neutral": 0.0, "same": 0.75}
# Where raters pick one of two images, a score of 0.5 is the usual 75% right.
SCORE_LEVELS = LEVELS | {"noticed": 0.5}
FEWEST_PAIRS = 10
BINS = 10


@dataclass(frozen=True)
class ScoreBin:
    low: float
    high: float
    metric: float  # the mean inside the bin
    score: float
    answers: int


@dataclass(frozen=True)
class _CurvePoint:
    metric: float
    score: float
    ci: tuple[float, float]


@dataclass(frozen=True)
class _CalibrationJson:
    format_version: int
    items: int
    ratings: int
    raters: int
    thresholds: dict[str, Estimate]
    curve: list[_CurvePoint]
    rising: Omittable[bool]
    bins: list[ScoreBin]


@dataclass(frozen=True)
class Calibration(JsonResult):
    thresholds: dict[str, Estimate]
    curve: Curve | None
    bins: list[ScoreBin]
    items: int
    ratings: int
    raters: int

    def json_form(self) -> _CalibrationJson:
        curve = self.curve
        rows = np.column_stack([curve.metric, curve.score, curve.low, curve.high])[::10].tolist() if curve else []
        points = [_CurvePoint(metric, score, (low, high)) for metric, score, low, high in rows]
        sizes, rising = (self.items, self.ratings, self.raters), curve.rising if curve else None
        return _CalibrationJson(FORMAT_VERSION, *sizes, self.thresholds, points, rising, self.bins)


def calibrate(
    ratings: Ratings,
    scores: Values,
    *,
    levels: Iterable[str] = LEVELS,
    edges: Values | None = None,
    ends: Values | None = None,
) -> Calibration:
    """Fit the score curve, and find where it crosses each level. `scores` has one value for each category.

    A level that the rated range does not reach is undefined. With too few pairs, or one value of the metric, all are.
    `ends` holds the lowest and the highest rating of a scale, in whose units the reason is then given.
    """
    ratings, metric = ratings.measured()
    answers = scores[ratings.labels]
    sizes = len(np.unique(ratings.items)), len(answers), len(np.unique(ratings.raters))
    if sizes[0] < FEWEST_PAIRS or not np.ptp(metric):
        reason = "every rated pair has the same value" if sizes[0] >= FEWEST_PAIRS else None
        undefined = Estimate.undefined(reason or f"a curve needs answers on at least {FEWEST_PAIRS} pairs")
        return Calibration(dict.fromkeys(levels, undefined), None, [], *sizes)
    curve = fit_curve(metric, answers, ratings.items, ratings.raters)
    thresholds = {name: _crossing(curve, SCORE_LEVELS[name], ends) for name in levels}
    return Calibration(
        thresholds, curve, _binned(metric, answers, bin_edges(metric) if edges is None else edges), *sizes
    )


def _crossing(curve: Curve, level: float, ends: Values | None = None) -> Estimate:
    """Find where the curve meets a level. The interval runs between the nearest points whose band is clear of it."""
    lowest, highest = curve.score.min(), curve.score.max()
    if not lowest < level < highest:
        if ends is not None:
            least, most, goal = np.interp([lowest, highest, level], (-1, 1), ends)
            return Estimate.undefined(
                f"the fitted rating stays between {least:.3g} and {most:.3g}, and does not cross {goal:g}"
            )
        return Estimate.undefined(
            f"the fitted score stays between {lowest:+.2f} and {highest:+.2f} on the rated pairs, "
            f"and does not cross {level:g}"
        )
    sign = 1 if curve.rising else -1
    leading, trailing = (curve.high, curve.low) if curve.rising else (curve.low, curve.high)
    middle, ahead, behind = (sign * (line - level) for line in (curve.score, leading, trailing))

    def zero_after(line: Values, at: int) -> float:
        return float(np.interp(0, line[at : at + 2], curve.metric[at : at + 2]))

    last_under = int(np.flatnonzero(middle < 0)[-1])
    clear_below, clear_above = np.flatnonzero(ahead < 0), np.flatnonzero(behind > 0)
    low = zero_after(ahead, clear_below[-1]) if len(clear_below) else float(curve.metric[0])
    high = zero_after(behind, clear_above[0] - 1) if len(clear_above) else float(curve.metric[-1])
    is_open = not (len(clear_below) and len(clear_above))
    reason = "the interval reaches the end of the rated range, and may go beyond it" if is_open else ""
    return Estimate(zero_after(middle, last_under), (low, high), reason)


def bin_edges(metric: Values, name: str = "") -> Values:
    """Return the edges of ten even bins on the metric's scale, or of one bin for each value if it takes only a few."""
    levels = np.unique(metric)
    if 1 < len(levels) <= BINS + 2:
        return np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
    return Scale.of(metric, name).edges(BINS)


def bins_of(metric: Values, edges: Values) -> Codes:
    """Return each value's bin. A bin holds its lower edge, even where rounding has put that edge a little high."""
    return np.digitize(metric, edges[1:-1] - 1e-9 * np.diff(edges)[:-1])


def _binned(metric: Values, answers: Values, edges: Values) -> list[ScoreBin]:
    which = bins_of(metric, edges)
    return [
        ScoreBin(edges[at], edges[at + 1], metric[inside].mean(), answers[inside].mean(), int(inside.sum()))
        for at in range(len(edges) - 1)
        if (inside := which == at).any()
    ]
