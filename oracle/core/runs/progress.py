"""This module records that a run stopped before its end, so that nobody takes a part for the whole."""

from dataclasses import dataclass

from oracle.core.json_form import JsonResult


@dataclass(frozen=True)
class Unfinished(JsonResult):
    """`planned_pairs` is null for a folder of version 1 that does not say it. With a quota, it is the budget."""

    planned_pairs: int | None

    def caution(self, pairs: int) -> str:
        if self.planned_pairs == pairs:
            return "This run is unfinished: it has all its pairs, but its masks have not been checked."
        of = f" of {self.planned_pairs:,}" if self.planned_pairs else ""
        return (
            f"This run is unfinished: it has {pairs:,}{of} pairs. Images are taken in order, so these may all come "
            "from the first few classes, and the figures hold for them alone."
        )
