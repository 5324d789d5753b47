"""What is kept of each attack: enough to compute our reading of SARS, and other readings too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.numeric import Codes, Flags, Values
from oracle.core.readers.tables import csv_lines

SLACK = 1e-5  # of a range: what single precision may add


@dataclass(frozen=True)
class Attempts:
    """One entry for each attack. `l1` and `l2` are in units of each feature's range; `distance` is in its own."""

    input: Codes
    success: Flags
    l0: Values
    l1: Values
    l2: Values
    dp: Values
    distance: Values

    @classmethod
    def measure(cls, inputs: Codes, change: Values, ranges: ArrayLike, dp: Values, success: Flags) -> Self:
        """`change` is (attacks, features), in units of each feature's range."""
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
        """L0 * L2 / dP, and NaN for an attack that failed or did not lower the probability."""
        return np.where(self.success & (self.dp > 0), self.l0 * self.l2 / np.where(self.dp > 0, self.dp, 1), np.nan)


@dataclass(frozen=True)
class AttackResults:
    """Inputs, and the attacks on those that the model gets right."""

    names: Sequence[str]
    groups: Sequence[str]
    right: Flags
    attempts: Attempts  # its `input` is a position here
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
    """Whether each row keeps to its bounds, its budget and the features that may move. Values run from 0 to 1."""
    change = changed - original
    size = np.linalg.norm(change, axis=1) / np.sqrt(max(movable.sum(), 1)) if by_rms else np.abs(change).max(1)
    in_bounds = ((changed >= 0) & (changed <= 1)).all(1)
    return np.asarray(in_bounds & (size <= epsilon + SLACK) & ~change[:, ~movable].any(1))
