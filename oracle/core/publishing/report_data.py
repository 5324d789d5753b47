"""This module defines report data: the description and the tidy tables that a report is made from.

A report is always computed from the tables as they are written to CSV, so that its archive recomputes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from oracle.core.readers.tables import csv_lines

LINES_AT_A_TIME = 500


class Description(Protocol):
    """A description is a dataclass of all that a report needs besides its tables. An archive keeps it as JSON."""

    @property
    def name(self) -> str: ...

    @property
    def simulated(self) -> bool: ...


About = TypeVar("About", bound=Description, covariant=True)


@dataclass(frozen=True)
class DataTable:
    columns: Mapping[str, str]  # each column's title and its entry in the codebook
    rows: Callable[[], Iterable[Sequence[object]]]

    def csv(self) -> Iterator[bytes]:
        yield "".join(csv_lines([list(self.columns)])).encode()
        yield from batched(csv_lines([_cell(value) for value in row] for row in self.rows()))


@dataclass(frozen=True)
class ReportData(Generic[About]):
    """Report data has its main table first."""

    about: About
    tables: dict[str, DataTable]
    files: dict[str, str] = field(default_factory=dict)  # further texts for the archive

    @property
    def with_codebook(self) -> dict[str, DataTable]:
        rows = [(name, *entry) for name, table in self.tables.items() for entry in table.columns.items()]
        return self.tables | {"codebook": DataTable(dict.fromkeys(("table", "column", "meaning"), ""), lambda: rows)}

    def written(self, names: Iterable[str]) -> dict[str, bytes]:
        """Return those of the named tables that exist, as CSV."""
        return {name: b"".join(self.tables[name].csv()) for name in names if name in self.tables}


def batched(lines: Iterable[str]) -> Iterator[bytes]:
    """Join lines into larger chunks of bytes. A server sends each chunk by itself, and a line at a time is slow."""
    waiting: list[str] = []
    for line in lines:
        waiting.append(line)
        if len(waiting) == LINES_AT_A_TIME:
            yield "".join(waiting).encode()
            waiting.clear()
    yield "".join(waiting).encode()


def _cell(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value
