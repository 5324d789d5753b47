"""The metric's values at which raters call two decisions different, are undecided, and call them the same."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from studies.analysis.curve import Curve, fit_curve
from studies.analysis.ratings import Ratings, Values
from studies.analysis.ratings_file import label_key

FORMAT_VERSION = 1
LEVELS = {"different": -0.75, "neutral": 0.0, "same": 0.75}
# Where raters pick one of two images, a score of 0.5 is the usual 75% right.
SCORE_LEVELS = LEVELS | {"noticed": 0.5}
FEWEST_PAIRS = 10
BINS = 10
WORD_SCORES = {
    **dict.fromkeys(("yes", "y", "same", "true"), 1.0),
    **dict.fromkeys(("not sure", "notsure", "not-sure", "unsure"), 0.0),
    **dict.fromkeys(("no", "n", "different", "false"), -1.0),
}


@dataclass(frozen=True)
class ScoreBin:
    low: float
    high: float
    metric: float  # the mean inside the bin
    score: float
    answers: int


@dataclass(frozen=True)
class Calibration:
    thresholds: dict[str, Estimate]
    curve: Curve | None
    bins: list[ScoreBin]
    items: int
    ratings: int
    raters: int

    def as_json(self) -> dict[str, Any]:
        curve = self.curve
        points = zip(curve.metric, curve.score, curve.low, curve.high, strict=True) if curve else ()
        return {
            "format_version": FORMAT_VERSION,
            "items": self.items,
            "ratings": self.ratings,
            "raters": self.raters,
            "thresholds": {name: threshold.as_json() for name, threshold in self.thresholds.items()},
            "curve": [
                {"metric": float(metric), "score": float(score), "ci": [float(low), float(high)]}
                for metric, score, low, high in list(points)[::10]
            ],
        }


def category_scores(categories: Sequence[str], *, ordered: bool = False) -> Values:
    """Yes is 1, Not sure 0 and No -1. `ordered` categories with other names are spread evenly from -1 to 1."""
    keys = [label_key(category) for category in categories]
    if all(key in WORD_SCORES for key in keys):
        return np.array([WORD_SCORES[key] for key in keys])
    if ordered and len(keys) > 1:
        return np.linspace(-1, 1, len(keys))
    # Without a -1, a 0 could mean No as well as Not sure.
    if set(keys) <= {"-1.0", "0.0", "1.0"} and ("-1.0" in keys or "0.0" not in keys):
        return np.array([float(key) for key in keys])
    raise InputError(
        f"it is unclear how to score the labels {', '.join(map(repr, categories[:8]))}. Use yes, no and not sure, "
        "or list the labels from 'different' to 'same' with --categories."
    )


def calibrate(ratings: Ratings, scores: Values, *, levels: Iterable[str] = LEVELS) -> Calibration:
    """`scores` has one value for each category. A level that the rated range does not reach is undefined."""
    metric, answers = ratings.metric, scores[ratings.labels]
    if metric is None:
        raise ValueError("Calibration needs ratings with a metric.")
    sizes = len(np.unique(ratings.items)), len(answers), len(np.unique(ratings.raters))
    if sizes[0] < FEWEST_PAIRS or not np.ptp(metric):
        reason = "every rated pair has the same value" if sizes[0] >= FEWEST_PAIRS else None
        undefined = Estimate.undefined(reason or f"a curve needs answers on at least {FEWEST_PAIRS} pairs")
        return Calibration(dict.fromkeys(levels, undefined), None, [], *sizes)
    curve = fit_curve(metric, answers, ratings.items, ratings.raters)
    thresholds = {name: _crossing(curve, SCORE_LEVELS[name]) for name in levels}
    return Calibration(thresholds, curve, _binned(metric, answers), *sizes)


def _crossing(curve: Curve, level: float) -> Estimate:
    """Where the curve meets a level. The interval runs from the last point to the first whose band is clear of it."""
    lowest, highest = curve.score.min(), curve.score.max()
    if not lowest < level < highest:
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


def _binned(metric: Values, answers: Values) -> list[ScoreBin]:
    edges = np.linspace(metric.min(), metric.max(), BINS + 1)
    which = np.digitize(metric, edges[1:-1])
    return [
        ScoreBin(edges[at], edges[at + 1], metric[inside].mean(), answers[inside].mean(), int(inside.sum()))
        for at in range(BINS)
        if (inside := which == at).any()
    ]
