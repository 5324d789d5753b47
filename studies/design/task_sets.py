"""Laying out one rater's task set: their pairs, with hidden checks among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

REPEAT_GAP = 5  # trials between a pair and its repeat, where the set is long enough


class Kind(StrEnum):
    PAIR = "pair"
    IDENTICAL = "identical"  # one decision on both sides: the answer is Yes
    REPEAT = "repeat"  # an earlier pair with its sides swapped: the answer is the earlier one


@dataclass(frozen=True)
class Slot:
    kind: Kind
    pair: int | None = None  # position among the set's pairs; an identical check shows none of them


def lay_out(ious: Sequence[float], *, identical: int, repeats: int, rng: np.random.Generator) -> list[Slot]:
    """Checks are spread over the set. Repeats are of the clearest pairs, on which attentive raters do not waver."""
    count = len(ious)
    repeats = min(repeats, count)
    total = count + identical + repeats
    clearest = sorted(range(count), key=lambda pair: -abs(ious[pair] - 0.5))
    repeated, others = rng.permutation(clearest[:repeats]).tolist(), clearest[repeats:]

    slots: dict[int, Slot] = {}

    def place(slot: Slot, start: float, stop: float) -> int:
        """At a free position in the range, or else the nearest one."""
        wanted = rng.uniform(start, stop) - 0.5
        position = min((at for at in range(total) if at not in slots), key=lambda at: abs(at - wanted))
        slots[position] = slot
        return position

    # Originals go through the first half in step with their repeats in the second.
    gap = min(REPEAT_GAP, (total - 2 * repeats) // 2)
    half = (total - gap) // 2
    for turn, pair in enumerate(repeated):
        start, stop = turn * half // repeats, (turn + 1) * half // repeats
        place(Slot(Kind.PAIR, pair), start, stop)
        place(Slot(Kind.REPEAT, pair), total - half + start, total - half + stop)
    for turn in range(identical):
        place(Slot(Kind.IDENTICAL), turn * total / identical, (turn + 1) * total / identical)
    remaining = iter(rng.permutation(others).tolist())
    return [slots.get(at) or Slot(Kind.PAIR, next(remaining)) for at in range(total)]


def checks_for(pairs: int, *, full_set: int, checks: int) -> int:
    """A short last set gets its share of the checks, rounded up."""
    return -(-checks * pairs // full_set)
