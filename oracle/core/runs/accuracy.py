"""This module compares a model's predictions with true labels, to catch a model that is being fed or read wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oracle.core.estimate import Estimate, share
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Codes

NEAR_CHANCE = 0.15  # of the way from chance to no errors


@dataclass(frozen=True)
class LabelCheck(JsonResult):
    """A label check counts the inputs on which the model gives the true label."""

    right: int
    inputs: int
    chance: float  # the accuracy of guessing
    notes: list[str] = field(default_factory=list)  # about labels that the model does not know

    @classmethod
    def of(cls, truth: Codes, predicted: Codes, classes: int, notes: Sequence[str] = ()) -> "LabelCheck":
        """Count from (N,) class numbers, with N of 1 or more.

        Chance is one in `classes`, or more if guessing as often as the model does would be right more often.
        """
        true, given = (np.bincount(each, minlength=classes) / len(truth) for each in (truth, predicted))
        chance = max(1 / classes, float(true @ given) if true.max() < 0.9 else 0)
        return cls(int((truth == predicted).sum()), len(truth), chance, list(notes))

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> "LabelCheck | None":
        if not stored:
            return None
        found = cls(
            int(stored["right"]), int(stored["inputs"]), float(stored["chance"]), list(map(str, stored["notes"]))
        )
        if not 0 <= found.right <= found.inputs or not 0 <= found.chance <= 1:
            raise ValueError("its label check is impossible")
        return found

    @property
    def accuracy(self) -> Estimate:
        return share(self.right, self.inputs) if self.inputs else Estimate.undefined("no label is a class of the model")

    @property
    def warnings(self) -> list[str]:
        if not self.inputs or self.right / self.inputs >= self.chance + NEAR_CHANCE * (1 - self.chance):
            return list(self.notes)
        return [
            f"The model's accuracy is near chance or under it: it is right on {self.right:,} of {self.inputs:,} "
            f"labelled inputs, where guessing gives {self.chance:.1%}. Its preprocessing or the order of its classes "
            "is probably wrong, and then so is every figure here. Check its mean, standard deviation, input size and "
            "class names.",
            *self.notes,
        ]
