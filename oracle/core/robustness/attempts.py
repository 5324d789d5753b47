"""This module records enough about each attack to compute our definition of SARS, and other definitions too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.numeric import Codes, Flags, Values
from oracle.core.readers.tables import csv_lines

SLACK = 1e-5  # the error that single precision may add, as a share of a feature's range


@dataclass(frozen=True)
class Attempts:
    """This class holds the measurements of many attacks, as arrays with one entry for each attack.

    `l1` and `l2` are in units of each feature's range. `distance` is the L2 distance in the features' own units.
    """

    input: Codes
    success: Flags
    l0: Values
    l1: Values
    l2: Values
    dp: Values
    distance: Values

    @classmethod
    def measure(cls, inputs: Codes, change: Values, ranges: ArrayLike, dp: Values, success: Flags) -> Self:
        """Measure attacks from their `change`, which is (attacks, features) in units of each feature's range."""
        lengths = (np.linalg.norm(each, axis=1) for each in (change, change * np.asarray(ranges)))
        return cls(inputs, success, (change != 0).mean(1), np.abs(change).sum(1), next(lengths), dp, next(lengths))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        kinds = {"input": np.intp, "success": np.bool_}
        columns: dict[str, Any] = {
            each.name: np.concatenate(
                [np.zeros(0, kinds.get(each.name, float)), *(getattr(part, each.name) for part in parts)]
            )
            for each in fields(cls)
        }
        return cls(**columns)

    def where(self, keep: Flags) -> Self:
        return type(self)(**{name: values[keep] for name, values in vars(self).items()})

    @property
    def terms(self) -> Values:
        """Return each attack's SARS term L0 * L2 / dP, or NaN where it failed or did not lower the probability."""
        return np.where(self.success & (self.dp > 0), self.l0 * self.l2 / np.where(self.dp > 0, self.dp, 1), np.nan)


@dataclass(frozen=True)
class AttackResults:
    """Attack results list every input, and the attacks on those that the model classifies correctly."""

    names: Sequence[str]
    groups: Sequence[str]
    right: Flags  # whether the model classifies each input correctly
    attempts: Attempts  # `attempts.input` indexes the three fields above
    has_labels: bool = True

    def csv(self) -> Iterator[str]:
        attempts = self.attempts
        yield from csv_lines([("input", "group", "success", "l0", "l1", "l2", "dp", "distance", "sars_term")])
        columns = (each.tolist() for each in (*vars(attempts).values(), attempts.terms))
        yield from csv_lines(
            (self.names[at], self.groups[at], "yes" if success else "no", *parts, None if term != term else term)
            for at, success, *parts, term in zip(*columns, strict=True)
        )


def within_limits(original: Values, changed: Values, movable: Flags, epsilon: float, *, by_rms: bool) -> Flags:
    """Tell for each row whether the attack stays in bounds and in budget, and changes only movable features.

    `original` and `changed` are (attacks, features), from 0 to 1. The budget limits the largest change, or with
    `by_rms` the root mean square over the movable features.
    """
    change = changed - original
    size = np.linalg.norm(change, axis=1) / np.sqrt(max(movable.sum(), 1)) if by_rms else np.abs(change).max(1)
    in_bounds = ((changed >= 0) & (changed <= 1)).all(1)
    return np.asarray(in_bounds & (size <= epsilon + SLACK) & ~change[:, ~movable].any(1))
