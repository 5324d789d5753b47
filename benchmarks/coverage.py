"""This module measures how often a threshold's 95% interval contains the true value, on simulated raters.

Usage: python -m benchmarks.coverage --json
"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat

import click
import numpy as np

from evalsite.cli.output import json_option, print_json, print_rows, seed_option
from oracle.core.numeric import Codes, Values
from studies.analysis.calibration import LEVELS, calibrate
from studies.analysis.ratings import Ratings

# Each shape maps a pair's metric to its apparent likeness, measured from a rater's boundary between No and Yes.
SHAPES: dict[str, Callable[[Values], Values]] = {
    "symmetric": lambda metric: metric - 0.5,
    "steep, then slow": lambda metric: metric**0.45 - 0.6,
    "slow, then steep": lambda metric: 1.3 * metric**2 - 0.45,
    "with a corner": lambda metric: np.where(metric < 0.35, 2.5, 0.5) * (metric - 0.35),
}
BIASES = (0.0, 0.05)  # standard deviation of the raters' boundaries
SIZES = ((400, 15), (2_500, 15), (2_500, 100))  # pairs and raters; each pair has three answers
QUIRK, NOISE, DOUBT, SLIPS = 0.04, 0.05, 0.03, 0.03
Setting = tuple[str, float, tuple[int, int]]


def answers_to(looks: Values, rng: np.random.Generator) -> Codes:
    seen = looks + rng.logistic(0, NOISE, looks.shape)
    labels = 1 + (seen > DOUBT) - (seen < -DOUBT).astype(np.intp)
    return np.where(rng.random(looks.shape) < SLIPS, rng.integers(3, size=looks.shape), labels)


def true_thresholds(shape: str, bias: float) -> Values:
    """Compute the true threshold at each level by integrating over pairs and raters, without fitting a curve."""
    metric, (nodes, weights) = np.linspace(0, 1, 4_001), np.polynomial.hermite_e.hermegauss(61)
    looks = SHAPES[shape](metric)[:, None] + np.hypot(QUIRK, bias) * nodes
    scores = (np.tanh((looks - DOUBT) / (2 * NOISE)) + np.tanh((looks + DOUBT) / (2 * NOISE))) / 2
    return np.interp(list(LEVELS.values()), (1 - SLIPS) * scores @ weights / weights.sum(), metric)


def covered(setting: Setting, studies: int, seed: int) -> dict[str, object]:
    (shape, bias, (pairs, raters)), rng = setting, np.random.default_rng(seed)
    truth, items = true_thresholds(shape, bias), np.repeat(np.arange(pairs), 3)
    intervals = []
    for _ in range(studies):
        metric, who = rng.random(pairs)[items], np.argsort(rng.random((pairs, raters)), 1)[:, :3].ravel()
        looks = SHAPES[shape](metric) + rng.normal(0, QUIRK, pairs)[items] + rng.normal(0, bias, raters)[who]
        ratings = Ratings(items, who, answers_to(looks, rng), ["no", "not sure", "yes"], metric)
        found = calibrate(ratings, np.array([-1.0, 0, 1])).thresholds.values()
        intervals.append([each.ci or (np.nan, np.nan) for each in found])  # an undefined interval counts as a miss
    low, high = np.moveaxis(np.array(intervals), -1, 0)
    return {
        "shape": shape,
        "rater_bias": bias,
        "pairs": pairs,
        "raters": raters,
        "coverage": dict(zip(LEVELS, ((low <= truth) & (truth <= high)).mean(0).tolist(), strict=True)),
        "median_width": dict(zip(LEVELS, np.nanmedian(high - low, 0).tolist(), strict=True)),
    }


@click.command()
@click.option("--studies", default=1_000, help="Simulated studies in each setting.")
@seed_option
@json_option
def main(studies: int, seed: int, as_json: bool) -> None:
    settings = list(product(SHAPES, BIASES, SIZES))
    with ProcessPoolExecutor() as cores:
        found = list(cores.map(covered, settings, repeat(studies), range(seed, seed + len(settings))))
    if as_json:
        print_json({"simulated": True, "settings": found})
    else:
        print_rows({f"{s[0]}, bias {s[1]}, {s[2]}": each["coverage"] for s, each in zip(settings, found, strict=True)})


if __name__ == "__main__":
    main()
