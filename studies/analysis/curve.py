"""This module fits a monotone curve of mean score against a metric.

The logit of (score + 1) / 2 is a quadratic spline whose slope may not change sign. A light penalty on bends makes it a
plain logistic curve where answers are few, and fades as they grow. The band allows for both pairs and raters being
samples.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # it loads a subpackage at its first use, which spares web processes the memory
from scipy import sparse
from scipy.special import expit, stdtrit
from threadpoolctl import ThreadpoolController

from oracle.core.numeric import Codes, Values
from studies.analysis.scale import Scale

DEGREE = 2
FEWEST_SEGMENTS, MOST_SEGMENTS = 6, 20
GRID = 1001
# The expected change of slope between segments, and the expected slope, in logits over the metric's whole range.
LEAST_BEND, SLOPE_SCALE = 12.0, 100.0
# The fit may bend more than curves are expected to, as smoothing would otherwise shift a lopsided one out of its band.
# The band still allows for the shift that the expected bends would cause.
FREEDOM, EXPECTED_BEND = 1.4, 0.55
MOST_POSITIONS = 4_001

_thread_pools = ThreadpoolController()


@dataclass(frozen=True)
class Curve:
    """A curve holds the fitted mean score on an even grid over the rated range of the metric.

    Scores run from -1 to 1. `low` and `high` are a pointwise 95% band.
    """

    metric: Values
    score: Values
    low: Values
    high: Values
    rising: bool
    scale: Scale
    sensitivity: Values  # (grid, coefficients)
    design: Values  # (positions, coefficients)
    at: Codes  # each answer's row in `design`
    residuals: Values

    def influence(self, value: float) -> Values:
        """Return how much each answer moves the point where the curve passes `value`, up to a positive factor."""
        pull: Values = self.sensitivity[np.argmin(np.abs(self.metric - value))] @ self.design.T
        return -pull[self.at] * self.residuals


def fit_curve(metric: Values, scores: Values, items: Codes, raters: Codes) -> Curve:
    """Fit the curve to arrays with one entry for each answer.

    Scores run from -1 to 1. The metric must take at least two values.
    """
    # The matrices are small, and NumPy's and SciPy's pools of threads slow each other down several times over.
    with _thread_pools.limit(limits=1, user_api="blas"):
        return _fit_curve(metric, scores, items, raters)


def _fit_curve(metric: Values, scores: Values, items: Codes, raters: Codes) -> Curve:
    scale = Scale.of(metric)
    along = scale.position(metric)
    positions, at = np.unique(np.rint(along * (MOST_POSITIONS - 1)) / (MOST_POSITIONS - 1), return_inverse=True)
    rising = bool((along - along.mean()) @ scores >= 0)
    shares = ((scores if rising else -scores) + 1) / 2
    answers = np.bincount(at).astype(float)
    means = np.bincount(at, shares) / answers

    # A first fit shows where the curve moves and how steeply; the second puts its knots and its freedom there.
    pace, bend = np.linspace(0, 1, len(positions)), LEAST_BEND
    for _ in range(2):
        knots = _knots(positions, pace)
        design, penalty = _design(positions, knots), _penalty(len(knots) - DEGREE - 1, bend)
        slopes = _fit(design, answers, means, penalty)
        fitted = expit(design @ slopes)
        pace, bend = pace + 2 * (fitted - fitted[0]), FREEDOM * max(LEAST_BEND, slopes[1:].max())
    information = design.T @ (design * (answers * fitted * (1 - fitted))[:, None])

    grid = np.linspace(0, 1, GRID)
    on_grid = _design(grid, knots)
    sensitivity = np.linalg.solve(information + penalty, on_grid.T).T

    def spread(matrix: Values) -> Values:
        variance: Values = (sensitivity @ matrix * sensitivity).sum(1)
        return variance

    residuals = shares - fitted[at]
    by_pair, by_rater = (spread(_clustered(design, at, residuals, clusters)) for clusters in (items, raters))
    by_answer = spread(design.T @ (design * np.bincount(at, residuals**2)[:, None]))
    # The variance by rater includes the answers' own noise, which the variance by pair has counted already.
    from_raters = np.maximum(by_rater - by_answer, 0)
    variance = by_pair + from_raters + EXPECTED_BEND**2 * spread(penalty)
    pairs, rater_count = len(np.unique(items)), len(np.unique(raters))
    variance_error = by_pair**2 / max(pairs / 4, 1) + (from_raters > 0) * by_rater**2 / max(rater_count - 1, 1)
    margin = stdtrit(np.maximum(variance**2 / (variance_error + 1e-300), 1), 0.975) * np.sqrt(variance)

    logits = on_grid @ slopes
    # The curve rises, so a bound found at one point holds on one whole side of it.
    floor, ceiling = np.maximum.accumulate(logits - margin), np.minimum.accumulate((logits + margin)[::-1])[::-1]
    lines = (logits, floor, ceiling) if rising else (-logits, -ceiling, -floor)
    score, low, high = (np.tanh(line / 2) for line in lines)
    return Curve(scale.value(grid), score, low, high, rising, scale, sensitivity, design, at, residuals)


def _knots(positions: Values, pace: Values) -> Values:
    """Return spline knots that are evenly spaced in `pace`, which rises along the positions."""
    segments = min(
        MOST_SEGMENTS, max(1, len(positions) - DEGREE), max(FEWEST_SEGMENTS, round(len(positions) ** 0.5 * 0.8))
    )
    inner = np.interp(np.linspace(0, pace[-1], segments + 1)[1:-1], pace, positions)
    return np.concatenate([[0] * (DEGREE + 1), inner, [1] * (DEGREE + 1)])


def _design(positions: Values, knots: Values) -> Values:
    """Return the (positions, coefficients) design matrix: a constant, then rising ramps.

    Each ramp is scaled so that its coefficient is the curve's slope near its knot.
    """
    basis = scipy.interpolate.BSpline.design_matrix(positions, knots, DEGREE).toarray()
    ramps = np.cumsum(basis[:, ::-1], axis=1)[:, ::-1]
    widths = (knots[DEGREE + 1 : -1] - knots[1 : -DEGREE - 1]) / DEGREE
    design: Values = ramps * np.concatenate([[1], widths])
    return design


def _penalty(size: int, bend: float) -> Values:
    bends = np.diff(np.eye(size)[1:], axis=0)
    penalty: Values = bends.T @ bends / bend**2 + np.eye(size) / SLOPE_SCALE**2
    return penalty


def _fit(design: Values, answers: Values, shares: Values, penalty: Values) -> Values:
    """Maximise the penalised quasi-binomial likelihood, by Newton steps that keep every slope at or above zero."""

    def loss(slopes: Values) -> float:
        logits = design @ slopes
        return float(answers @ (np.logaddexp(0, logits) - shares * logits) + slopes @ penalty @ slopes / 2)

    slopes = np.zeros(design.shape[1])
    lowest = np.concatenate([[-np.inf], slopes[1:]])
    for _ in range(200):
        fitted = expit(design @ slopes)
        curvature = design.T @ (design * (answers * fitted * (1 - fitted))[:, None]) + penalty
        gradient = design.T @ (answers * (shares - fitted)) - penalty @ slopes
        root = np.linalg.cholesky(curvature).T
        goal = root @ slopes + np.linalg.solve(root.T, gradient)
        step = scipy.optimize.lsq_linear(root, goal, bounds=(lowest, np.inf), method="bvls").x - slopes
        while np.abs(step).max() > 1e-9 and loss(slopes + step) > loss(slopes):
            step /= 2
        slopes = slopes + step
        if np.abs(step).max() <= 1e-7:
            break
    return slopes


def _clustered(design: Values, at: Codes, residuals: Values, clusters: Codes) -> Values:
    """Return the variance of the likelihood's gradient when whole clusters are sampled."""
    _, codes = np.unique(clusters, return_inverse=True)
    count = codes.max() + 1
    totals: Values = np.asarray(sparse.csr_array((residuals, (codes, at)), shape=(count, len(design))) @ design)
    totals -= totals.mean(0)
    return totals.T @ totals * float(count / max(count - 1, 1))
