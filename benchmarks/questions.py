"""This module tests the intervals and the checks of scales, preferences and marked regions, on simulated raters.

Usage: python -m benchmarks.questions --json

A statistic's true value is the one in a single huge study. The baseline interval treats every answer as independent.
"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat

import click
import numpy as np
from scipy.special import expit

from evalsite.cli.output import json_option, print_json, print_rows, seed_option
from oracle.core.estimate import Estimate
from oracle.core.imaging.images import Mask
from oracle.core.numeric import Codes, Values
from studies.analysis.calibration import calibrate
from studies.analysis.crossed import mean_of
from studies.analysis.marks import GRID
from studies.analysis.preference import Choices, bradley_terry
from studies.analysis.ratings import Ratings
from studies.analysis.regions import Marks, against_people, pack
from studies.analysis.reliability import measure_reliability
from studies.design.presets import preset
from studies.design.rehearsal import is_excluded
from studies.design.simulation import CARELESS, Crowd

ANSWERS_EACH = 4
SIZES, HUGE = ((60, 8), (240, 24)), (40_000, 8_000)  # items and raters
PRESETS = ("rate-pair", "rate-images", "rate-decision", "preference", "region")
Study = Callable[[Codes, Codes, np.random.Generator], dict[str, Estimate]]


def each(codes: Codes, spread: float, rng: np.random.Generator) -> Values:
    """Draw one normal effect for each item or rater, and give it to their answers."""
    return np.asarray(rng.normal(0, spread, codes.max() + 1)[codes])


def independent(values: Values) -> Estimate:
    mean, margin = float(values.mean()), 1.96 * float(values.std(ddof=1)) / len(values) ** 0.5
    return Estimate(mean, (mean - margin, mean + margin))


def scale_study(items: Codes, raters: Codes, rng: np.random.Generator) -> dict[str, Estimate]:
    """Simulate seven points. Raters differ in their level, and in how much they like the second of two models."""
    metric, is_second = rng.random(items.max() + 1)[items], items % 2 == 1
    level = 5 * metric + each(items, 0.5, rng) + each(raters, 0.4, rng) + is_second * (0.5 + each(raters, 0.3, rng))
    labels = np.clip(np.rint(level + rng.normal(0, 0.8, len(items))), 0, 6).astype(np.intp)
    ratings = Ratings(items, raters, labels, list("1234567"), metric)
    first, second, both = (
        mean_of(labels[own] + 1.0, items[own], raters[own]) for own in (~is_second, is_second, items >= 0)
    )
    reliability = measure_reliability(ratings.sparse_counts(), np.arange(7.0))
    return {
        "mean": both.estimate(),
        "mean, baseline": independent(labels + 1.0),
        "difference of two means": (second - first).estimate(),
        "middle of the scale": calibrate(ratings, np.linspace(-1, 1, 7), levels=["neutral"]).thresholds["neutral"],
        "interval alpha": reliability.interval_alpha,
        "quadratic kappa": reliability.quadratic_kappa,
        "ICC(1)": reliability.icc_1,
    }


def preference_study(items: Codes, raters: Codes, rng: np.random.Generator) -> dict[str, Estimate]:
    """Simulate three models, compared in pairs on each image. Images and raters both favour some of them."""
    images, answers = items // 3, np.arange(len(items))
    first, second = np.array([[0, 0, 1], [1, 2, 2]])[:, items % 3]
    merit = np.array([mean + each(images, 1, rng) + each(raters, 0.5, rng) for mean in (0, 0.4, 1)])
    chance, draw = expit(merit[second, answers] - merit[first, answers]), rng.random(len(items))
    outcome = np.where(np.abs(chance - draw) < 0.05, 0.5, draw < chance)
    choices = Choices(list("abc"), first, second, outcome, images, raters)
    return {
        "share": choices.between(0, 2).share().as_share(),
        "share, baseline": independent(choices.between(0, 2).outcome),
        "Bradley-Terry score": bradley_terry(choices).scores["c"],
    }


def discs(centres: Values, radii: Values) -> list[Mask]:
    down, across = (np.indices((GRID, GRID)) + 0.5) / GRID
    return [np.hypot(down - y, across - x) < radius for (y, x), radius in zip(centres, radii, strict=True)]


def region_study(items: Codes, raters: Codes, rng: np.random.Generator) -> dict[str, Estimate]:
    """Simulate discs around each image's object. Raters differ in how much they mark, and images in how clear it is."""
    count = items.max() + 1
    objects, sizes, vague = rng.uniform(0.35, 0.65, (count, 2)), rng.uniform(0.12, 0.28, count), rng.random(count)
    centres = objects[items] + rng.normal(0, 0.1, (len(items), 2)) * vague[items, None]
    marks = Marks(items, raters, pack(discs(centres, sizes[items] * np.exp(each(raters, 0.2, rng)))))
    decisions = discs(objects + rng.normal(0, 0.1, (count, 2)), np.full(count, 0.22))
    [model], _ = against_people(marks, {"model": dict(enumerate(decisions))})
    return {
        "IoU between people": model.ceiling,
        "IoU between people, baseline": independent(marks.with_others),
        "a model's IoU": model.iou,
        "its share of the ceiling": model.share_of_ceiling,
    }


def simulate(study: Study, size: tuple[int, int], rng: np.random.Generator) -> dict[str, Estimate]:
    raters = np.concatenate([rng.choice(size[1], ANSWERS_EACH, replace=False) for _ in range(size[0])])
    return study(np.arange(size[0]).repeat(ANSWERS_EACH), raters, rng)


def coverage(setting: tuple[Study, tuple[int, int]], studies: int, seed: int) -> dict[str, float]:
    """Return how often each interval holds the true value. An undefined one counts as a miss."""
    (study, size), rng = setting, np.random.default_rng(seed)
    truth, found = simulate(study, HUGE, rng), [simulate(study, size, rng) for _ in range(studies)]
    intervals = {name: np.array([one[name].ci or (np.nan, np.nan) for one in found]) for name in truth}
    return {
        f"{name}; {size[0]} items, {size[1]} raters": float(np.mean((low <= value) & (value <= high)))
        for name, (low, high) in ((name, both.T) for name, both in intervals.items())
        if (value := truth[name].value) is not None
    }


def excluded(name: str, raters: int, seed: int) -> dict[str, float]:
    design, crowd, rng = preset(name), Crowd(), np.random.default_rng(seed)
    kinds = {"attentive": [crowd.rater(rng) for _ in range(raters)]}
    kinds |= {kind: [rater] * raters for kind, rater in CARELESS.items()}
    return {
        kind: float(np.mean([is_excluded(design, np.linspace(0, 1, 400), rater, crowd, rng) for rater in group]))
        for kind, group in kinds.items()
    }


@click.command()
@click.option("--studies", default=1_000, help="Simulated studies in each setting, and raters of each kind.")
@seed_option
@json_option
def main(studies: int, seed: int, as_json: bool) -> None:
    settings = list(product((scale_study, preference_study, region_study), SIZES))
    with ProcessPoolExecutor() as cores:
        parts = cores.map(coverage, settings, repeat(studies), range(seed, seed + len(settings)))
        covered = {name: share for part in parts for name, share in part.items()}
        rules = dict(zip(PRESETS, cores.map(excluded, PRESETS, repeat(studies), repeat(seed)), strict=True))
    if as_json:
        print_json({"simulated": True, "coverage": covered, "excluded": rules})
    else:
        print_rows({**covered, **rules})


if __name__ == "__main__":
    main()
