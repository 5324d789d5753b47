"""These functions keep the signatures of version 1. `oracle.forwarding` offers them under their old names."""

from dataclasses import replace

from oracle.core.readers.as_read import AsRead
from oracle.core.readers.tables import Table
from studies.analysis.layouts.titles import ITEM_COLUMNS, kind_of_title
from studies.analysis.layouts.wide import from_grid
from studies.analysis.reading import Reading


def split_columns(
    table: Table, item: str, warnings: list[str], *, besides: int | None = None
) -> tuple[int | None, list[int]]:
    """Return the column that names the items, if any, and the columns whose titles allow them to be answers."""
    names = table.require(item) if item else table.find(*ITEM_COLUMNS, "subject", "id")
    names = 0 if names is None and not table.header[0] else names
    others = {at: title for at, title in enumerate(table.header) if title and at not in (names, besides)}
    warnings += [f"Left out the column {title!r}." for title in others.values() if kind_of_title(title)]
    return names, [at for at, title in others.items() if not kind_of_title(title)]


def from_wide(table: Table, item: str, metric: str, warnings: list[str], *, certain: bool) -> Table:
    reading = Reading("wide" if certain else "", item=item, metric=metric)
    return from_grid(replace(table, as_read=AsRead(warnings=warnings)), reading)
