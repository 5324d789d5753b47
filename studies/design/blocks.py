"""This module plans one rater's trials: practice, and blocks of pairs with hidden checks among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from studies.design.checks import ANSWERED_NO, Kind
from studies.design.questions import Choice, Response
from studies.design.spec import Design

REPEAT_GAP = 5  # trials between a pair and its repeat, where the block is long enough


@dataclass(frozen=True)
class PlannedTrial:
    kind: Kind
    pair: int | None = None  # position among the block's pairs, for a pair and for a repeat
    swapped: bool = False  # whether the sides are swapped, for a trial with a known answer
    expected: Response | None = None


def checks_in_block(design: Design, pairs: int) -> dict[Kind, int]:
    """Count the checks of each kind in a block of so many pairs. A short block gets its share, rounded up."""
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
    """Order a block's trials, with the checks spread from its start to its end.

    `likeness` has one entry for each of the block's pairs.
    """
    repeated = pairs_to_repeat(design, likeness, rng)
    counts = checks_in_block(design, len(likeness))
    known = plan_known_answer_trials(
        design, {kind: count for kind, count in counts.items() if kind != Kind.REPEAT}, rng
    )
    total = len(likeness) + len(known) + len(repeated)
    trials: dict[int, PlannedTrial] = {}

    def put(trial: PlannedTrial, start: float, stop: float) -> None:
        """Put the trial at a random position in the range, or at the nearest one that is free."""
        wanted = rng.uniform(start, stop) - 0.5
        trials[min((at for at in range(total) if at not in trials), key=lambda at: abs(at - wanted))] = trial

    # Repeated pairs are spread over the first half, and their repeats over the second half in the same order.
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
    """Plan practice trials that are constructed to have a certain answer.

    Real pairs would teach raters the very threshold that the study is to find.
    """
    count = design.task.practice_trials
    nested = count // 4 if design.teaches_nested else 0
    halves = {
        Kind.ALIKE: count - count // 2,
        Kind.DISJOINT: count // 2 - nested,
        **({Kind.NESTED: nested} if nested else {}),
    }
    return plan_known_answer_trials(design, {Kind.OBVIOUS: count} if design.question.picks_a_side else halves, rng)


def plan_known_answer_trials(design: Design, counts: dict[Kind, int], rng: np.random.Generator) -> list[PlannedTrial]:
    """Plan so many trials of each kind, spread evenly through the list, with sides and answers balanced."""
    question, positioned = design.question, []
    for kind, count in counts.items():
        sides = (rng.permutation(count) + rng.integers(2)) % 2
        instructions = cycle([question.responses[at] for at in rng.permutation(len(question.responses))])
        for index, swapped in enumerate(map(bool, sides)):
            answer = question.response_for(Choice.NO if kind in ANSWERED_NO else Choice.YES, swapped=swapped)
            trial = PlannedTrial(kind, None, swapped, next(instructions) if kind == Kind.INSTRUCTED else answer)
            positioned.append(((index + rng.random()) / count, trial))
    return [trial for _, trial in sorted(positioned, key=lambda entry: entry[0])]
