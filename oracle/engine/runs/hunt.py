"""This module searches a mutation's parameters for a pair that keeps its label at a low IoU."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Attempt:
    strength: float
    seed: int  # fixes the direction, the noise and the style


class Search:
    """A search proposes attempts for one pair. The first is the plain random draw, so a hunt never does worse.

    IoU falls with strength until the label breaks. So the best direction is pushed toward that point by
    bisection, and every other try goes to a new direction.
    """

    def __init__(self, seed: int, strengths: tuple[float, float]) -> None:
        self._rng = np.random.default_rng(seed)
        self._weakest, self._strongest = strengths
        self._best: tuple[float, Attempt] | None = None
        self._tried: list[Attempt] = []

    def propose(self) -> Attempt:
        if not self._tried:
            return self._fresh(self._weakest, self._strongest)
        if self._best is None:
            mildest = min(attempt.strength for attempt in self._tried)
            return self._fresh(self._weakest, (self._weakest + mildest) / 2)
        best = self._best[1]
        if len(self._tried) % 2 == 0:
            return self._fresh(best.strength, self._strongest)
        above = [tried.strength for tried in self._tried if tried.seed == best.seed and tried.strength > best.strength]
        ceiling = min(above, default=self._strongest)
        if ceiling - best.strength < 0.02:
            return self._fresh((self._weakest + best.strength) / 2, self._strongest)
        return Attempt(round((best.strength + ceiling) / 2 if above else ceiling, 4), best.seed)

    def record(self, attempt: Attempt, *, same_label: bool, iou: float | None) -> bool:
        """Record an attempt's result, and tell whether it is the one to keep so far."""
        self._tried.append(attempt)
        if same_label and iou is not None and (self._best is None or iou < self._best[0]):
            self._best = iou, attempt
            return True
        return len(self._tried) == 1

    def _fresh(self, weakest: float, strongest: float) -> Attempt:
        return Attempt(round(self._rng.uniform(weakest, strongest), 4), int(self._rng.integers(2**63)))
