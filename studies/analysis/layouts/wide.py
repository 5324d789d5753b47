"""This module reads tables with a column for each rater, or with a row for each rater as survey tools write them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from oracle.core.errors import InputError
from oracle.core.readers.cells import Row
from oracle.core.readers.column_kinds import FILE_NAME, are_moments
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import Table, column_key
from studies.analysis.layouts import LONG, qualtrics
from studies.analysis.layouts.grid import Grid
from studies.analysis.layouts.headers import are_triples
from studies.analysis.layouts.titles import (
    ITEM_COLUMNS,
    ITEM_NAME,
    KEY_ROW,
    RATER_COLUMNS,
    RATER_NAME,
    RATER_WORDS,
    SUMMARY_ROW,
)
from studies.analysis.reading import Reading

NUMBERED_RATER = re.compile(rf"(?i).*({RATER_WORDS})[\W_]*\d+.*")
QUESTION = re.compile(r".*\?( \[.*\])?")
CLEARLY_HIGHER = 0.15  # by how much agreement within columns must pass that within rows to raise a doubt


def from_grid(table: Table, reading: Reading) -> Table:
    """Convert a wide table to the long layout. One whose columns or direction are unclear is refused."""
    rows = list(table.rows)
    survey = qualtrics.survey_in(table, rows)
    rows = survey.rows if survey else rows
    while (
        len(rows) > 1 and SUMMARY_ROW.fullmatch(name := next(filter(None, rows[-1][1]))) and name not in rows[-2][1][1:]
    ):
        table.as_read.warnings.append(f"Left out row {rows.pop()[0]}, which is called {name!r}.")
    if not rows:
        raise InputError(f"{table.name} holds no ratings.")
    columns = list(zip(*(cells for _, cells in rows), strict=True))
    grid = Grid(table, reading, [row for row, _ in rows], columns, survey.questions if survey else table.header)
    extras = {title: table.column(title) for title in (reading.metric, reading.truth, *reading.by) if title}

    chosen = table.choose(reading.columns)
    aside = {at: (survey and survey.set_aside.get(at)) or grid.set_aside(at) for at in range(len(columns))}
    if chosen:
        aside = {at: "" if at in chosen else kind or "not chosen" for at, kind in aside.items()}
    names = _names(grid, aside, taken={*chosen, *extras.values()})
    answers = [at for at, kind in aside.items() if not kind and at != names and at not in extras.values()]
    if not answers:
        raise InputError(f"{table.name} has no column of answers. Name them with --columns.")
    in_rows = not reading.raters_in_columns and (bool(survey) or _has_raters_in_rows(grid, names, answers))
    if not chosen:
        if not (in_rows or reading.raters_in_columns or reading.repeats != "refuse") and _is_long(grid, names, answers):
            raise InputError(
                f"{table.name} seems to have one rating in each row. If so, name its columns with --item, --rater and "
                "--label, and leave --layout out. If each column is a rater, name them with --columns."
            )
        grid.require_alike(answers, are_items=in_rows)
        by_title = [at for at, kind in aside.items() if kind and at not in (names, *extras.values())]
        grid.check_set_aside([] if survey else by_title, answers)
    grid.require_plain_ends(names, answers, are_items=in_rows)
    if not (in_rows or reading.layout or reading.raters_in_columns):
        _require_ratings(grid, answers)

    table.as_read.layout = "Qualtrics, " * bool(survey) + f"wide: a {'row' if in_rows else 'column'} for each rater"
    table.use("rater" if in_rows else "item", [names])
    table.use("items" if in_rows else "raters", answers)
    for at, kind in aside.items():
        if at not in (names, *answers, *extras.values()):
            table.leave_out(at, kind)
    repeated = Counter(table.header[at].casefold() for at in answers)
    titles = {
        at: f"{table.header[at]} (column {at + 1})" if repeated[table.header[at].casefold()] > 1 else table.title(at)
        for at in answers
    }

    def long_rows() -> Iterator[Row]:
        for row, cells in rows:
            name = cells[names] if names is not None and cells[names] else f"row {row}"
            if in_rows and KEY_ROW.fullmatch(name):
                table.as_read.warnings.append(f"Left out row {row}, which is called {name!r}.")
                continue
            more = [cells[at] for at in extras.values()]
            for at in answers:
                if cells[at]:
                    yield row, [titles[at], name, cells[at], *more] if in_rows else [name, titles[at], cells[at], *more]

    return Table(table.name, [*LONG, *extras], long_rows(), table.as_read)


def _is_long(grid: Grid, names: int | None, answers: list[int]) -> bool:
    if names is None:
        return are_triples(list(zip(*(grid.columns[at] for at in answers[:3]), strict=True)))
    return 2 * len(grid.labels[names]) <= grid.labels[names].total() > 3


def _names(grid: Grid, aside: dict[int, str], taken: set[int]) -> int | None:
    """Return the column that names the rows, if there is one."""
    table, reading = grid.table, grid.reading
    if given := (reading.rater if reading.raters_in_rows else reading.item or reading.rater):
        return table.column(given)
    usual = RATER_COLUMNS if reading.raters_in_rows else (*ITEM_COLUMNS, *RATER_COLUMNS)
    for title in (*usual, "subject", "id"):
        keys = [at for at, own in enumerate(table.header) if column_key(own) == column_key(title) and at not in taken]
        # A column called `expert` or `reviewer` may well hold that person's answers.
        if keys and title == "email address" and len(grid.labels[keys[0]]) > 1:
            return keys[0]
        if keys and (title in (*ITEM_COLUMNS, "subject", "id") or len(grid.labels[keys[0]]) == len(grid.rows)):
            return keys[0]
    answers = [at for at, kind in aside.items() if not kind]
    free = [at for at in aside if at not in taken and aside[at] in ("", "not chosen")]
    if free and len(set(answers) - {free[0]}) > 1 and grid.names_rows(free[0], answers):
        return free[0]
    texts = [
        at
        for at in free
        if len(answers) > 2 and grid.names_rows(at, answers) and parse_number(grid.columns[at][0]) is None
    ]
    if len(texts) == 1:
        return texts[0]
    ids = (at for kind in ("an id", "an index") for at in aside if aside[at] == kind and at not in taken)
    return next((at for at in ids if len(set(grid.columns[at])) == len(grid.rows)), None)


def _has_raters_in_rows(grid: Grid, names: int | None, answers: list[int]) -> bool:
    table, reading = grid.table, grid.reading
    if reading.raters_in_rows or reading.item or reading.rater:
        return reading.raters_in_rows or not reading.item
    title = "" if names is None else column_key(table.header[names])
    if title in map(column_key, ITEM_COLUMNS):
        return False
    down, across = [] if names is None else grid.columns[names], [table.header[at] for at in answers]
    if _mostly(across, RATER_NAME, NUMBERED_RATER):
        return False
    # A survey tool starts each response with its time.
    is_form = are_moments(grid.columns[0]) or "Completion time" in table.header
    is_titled = title in map(column_key, RATER_COLUMNS)
    in_rows = is_titled or _mostly(down, RATER_NAME) or _mostly(across, ITEM_NAME, FILE_NAME, QUESTION)
    in_columns = _mostly(down, ITEM_NAME, FILE_NAME)
    gap = grid.agreement(answers, within_rows=False) - grid.agreement(answers, within_rows=True)
    if (
        in_rows
        and not in_columns
        and (gap > -CLEARLY_HIGHER or is_titled)
        and (len(answers) > 2 or title not in ("id", "subject"))
    ):
        return True
    if in_columns and not in_rows:
        return False
    if not in_rows and is_form and gap >= 0:
        return True
    is_broad = len(answers) > max(4, len(grid.rows)) and gap > -CLEARLY_HIGHER / 3
    if in_rows or is_form or is_broad or (gap > CLEARLY_HIGHER and min(len(grid.rows), len(answers)) > 2):
        raise InputError(
            f"{table.name}: it is unclear whether each row is a rater or an item. "
            "Say which with --raters-in-rows or --raters-in-columns."
        )
    return False


def _mostly(names: Sequence[str], *patterns: re.Pattern[str]) -> bool:
    return 2 * sum(any(each.fullmatch(name) for each in patterns) for name in names) > len(names)


def _require_ratings(grid: Grid, answers: list[int]) -> None:
    """Refuse a table of numbers alone, which could hold counts, unless its columns are named as raters."""
    numbers = {key: parse_number(key) for at in answers for key in grid.labels[at]}
    if not numbers or None in numbers.values() or grid.reading.missing:
        return
    rows = zip(*(grid.columns[at] for at in answers), strict=True)
    totals = {sum(numbers[grid.keys[text]] or 0 for text in row if text in grid.keys) for row in rows}
    if len(totals) == 1 or not all(RATER_NAME.fullmatch(grid.table.header[at]) for at in answers):
        raise grid.table.error(
            grid.rows[0],
            "these numbers could be ratings, one column for each rater, or counts, one column for each "
            "category. Say which with --layout wide or --layout counts.",
        )
