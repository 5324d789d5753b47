"""The parts of the SARS robustness score that belong to one pair."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class SarsComponents:
    """Distances are in units of each feature's range, so they do not depend on how features are scaled."""

    l0: float  # share of features changed
    l1: float
    l2: float
    dp: float  # fall in the probability of the original class

    def term(self, *, success: bool) -> float | None:
        """L0 * L2 / dP. Only a successful attack that lowered the probability has one."""
        return self.l0 * self.l2 / self.dp if success and self.dp > 0 else None


def sars_components(original: ArrayLike, changed: ArrayLike, *, ranges: ArrayLike, dp: float) -> SarsComponents:
    difference = (np.asarray(changed, dtype=float) - np.asarray(original)) / np.asarray(ranges)
    return SarsComponents(
        l0=float(np.count_nonzero(difference) / difference.size),
        l1=float(np.abs(difference).sum()),
        l2=float(np.sqrt(np.square(difference).sum())),
        dp=dp,
    )
