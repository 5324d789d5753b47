"""This module computes the components of the SARS robustness score for one pair."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class SarsComponents:
    """These components measure how far an attack moved an input, and how much it lowered the model's confidence.

    Distances are in units of each feature's range, so they do not depend on how features are scaled.
    """

    l0: float  # share of features changed
    l1: float
    l2: float
    dp: float  # fall in the probability of the original class

    def term(self, *, success: bool) -> float | None:
        """Return the SARS term L0 * L2 / dP, or None if the attack failed or did not lower the probability."""
        return self.l0 * self.l2 / self.dp if success and self.dp > 0 else None


def sars_components(original: ArrayLike, changed: ArrayLike, *, ranges: ArrayLike, dp: float) -> SarsComponents:
    difference = (np.asarray(changed, dtype=float) - np.asarray(original)) / np.asarray(ranges)
    return SarsComponents(
        l0=float(np.count_nonzero(difference) / difference.size),
        l1=float(np.abs(difference).sum()),
        l2=float(np.sqrt(np.square(difference).sum())),
        dp=dp,
    )
