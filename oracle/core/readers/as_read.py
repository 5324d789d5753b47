"""This module defines the record in which every reader says what it understood."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from oracle.core.json_form import JsonResult

PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CHARACTERS = 8, 10, 60


@dataclass
class AsRead(JsonResult):
    """This record says how an input was read. A reader fills it in as it goes."""

    layout: str = ""
    encoding: str = ""  # blank for UTF-8, and for a file that is not text
    columns_used: dict[str, list[str]] = field(default_factory=dict)  # titles, by the role that they play
    columns_left_out: dict[str, str] = field(default_factory=dict)  # the reason, by title
    labels_from: list[str] = field(default_factory=list)
    unmatched_rows: int = 0  # rows of a table that name no image
    unmatched_images: int = 0  # images that no row or folder gives a label or a pair
    notes: list[str] = field(default_factory=list)  # choices that the reader made
    warnings: list[str] = field(default_factory=list)  # choices that may well be wrong
    first_rows: list[list[str]] = field(default_factory=list)  # a header, and then rows as they were understood

    def show(self, header: Sequence[object], rows: Sequence[Sequence[object]]) -> None:
        self.first_rows = [
            [str(cell)[:PREVIEW_CHARACTERS] for cell in row[:PREVIEW_COLUMNS]] for row in (header, *rows[:PREVIEW_ROWS])
        ]

    def include(self, name: str, part: "AsRead") -> None:
        """Add what was understood of one file among several."""
        self.encoding = self.encoding or part.encoding
        for role, titles in part.columns_used.items():
            self.columns_used[role] = list(dict.fromkeys([*self.columns_used.get(role, ()), *titles]))
        self.columns_left_out |= part.columns_left_out
        self.labels_from += [f"{name} ({source})" for source in part.labels_from]
        self.notes += [f"{name}: {note}" for note in part.notes]
        self.warnings += [f"{name}: {warning}" for warning in part.warnings]

    def facts(self) -> dict[str, str]:
        """Return what was understood as titled lines, without the notes, the warnings and the first rows."""
        by_reason: dict[str, list[str]] = {}
        for title, reason in self.columns_left_out.items():
            by_reason.setdefault(reason, []).append(title)
        found = {
            "Read as": self.layout,
            "Encoding": self.encoding,
            **{role.capitalize(): listed(titles) for role, titles in self.columns_used.items()},
            "Left out": "; ".join(f"{listed(titles)} ({reason})" for reason, titles in by_reason.items()),
            "Labels from": listed(self.labels_from),
            "Rows with no match": f"{self.unmatched_rows:,}" if self.unmatched_rows else "",
            "Images with no match": f"{self.unmatched_images:,}" if self.unmatched_images else "",
        }
        return {title: text for title, text in found.items() if text}


def listed(names: Sequence[str], most: int = 12) -> str:
    """Join names with commas, and count those after the first `most`."""
    shown = ", ".join(name[:100] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
