"""This module compares two runs, for the library and for `sightjury compare`."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from oracle.core.audits import comparison, measures
from oracle.core.audits.comparison import NOTHING_SHARED, ChangedPair, Changes, compare_audits
from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.paired import Change
from oracle.core.publishing.exports import Exporter
from sightjury.feedback import Feedback
from sightjury.options import PathName, names_of
from sightjury.published import Reported
from sightjury.runs import Run, run_of

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_NAMED = 5


def compare(
    before: Run | PathName,
    after: Run | PathName,
    *,
    threshold: float | None = None,
    margin: float = 0.0,
    by: str | Sequence[str] = (),
    feedback: Feedback | None = None,
) -> "Comparison":
    """Tell whether a model is worse than another, from the pairs that their runs share.

    Args:
        before: A run, or its folder.
        after: A run of the other model, with the same images, mutations, strength, seed and way of making masks.
        threshold: The IoU threshold for both. The default is the lower of the runs' own.
        margin: A rise in a rate counts as worse only if it is clearly over this share, such as 0.01.
        by: `class`, `prediction` or columns of the label table, to give the differences for besides the mutations.

    Raises:
        InputError: The runs share no pair, or their masks were made in different ways.
    """
    feedback, runs = feedback or Feedback(), [run_of(before), run_of(after)]
    audits = [run.as_audit(name) for run, name in zip(runs, titles_of(runs), strict=True)]
    with feedback.wording_errors():
        found = Comparison(compare_audits(audits, threshold, margin=margin, by=names_of(by)))
    if not found.shared_pairs:
        raise InputError(NOTHING_SHARED)
    for caution in found.cautions:
        feedback.warn(caution)
    return found


def titles_of(runs: Sequence[Run]) -> list[str]:
    """Name each run by its model or, where two have the same one, by its folder too."""
    models = [run.description.model for run in runs]
    return [
        f"{model} ({run.folder.name})" if models.count(model) > 1 and run.is_saved else model
        for run, model in zip(runs, models, strict=True)
    ]


class PairedResult:
    """This part of a result has the changes from one model to another. Each difference is after less before."""

    _changes: Changes
    threshold: float

    @property
    def difference(self) -> Estimate:
        """This is the change in the confirmed defect rate."""
        return self._changes.difference

    @property
    def p(self) -> float | None:
        return self._changes.p

    @property
    def newly_failing(self) -> int:
        """This counts the pairs that change their label or are a confirmed defect after, and were neither before."""
        return self._changes.newly_failing

    @property
    def newly_passing(self) -> int:
        return self._changes.newly_passing

    @property
    def label_changes(self) -> Change:
        return self._changes.changes[measures.LABEL_CHANGES.name]

    @property
    def iou(self) -> Change:
        return self._changes.changes[measures.IOU.name]

    @property
    def changes(self) -> "DataFrame":
        """This table has each figure before and after, with its difference and its p-value."""
        from sightjury.frames import changes_frame

        return changes_frame(self._changes.changes, "figure")

    @property
    def changed_pairs(self) -> "DataFrame":
        """This table lists the pairs that newly fail or pass. Its masks' paths are relative to each run's folder."""
        from pandas import DataFrame

        rows = [
            vars(ChangedPair.of(*pair, self.threshold)) for pair in (*self._changes.failing, *self._changes.passing)
        ]
        return DataFrame(rows, columns=[each.name for each in fields(ChangedPair)])


class Comparison(Reported[comparison.Comparison], PairedResult):
    """A comparison has the paired differences between two runs."""

    def __init__(self, exporter: Exporter[comparison.Comparison]) -> None:
        super().__init__(exporter)
        self._changes, self.threshold = self._found.second, self._found.threshold
        self.shared_pairs = self._found.shared_pairs

    @property
    def is_worse(self) -> bool:
        """Tell whether the confirmed defects, or all failing pairs together, clearly rose."""
        return self._found.is_worse

    @property
    def slices(self) -> "DataFrame":
        """This table has the changes for each mutation, and for each slice that `by` asked for."""
        from sightjury.frames import changes_frame

        found = {
            (by, value, name): change
            for by, slices in self._found.slices.items()
            for value, own in slices.items()
            for name, change in own.changes.items()
        }
        return changes_frame(found, "by", "slice", "figure")

    def assert_not_worse(self) -> None:
        """Raise an AssertionError if the second model is worse, or if a run is unfinished or too small to tell."""
        __tracebackhide__ = True
        if breaches := self._found.breaches:
            pairs = [
                f"  pair {new.number}: {new.source}, {new.outcome.mutation}: {new.state(self.threshold)}"
                for _, new in self._changes.failing[:MOST_NAMED]
            ]
            raise AssertionError("\n".join([*breaches, *(["The worst that newly fail:"] if pairs else []), *pairs]))
