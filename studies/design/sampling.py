"""Choosing the pairs of a study."""

from collections.abc import Sequence

import numpy as np

from oracle.core.histogram import bin_of

BINS = 10


def sample_evenly(ious: Sequence[float], count: int, seed: int) -> list[int]:
    """Positions of `count` pairs (or all there are), in random order, as evenly spread over ten IoU bins as can be.

    What a thin bin cannot supply is shared among the others.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(ious))
    taken = [0] * BINS
    turns = []
    for position in order:
        at = bin_of(ious[position], BINS)
        turns.append(taken[at] + rng.random())  # every bin gives its first pair before any gives its second
        taken[at] += 1
    chosen: list[int] = rng.permutation(order[np.argsort(turns)[:count]]).tolist()
    return chosen
