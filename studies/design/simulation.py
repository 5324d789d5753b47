"""Simulated raters. They are a model of people that looks only at the IoU; their answers say nothing about images."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from studies.design.checks import Choice

NEUTRAL_IOU = 0.45


@dataclass(frozen=True)
class SimulatedRater:
    """Sees the IoU through noise, and compares it with a boundary of their own."""

    boundary: float = NEUTRAL_IOU
    noise: float = 0.06
    doubt: float = 0.02  # this near to the boundary, the answer is Not sure
    slips: float = 0.01  # share of answers given at random

    @classmethod
    def attentive(cls, rng: np.random.Generator) -> Self:
        return cls(boundary=rng.normal(NEUTRAL_IOU, 0.025), noise=rng.uniform(0.04, 0.08))

    @classmethod
    def careless(cls) -> Self:
        return cls(slips=1)

    def answer(self, iou: float, rng: np.random.Generator) -> Choice:
        if rng.random() < self.slips:
            return list(Choice)[rng.integers(len(Choice))]
        lead = iou + rng.normal(0, self.noise) - self.boundary
        if abs(lead) < self.doubt:
            return Choice.NOT_SURE
        return Choice.YES if lead > 0 else Choice.NO


def pair_quirk(pair: int, seed: int) -> float:
    """How much more alike a pair looks than its IoU says. All raters share it, as they would with real images."""
    return float(np.random.default_rng([seed, pair]).normal(0, 0.05))
