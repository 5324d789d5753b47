"""This module chooses the pairs of a study."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from oracle.core.numeric import Values
from studies.analysis.scale import Scale
from studies.design.spec import Design


class Candidate(NamedTuple):
    model: str
    family: str
    value: float
    confirmed: bool = False


@dataclass(frozen=True)
class Stratum:
    """A stratum is one model, family and bin. A factor that the design does not balance is blank, or 0 for the bin."""

    model: str
    family: str
    bin: int
    available: int
    wanted: float
    taken: int
    confirmed: bool | None = None  # whether it holds the confirmed defects or the other pairs, if they are balanced

    @property
    def short(self) -> int:
        return max(0, int(self.wanted) - self.available)


@dataclass(frozen=True)
class Sampled:
    chosen: list[int]  # positions among the candidates; every prefix of this list is as even as it can be
    stratum_of: list[int]  # each chosen pair's position in `strata`
    strata: list[Stratum]
    edges: list[float]


def sample_pairs(candidates: Sequence[Candidate], design: Design, *, without: Collection[int] = ()) -> Sampled:
    """Sample evenly over bins of the metric, within a bin over models, and within a model over families.

    What a thin stratum cannot supply comes from other families first, then other models, then other bins. A design
    that balances confirmed defects against other pairs does that before all else. Leaving candidates out with
    `without` keeps the rest of the sample as it is.
    """
    sample = design.sample
    values = np.array([candidate.value for candidate in candidates])
    scale = Scale.of(values, design.metric).between(sample.lowest, sample.highest)
    bins = sample.bins if "metric" in sample.balance and design.metric else 1
    by_model, by_family = "model" in sample.balance, "family" in sample.balance
    sides = (True, False) if "confirmed" in sample.balance else (None,)
    keys = [
        (
            each.confirmed if len(sides) > 1 else None,
            each.model if by_model else "",
            each.family if by_family else "",
            at,
        )
        for each, at in zip(candidates, scale.bin_of(values, bins).tolist(), strict=True)
    ]
    rng = np.random.default_rng(sample.seed)
    nested: list[tuple[object, ...]] = [
        (*([] if side is None else [side]), at, model, family) for side, model, family, at in keys
    ]
    order = _interleaved(rng.permutation(len(keys)).tolist(), nested, 0, rng)
    chosen = [at for at in order if at not in without][: sample.pairs]

    families = (sample.families if by_family else ()) or sorted({key[2] for key in keys})
    cells = list(product(sides, sorted({key[1] for key in keys}), families, range(bins)))
    planned = design.planned_pairs(sample.pairs)
    available, taken = Counter(keys), Counter(keys[at] for at in chosen[:planned])
    numbers = {cell: number for number, cell in enumerate(cells)}
    strata = [Stratum(*cell[1:], available[cell], planned / len(cells), taken[cell], cell[0]) for cell in cells]
    return Sampled(chosen, [numbers[keys[at]] for at in chosen], strata, scale.edges(bins).tolist())


def likeness_of(values: Values, design: Design) -> Values:
    """Return how strongly each pair should draw a Yes, as (pairs,) from 0 to 1: the IoU, or else the metric's rank."""
    if design.metric == "iou" and design.question.compares_masks:
        return values
    _, at, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Values = (np.cumsum(ties) - ties / 2)[at] / len(values)
    return ranks if design.question.rising else 1 - ranks


def _interleaved(
    members: list[int], keys: Sequence[tuple[object, ...]], depth: int, rng: np.random.Generator
) -> list[int]:
    """Order members so that, at each level of their keys, every group gives its first before any gives its second."""
    if depth == len(keys[0]):
        return members
    groups = defaultdict(list)
    for member in members:
        groups[keys[member][depth]].append(member)
    ordered = [_interleaved(group, keys, depth + 1, rng) for group in groups.values()]
    ranks = np.concatenate([np.arange(len(group)) + rng.random(len(group)) for group in ordered])
    merged: list[int] = np.concatenate(ordered)[np.argsort(ranks)].tolist()
    return merged
