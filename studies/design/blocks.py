"""Laying out what one rater sees: practice, and blocks of pairs with hidden checks among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from studies.design.checks import Kind
from studies.design.questions import Choice, Response
from studies.design.spec import Design

REPEAT_GAP = 5  # trials between a pair and its repeat, where the block is long enough


@dataclass(frozen=True)
class PlannedTrial:
    kind: Kind
    pair: int | None = None  # position among the block's pairs, for a pair and for a repeat
    swapped: bool = False  # for the other kinds
    expected: Response | None = None


def checks_in_block(design: Design, pairs: int) -> dict[Kind, int]:
    """A short block gets its share of each kind, rounded up."""
    checks = design.checks
    known = {Kind.IDENTICAL: checks.identical, Kind.DISJOINT: checks.disjoint}
    if design.question.picks_a_side:
        known = {Kind.OBVIOUS: sum(known.values())}
    full = known | {Kind.REPEAT: checks.repeat, Kind.INSTRUCTED: checks.instructed}
    return {kind: -(-count * pairs // design.task.block_size) for kind, count in full.items() if count}


def pairs_to_repeat(design: Design, likeness: Sequence[float], rng: np.random.Generator) -> list[int]:
    order = rng.permutation(len(likeness)).tolist()
    if design.checks.repeat_from == "clearest":
        order.sort(key=lambda pair: -design.question.clarity(likeness[pair]))
    chosen: list[int] = rng.permutation(order[: checks_in_block(design, len(order)).get(Kind.REPEAT, 0)]).tolist()
    return chosen


def lay_out(design: Design, likeness: Sequence[float], rng: np.random.Generator) -> list[PlannedTrial]:
    """`likeness` has one entry for each of the block's pairs. Checks are spread from its start to its end."""
    repeated = pairs_to_repeat(design, likeness, rng)
    counts = checks_in_block(design, len(likeness))
    known = plan_known_answer_trials(
        design, {kind: count for kind, count in counts.items() if kind != Kind.REPEAT}, rng
    )
    total = len(likeness) + len(known) + len(repeated)
    trials: dict[int, PlannedTrial] = {}

    def put(trial: PlannedTrial, start: float, stop: float) -> None:
        """At a free position in the range, or else the nearest one."""
        wanted = rng.uniform(start, stop) - 0.5
        trials[min((at for at in range(total) if at not in trials), key=lambda at: abs(at - wanted))] = trial

    # Originals go through the first half in step with their repeats in the second.
    gap = min(REPEAT_GAP, (total - 2 * len(repeated)) // 2)
    half = (total - gap) // 2
    for index, pair in enumerate(repeated):
        start, stop = index * half // len(repeated), (index + 1) * half // len(repeated)
        put(PlannedTrial(Kind.PAIR, pair), start, stop)
        put(PlannedTrial(Kind.REPEAT, pair), total - half + start, total - half + stop)
    for index, trial in enumerate(known):
        put(trial, index * total / len(known), (index + 1) * total / len(known))
    others = iter([pair for pair in rng.permutation(len(likeness)).tolist() if pair not in repeated])
    return [trials.get(at) or PlannedTrial(Kind.PAIR, next(others)) for at in range(total)]


def plan_practice(design: Design, rng: np.random.Generator) -> list[PlannedTrial]:
    """Made so that the answer is certain. Real pairs would teach raters the very threshold that they are to find."""
    count = design.task.practice_trials
    halves = {Kind.ALIKE: count - count // 2, Kind.DISJOINT: count // 2}
    return plan_known_answer_trials(design, {Kind.OBVIOUS: count} if design.question.picks_a_side else halves, rng)


def plan_known_answer_trials(design: Design, counts: dict[Kind, int], rng: np.random.Generator) -> list[PlannedTrial]:
    """Each kind is spread through the list, with its sides and answers balanced."""
    question, positioned = design.question, []
    for kind, count in counts.items():
        sides = (rng.permutation(count) + rng.integers(2)) % 2
        instructions = cycle([question.responses[at] for at in rng.permutation(len(question.responses))])
        for index, swapped in enumerate(map(bool, sides)):
            answer = question.response_for(Choice.NO if kind == Kind.DISJOINT else Choice.YES, swapped=swapped)
            trial = PlannedTrial(kind, None, swapped, next(instructions) if kind == Kind.INSTRUCTED else answer)
            positioned.append(((index + rng.random()) / count, trial))
    return [trial for _, trial in sorted(positioned, key=lambda entry: entry[0])]
