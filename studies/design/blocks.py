"""This module plans one rater's trials: practice, and blocks of pairs with hidden checks among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from studies.design.checks import Kind
from studies.design.spec import Design

REPEAT_GAP = 5  # trials between a pair and its repeat, where the block is long enough
MOST_LENT = 500


@dataclass(frozen=True)
class PlannedTrial:
    kind: Kind
    pair: int | None = None  # position among the block's pairs, for a pair and for a repeat
    swapped: bool = False  # whether the sides are swapped, for a trial with a known answer
    expected: str | None = None
    gold: int | None = None  # position among the design's gold items


def checks_in_block(design: Design, pairs: int) -> dict[Kind, int]:
    """Count the checks of each kind in a block of so many pairs. A short block gets its share, rounded up."""
    checks = design.checks
    known = _by_kind(design.question.checks, (checks.identical, checks.disjoint))
    gold = min(checks.gold, len(design.gold_for("check")))
    full = known | {Kind.GOLD: gold, Kind.REPEAT: checks.repeat, Kind.INSTRUCTED: checks.instructed}
    return {kind: -(-count * pairs // design.task.block_size) for kind, count in full.items() if count}


def lent_numbers(pairs: int) -> range:
    """Return the numbers of the items whose images checks and practice use. They are few enough to draw ahead."""
    return range(pairs)[:: max(1, pairs // MOST_LENT)][:MOST_LENT]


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
    """Plan practice trials that are constructed to have a certain answer, and then the researcher's own.

    Real pairs would teach raters the very threshold that the study is to find.
    """
    count = design.task.practice_trials
    nested = count // 4 if design.teaches_nested else 0
    halves = _by_kind(design.question.practice, (count - count // 2, count // 2 - nested))
    constructed = plan_known_answer_trials(design, halves | ({Kind.NESTED: nested} if nested else {}), rng)
    return constructed + [_gold_trial(design, at, swapped=bool(rng.integers(2))) for at in design.gold_for("practice")]


def plan_known_answer_trials(design: Design, counts: dict[Kind, int], rng: np.random.Generator) -> list[PlannedTrial]:
    """Plan so many trials of each kind, spread evenly through the list, with sides and answers balanced."""
    question, positioned = design.question, []
    for kind, count in counts.items():
        sides = (rng.permutation(count) + rng.integers(2)) % 2
        instructions = cycle([question.instructable[at] for at in rng.permutation(len(question.instructable))])
        gold = rng.permutation(design.gold_for("check")).tolist() if kind == Kind.GOLD else []
        for index, swapped in enumerate(map(bool, sides)):
            if kind == Kind.GOLD:
                trial = _gold_trial(design, gold[index], swapped=swapped)
            elif kind == Kind.INSTRUCTED:
                trial = PlannedTrial(kind, None, swapped, next(instructions))
            else:
                trial = PlannedTrial(kind, None, swapped, question.expected_for(kind, swapped=swapped, rng=rng))
            positioned.append(((index + rng.random()) / count, trial))
    return [trial for _, trial in sorted(positioned, key=lambda entry: entry[0])]


def _gold_trial(design: Design, at: int, *, swapped: bool) -> PlannedTrial:
    choice = design.question.gold_choice(design.gold[at].answer)
    return PlannedTrial(Kind.GOLD, None, swapped, design.question.response_for(choice, swapped=swapped), at)


def _by_kind(kinds: Sequence[Kind], counts: Sequence[int]) -> dict[Kind, int]:
    """Pair the counts with their kinds, adding up those of a kind that comes twice."""
    totals: Counter[Kind] = Counter()
    for kind, count in zip(kinds, counts, strict=True):
        totals[kind] += count
    return dict(totals)
