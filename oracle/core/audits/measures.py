"""This module defines the figures that can be given for any set of pairs, and so sliced and compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from oracle.core.audits.audit import PairRow
from oracle.core.estimate import Estimate
from oracle.core.numeric import Codes, Values
from oracle.core.paired import Change, Clusters, clustered_mean, paired_change
from oracle.core.reporting.document import Form, percent, points, three_places
from oracle.core.runs.summary import NO_IOU, why_unconfirmed

NO_PAIRS, NO_OBJECTS = "no pair was drawn at random", "the objects are not known"


@dataclass(frozen=True)
class Measure:
    """A measure is the mean of `value(row, threshold)` over the pairs for which that is not None."""

    name: str
    title: str
    value: Callable[[PairRow, float], float | None]
    why_none: str
    is_share: bool = True  # whether each value is 0 or 1
    higher_is_worse: bool = True
    of_images: bool = False  # whether it counts each image once
    needs_answers: bool = False  # whether every hidden defect has to have been put to the model

    @property
    def form(self) -> Form:
        return three_places if self.name == "iou" else percent

    @property
    def change_form(self) -> Form:
        return (lambda value: f"{value:+z.3f}".replace("-", "−")) if self.name == "iou" else points

    def values(self, rows: Sequence[PairRow], threshold: float) -> Values:
        """Return each pair's value, with NaN for those that do not count. Pairs that were searched for never do."""
        found = (None if row.outcome.hunted and not self.of_images else self.value(row, threshold) for row in rows)
        return np.array([nan if value is None else value for value in found], float)

    def clusters(self, images: Codes, values: Values) -> Clusters:
        found = Clusters.of(images, values)
        return (
            Clusters(found.images, np.ones_like(found.counts), found.sums / found.counts) if self.of_images else found
        )

    def why_undefined(self, rows: Sequence[PairRow], threshold: float) -> str:
        return why_unconfirmed((row.outcome for row in rows), threshold) if self.needs_answers else ""

    def estimate(self, rows: Sequence[PairRow], threshold: float) -> Estimate:
        found = self.clusters(images_of(rows), self.values(rows, threshold))
        if reason := self.why_undefined(rows, threshold) or ("" if len(found.images) else self.why_none):
            return Estimate.undefined(reason)
        return clustered_mean(found, is_share=self.is_share)

    def change(self, before: Sequence[PairRow], after: Sequence[PairRow], threshold: float) -> Change:
        """Compare the same pairs in two runs. A mean uses those with a value in both, and a share each run's own."""
        images, values = images_of(before), np.array([self.values(each, threshold) for each in (before, after)])
        if not self.is_share or self.of_images:
            values[:, np.isnan(values).any(0)] = nan
        first, second = (self.clusters(images, each) for each in values)
        reason = self.why_undefined(before, threshold) or self.why_undefined(after, threshold)
        if reason or not (len(first.images) and len(second.images)):
            sides = (self.estimate(each, threshold) for each in (before, after))
            return Change(next(sides), next(sides), Estimate.undefined(reason or self.why_none), None)
        return paired_change(first, second, is_share=self.is_share)


def images_of(rows: Sequence[PairRow]) -> Codes:
    return np.array([row.outcome.source for row in rows], np.intp)


def _judged(value: Callable[[PairRow, float], float | None]) -> Callable[[PairRow, float], float | None]:
    """Limit a value to the pairs that kept their label and have an IoU."""
    return lambda row, threshold: value(row, threshold) if row.outcome.is_judged() else None


CONFIRMED = Measure(
    "confirmed_defect_rate", "Confirmed defects", _judged(PairRow.is_confirmed), NO_IOU, needs_answers=True
)
LABEL_CHANGES = Measure("label_change_rate", "Label changes", lambda row, _: not row.outcome.same_label, NO_PAIRS)
FAILURES = Measure("failure_rate", "Failing pairs", PairRow.fails, NO_PAIRS, needs_answers=True)
HIDDEN = Measure("hidden_defect_rate", "Hidden defects", _judged(lambda row, at: row.outcome.is_defect(at)), NO_IOU)
IOU = Measure("iou", "Mean IoU", _judged(lambda row, _: row.outcome.iou), NO_IOU, is_share=False, higher_is_worse=False)
ACCURACY = Measure(
    "accuracy",
    "Accuracy",
    lambda row, _: row.right,
    "the true classes are not known",
    higher_is_worse=False,
    of_images=True,
)
ON_OBJECT = Measure(
    "on_object",
    "Decision on the object",
    lambda row, _: row.on_object and row.on_object.original,
    NO_OBJECTS,
    is_share=False,
    higher_is_worse=False,
)
OFF_OBJECT = Measure(
    "off_object_rate",
    "Both decisions off the object",
    _judged(lambda row, _: row.on_object and all(row.on_object.is_off)),
    NO_OBJECTS,
)
MEASURES = {
    each.name: each for each in (CONFIRMED, LABEL_CHANGES, FAILURES, HIDDEN, IOU, ACCURACY, ON_OBJECT, OFF_OBJECT)
}
