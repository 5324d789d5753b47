"""This module runs the one-pixel attack by differential evolution: rand/1, mutation 0.5 to 1, recombination 1."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oracle.core.numeric import Codes, Values
from oracle.core.workbench.settings import SearchSettings
from oracle.core.workbench.trees import Judge

MUTATION = (0.5, 1.0)


@dataclass(frozen=True)
class Goal:
    """A goal says when an attack succeeds: when the label becomes `target` or, with no target, changes at all."""

    before: int  # the model's label for the untouched image, whether or not it is right
    target: int | None = None

    def is_met(self, labels: Codes) -> NDArray[np.bool_]:
        return np.asarray(labels != self.before if self.target is None else labels == self.target)

    def cost(self, probabilities: Values) -> Values:
        """(n, classes) probabilities -> (n,) costs to minimise: 0 to 1 for a failure, and -2 to -1 for a success.

        Any success beats any failure, because among several classes the lowest probability need not change the label.
        """
        closeness = probabilities[:, self.before] if self.target is None else 1 - probabilities[:, self.target]
        return np.asarray(closeness - 2 * self.is_met(probabilities.argmax(1)))


@dataclass(frozen=True)
class Best:
    """This record holds the best change found up to one iteration."""

    pixels: list[list[int]]  # each is x, y and its colour values
    label: int
    probability: float  # the probability of the original label
    success: bool


def as_change(pixels: Codes, width: int) -> tuple[Codes, Codes]:
    """(n, k, 2 + C) rows of x, y and colour -> (n, k) pixel indices, counted row by row, and (n, k, C) colours."""
    return pixels[..., 1] * width + pixels[..., 0], pixels[..., 2:]


def evolve(
    judge: Judge, shape: tuple[int, ...], goal: Goal, settings: SearchSettings, rng: np.random.Generator
) -> Iterator[Best]:
    """Yield the best change in the first population, which is iteration 0, and again after each iteration."""
    low, high = settings.box(shape)
    count, span = settings.population, high + 1.0 - low
    size, members = (count, settings.pixels, len(low)), np.arange(count)

    def scored(genes: Values) -> tuple[Codes, Values, Values]:
        pixels = np.minimum((low + genes * span).astype(np.intp), high)
        probabilities = judge(*as_change(pixels, shape[1]))
        return pixels, probabilities, goal.cost(probabilities)

    genes = rng.random(size)
    pixels, probabilities, costs = scored(genes)
    at, winners = 0, members
    for iteration in range(settings.iterations + 1):
        if iteration:
            order = rng.permutation(count)  # a member's three predecessors in it are three distinct others
            first, second, third = (genes[order[members - step]] for step in (1, 2, 3))
            trial = np.empty(size)
            trial[order] = first + rng.uniform(*MUTATION) * (second - third)
            # A position wraps round. A colour stops at its bound, where a change has the most effect.
            trial[..., :2] -= np.floor(trial[..., :2])
            np.clip(trial, 0, 1, out=trial)
            pixels, probabilities, tried = scored(trial)
            winners = np.flatnonzero(tried <= costs)  # ties win, or the search would stall on a tree's flat fitness
            genes[winners], costs[winners] = trial[winners], tried[winners]
        leaders = winners[costs[winners] == costs.min()]
        if len(leaders):
            at = leaders[0]
            label = int(probabilities[at].argmax())
            best = Best(pixels[at].tolist(), label, float(probabilities[at, goal.before]), bool(costs[at] <= -1))
        yield best
        if best.success and settings.stop_early:
            return
