"""Choosing the pairs of a study."""

from collections import Counter, defaultdict
from collections.abc import Sequence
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


@dataclass(frozen=True)
class Stratum:
    """A factor that the design does not balance is blank, and the bin is then 0."""

    model: str
    family: str
    bin: int
    available: int
    wanted: float
    taken: int

    @property
    def short(self) -> int:
        return max(0, int(self.wanted) - self.available)


@dataclass(frozen=True)
class Sampled:
    chosen: list[int]  # positions among the candidates; every start of this list is as even as it can be
    stratum_of: list[int]  # for each of the chosen
    strata: list[Stratum]
    edges: list[float]


def sample_pairs(candidates: Sequence[Candidate], design: Design) -> Sampled:
    """Even over bins of the metric, within a bin over models, and within a model over families.

    What a thin stratum cannot supply comes from its nearest relatives.
    """
    sample = design.sample
    values = np.array([candidate.value for candidate in candidates])
    scale = Scale.of(values, design.metric).between(sample.lowest, sample.highest)
    bins = sample.bins if "metric" in sample.balance else 1
    keys = [
        (each.model * ("model" in sample.balance), each.family * ("family" in sample.balance), at)
        for each, at in zip(candidates, scale.bin_of(values, bins).tolist(), strict=True)
    ]
    rng = np.random.default_rng(sample.seed)
    nested = [(at, model, family) for model, family, at in keys]
    chosen = _in_turns(rng.permutation(len(keys)).tolist(), nested, 0, rng)[: sample.pairs]

    families = (sample.families if "family" in sample.balance else ()) or sorted({key[1] for key in keys})
    cells = list(product(sorted({key[0] for key in keys}), families, range(bins)))
    planned = design.planned_pairs(sample.pairs)
    available, taken = Counter(keys), Counter(keys[at] for at in chosen[:planned])
    numbers = {cell: number for number, cell in enumerate(cells)}
    strata = [Stratum(*cell, available[cell], planned / len(cells), taken[cell]) for cell in cells]
    return Sampled(chosen, [numbers[keys[at]] for at in chosen], strata, scale.edges(bins).tolist())


def likeness_of(values: Values, design: Design) -> Values:
    """From 0 to 1, how strongly each pair is expected to draw a Yes: the IoU, or else the metric's rank."""
    if design.metric == "iou" and design.question.shows_decisions:
        return values
    _, at, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Values = (np.cumsum(ties) - ties / 2)[at] / len(values)
    return ranks if design.question.rising else 1 - ranks


def _in_turns(
    members: list[int], keys: Sequence[tuple[object, ...]], depth: int, rng: np.random.Generator
) -> list[int]:
    """Every group gives its first pair before any gives its second."""
    if depth == len(keys[0]):
        return members
    groups = defaultdict(list)
    for member in members:
        groups[keys[member][depth]].append(member)
    ordered = [_in_turns(group, keys, depth + 1, rng) for group in groups.values()]
    turns = np.concatenate([np.arange(len(group)) + rng.random(len(group)) for group in ordered])
    merged: list[int] = np.concatenate(ordered)[np.argsort(turns)].tolist()
    return merged
