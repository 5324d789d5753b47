"""This module simulates whole studies in memory, for the planner and the benchmark. Only attentive answers count."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.numeric import Codes, Values
from studies.design.adaptive import next_round
from studies.design.blocks import checks_in_block, pairs_to_repeat, plan_known_answer_trials
from studies.design.checks import CheckScore, ExclusionRule, Kind
from studies.design.questions.base import Answers
from studies.design.sampling import likeness_of
from studies.design.simulation import Crowd, SimulatedRater, look_of
from studies.design.spec import Design


@dataclass(frozen=True)
class Rehearsed:
    estimate: Estimate
    answers: int
    raters: int


def rehearse(
    design: Design, values: Values, level: str, crowd: Crowd, rng: np.random.Generator, *, groups: int = 1
) -> Rehearsed:
    """Simulate one condition of a study, and estimate its main result, such as the threshold `level`.

    Every rater does all their blocks. `values` holds the metric of each sampled pair, with the pilot's pairs first
    if the design is adaptive.
    """
    looks, task, question = crowd.looks(likeness_of(values, design), rng), design.task, design.question
    answer_slots = np.zeros(len(values), dtype=np.intp)
    items: list[Codes] = []
    raters: list[Codes] = []
    choices: list[str] = []
    simulated_raters: list[SimulatedRater] = []
    pairs_per_rater = task.block_size * task.blocks_per_rater
    spare = 0  # how many more pairs the latest rater may take, provided that they have not seen them

    def rate(pairs: Codes) -> None:
        nonlocal spare
        answer_slots[pairs] += 1
        spare = 0 if items and np.isin(pairs, items[-1]).any() and len(pairs) <= pairs_per_rater else spare
        while len(pairs):
            if not spare:
                simulated_raters.append(crowd.rater(rng))
                spare = pairs_per_rater
            assigned, pairs = pairs[:spare], pairs[spare:]
            spare -= len(assigned)
            items.append(assigned)
            raters.append(np.full(len(assigned), len(simulated_raters) - 1))
            sides = rng.integers(2, size=len(assigned))
            choices.extend(question.simulate(simulated_raters[-1], looks[assigned], sides, rng))

    def answers() -> Answers:
        rated = np.concatenate(items)
        return Answers(rated, np.concatenate(raters), choices, values[rated])

    planned = rng.permutation(design.planned_pairs(len(values)))
    for _ in range(task.raters_per_pair):
        rate(planned)
    while design.adaptive.enabled and (
        pairs := next_round(design, values, answer_slots, question.ratings(answers()), rng).pairs
    ):
        rate(rng.permutation(pairs))
    return Rehearsed(question.estimate(answers(), level, groups), int(answer_slots.sum()), len(simulated_raters))


def is_excluded(
    design: Design, likeness: Values, rater: SimulatedRater, crowd: Crowd, rng: np.random.Generator
) -> bool:
    """Simulate a rater who does every block that they may, and tell whether the exclusion rule excludes them.

    Each block's pairs are drawn at random from `likeness`.
    """
    question, task, rule = design.question, design.task, ExclusionRule.of(design.checks)
    size = min(task.block_size, len(likeness))
    counts = checks_in_block(design, size)
    passed: Counter[Kind] = Counter()
    for block in range(1, min(task.blocks_per_rater, len(likeness) // size) + 1):
        pairs = likeness[rng.integers(len(likeness), size=size)]
        looks = crowd.looks(pairs[pairs_to_repeat(design, pairs.tolist(), rng)], rng)
        sides = rng.integers(2, size=len(looks))
        first, again = (question.simulate(rater, looks, side, rng) for side in (sides, 1 - sides))
        passed[Kind.REPEAT] += sum(map(question.repeats, first, again))
        trials = plan_known_answer_trials(design, {kind: n for kind, n in counts.items() if kind != Kind.REPEAT}, rng)
        known = [(trial.kind, trial.expected or "", trial.swapped) for trial in trials]
        looks = crowd.looks([look_of(question, kind, right, swapped=side) for kind, right, side in known], rng)
        choices = question.simulate(rater, looks, [each[2] for each in known], rng, [each[1] for each in known])
        for (kind, right, side), choice in zip(known, choices, strict=True):
            response = question.response_for(choice, swapped=side)
            if kind == Kind.INSTRUCTED:
                response = rater.obeys(question, right, rng)
            passed[kind] += question.passes(kind, right, response)
        excluded = rule.excludes({kind: CheckScore(passed[kind], count * block) for kind, count in counts.items()})
        if excluded and not rule.waits:
            break
    return excluded
