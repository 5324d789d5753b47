"""Whole studies played through in memory, for the planner and the benchmark. Only attentive answers are kept."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.numeric import Codes, Values
from studies.analysis.calibration import calibrate
from studies.analysis.ratings import Ratings
from studies.design.adaptive import SCORES, next_round
from studies.design.blocks import checks_in_block, pairs_to_repeat, plan_known_answer_trials
from studies.design.checks import CheckScore, ExclusionRule, Kind
from studies.design.sampling import likeness_of
from studies.design.simulation import CHOICES, LOOKS, Crowd, SimulatedRater
from studies.design.spec import Design


@dataclass(frozen=True)
class Rehearsed:
    estimate: Estimate
    answers: int
    raters: int


def rehearse(design: Design, values: Values, level: str, crowd: Crowd, rng: np.random.Generator) -> Rehearsed:
    """`values` is the sample's metric, with an adaptive design's pilot first. Every rater does all their blocks."""
    looks, task = crowd.looks(likeness_of(values, design), rng), design.task
    places = np.zeros(len(values), dtype=np.intp)
    items: list[Codes] = []
    raters: list[Codes] = []
    labels: list[Codes] = []
    people: list[SimulatedRater] = []
    each = task.block_size * task.blocks_per_rater
    spare = 0  # what the latest rater may still do, of pairs that they have not met

    def rate(pairs: Codes) -> None:
        nonlocal spare
        places[pairs] += 1
        spare = 0 if items and np.isin(pairs, items[-1]).any() and len(pairs) <= each else spare
        while len(pairs):
            if not spare:
                people.append(crowd.rater(rng))
                spare = each
            mine, pairs = pairs[:spare], pairs[spare:]
            spare -= len(mine)
            items.append(mine)
            raters.append(np.full(len(mine), len(people) - 1))
            labels.append(people[-1].answers(design.question, looks[mine], rng.integers(2, size=len(mine)), rng))

    def ratings() -> Ratings:
        rated = np.concatenate(items)
        return Ratings(rated, np.concatenate(raters), np.concatenate(labels), CHOICES, values[rated])

    planned = rng.permutation(design.planned_pairs(len(values)))
    for _ in range(task.raters_per_pair):
        rate(planned)
    while design.adaptive.enabled and (pairs := next_round(design, values, places, ratings(), rng).pairs):
        rate(rng.permutation(pairs))
    estimate = calibrate(ratings(), SCORES, levels=[level]).thresholds[level]
    return Rehearsed(estimate, int(places.sum()), len(people))


def is_excluded(
    design: Design, likeness: Values, rater: SimulatedRater, crowd: Crowd, rng: np.random.Generator
) -> bool:
    """Whether the rule excludes a rater who does every block that they may, each drawn from these pairs."""
    question, task, rule = design.question, design.task, ExclusionRule.of(design.checks)
    size = min(task.block_size, len(likeness))
    counts = checks_in_block(design, size)
    passed: Counter[Kind] = Counter()
    for block in range(1, min(task.blocks_per_rater, len(likeness) // size) + 1):
        pairs = likeness[rng.integers(len(likeness), size=size)]
        looks = crowd.looks(pairs[pairs_to_repeat(design, pairs.tolist(), rng)], rng)
        sides = rng.integers(2, size=len(looks))
        first, again = (rater.answers(question, looks, side, rng) for side in (sides, 1 - sides))
        passed[Kind.REPEAT] += int((first == again).sum())
        slots = plan_known_answer_trials(design, {kind: n for kind, n in counts.items() if kind != Kind.REPEAT}, rng)
        looks = crowd.looks([LOOKS.get(slot.kind, 0) for slot in slots], rng)
        for slot, code in zip(slots, rater.answers(question, looks, [s.swapped for s in slots], rng), strict=True):
            response = question.response_for(CHOICES[code], swapped=slot.swapped)
            if slot.kind == Kind.INSTRUCTED and slot.expected:
                response = rater.obeys(question, slot.expected, rng)
            passed[slot.kind] += response == slot.expected
        excluded = rule.excludes({kind: CheckScore(passed[kind], count * block) for kind, count in counts.items()})
        if excluded and not rule.waits:
            break
    return excluded
