"""This module reads tables with a column for each rater, or with a row for each rater as survey tools write them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from oracle.core.errors import InputError
from oracle.core.readers.cells import Row
from oracle.core.readers.column_kinds import FILE_NAME, are_moments
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import Table, column_key
from studies.analysis.layouts import ITEM_TITLES, LONG, RATER_TITLES, qualtrics
from studies.analysis.layouts.grid import ITEM_NAME, RATER_NAME, RATER_WORDS, Grid
from studies.analysis.layouts.headers import are_triples
from studies.analysis.reading import Reading

# A subject is an item in medicine and a rater in psychology, so that title does not say which way a table lies.
ITEM_COLUMNS = (
    *(title for title in ITEM_TITLES if title != "subject"),
    "unit",
    "image",
    "image_id",
    "file",
    "filename",
)
RATER_COLUMNS = (
    *RATER_TITLES,
    *(f"{word}{ending}" for word in RATER_WORDS.replace("+", "").split("|") for ending in ("", "_id")),
    "ResponseId",
    "prolific_pid",
    "email address",
)
SUMMARY_ROW = re.compile(r"(?i)totals?|sum|mean|average|majority|consensus|gold|truth|answer key")
CLEARLY_HIGHER = 0.15  # by how much agreement within columns must pass that within rows to raise a doubt


def from_grid(table: Table, reading: Reading) -> Table:
    """Convert a wide table to the long layout. One whose columns or direction are unclear is refused."""
    rows = list(table.rows)
    survey = qualtrics.survey_in(table, rows)
    if not (rows := survey.rows if survey else rows):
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
        is_open = names is None and not (in_rows or reading.raters_in_columns)
        if is_open and are_triples([[cells[at] for at in answers[:3]] for _, cells in rows]):
            raise InputError(
                f"{table.name} seems to have one rating in each row. If so, name its columns with --item, --rater and "
                "--label, and leave --layout out. If each column is a rater, name them with --columns."
            )
        grid.require_alike(answers, are_items=in_rows)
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
            if SUMMARY_ROW.fullmatch(name):
                table.as_read.warnings.append(f"Left out row {row}, which is called {name!r}.")
                continue
            more = [cells[at] for at in extras.values()]
            for at in answers:
                if cells[at]:
                    yield row, [titles[at], name, cells[at], *more] if in_rows else [name, titles[at], cells[at], *more]

    return Table(table.name, [*LONG, *extras], long_rows(), table.as_read)


def _names(grid: Grid, aside: dict[int, str], taken: set[int]) -> int | None:
    """Return the column that names the rows, if there is one."""
    table, reading = grid.table, grid.reading
    if given := (reading.rater if reading.raters_in_rows else reading.item or reading.rater):
        return table.column(given)
    usual = RATER_COLUMNS if reading.raters_in_rows else (*ITEM_COLUMNS, *RATER_COLUMNS)
    for title in (*usual, "subject", "id"):
        keys = [at for at, own in enumerate(table.header) if column_key(own) == column_key(title) and at not in taken]
        # A column called `expert` or `reviewer` may well hold that person's answers.
        if keys and (title in (*ITEM_COLUMNS, "subject", "id") or len(grid.labels[keys[0]]) == len(grid.rows)):
            return keys[0]
    answers = [at for at, kind in aside.items() if not kind]
    free = [at for at in aside if at not in taken and aside[at] in ("", "not chosen")]
    if free and len(set(answers) - {free[0]}) > 1 and grid.names_rows(free[0], answers):
        return free[0]
    ids = (at for kind in ("an id", "an index") for at in aside if aside[at] == kind and at not in taken)
    return next((at for at in ids if len(set(grid.columns[at])) == len(grid.rows)), None)


def _has_raters_in_rows(grid: Grid, names: int | None, answers: list[int]) -> bool:
    table, reading = grid.table, grid.reading
    if reading.raters_in_rows or reading.item or reading.rater:
        return reading.raters_in_rows or not reading.item
    title = "" if names is None else column_key(table.header[names])
    if title in map(column_key, ITEM_COLUMNS):
        return False
    if title in map(column_key, RATER_COLUMNS):
        return True
    down, across = [] if names is None else grid.columns[names], [table.header[at] for at in answers]
    in_rows = _mostly(down, RATER_NAME) or _mostly(across, ITEM_NAME, FILE_NAME)
    in_columns = _mostly(across, RATER_NAME) or _mostly(down, ITEM_NAME, FILE_NAME)
    if in_rows != in_columns:
        return in_rows
    gap = grid.agreement(answers, within_rows=False) - grid.agreement(answers, within_rows=True)
    is_form = are_moments(grid.columns[0])  # Google Forms starts each response with its time
    if (
        in_rows
        or (gap > CLEARLY_HIGHER and min(len(grid.rows), len(answers)) > 2 and not is_form)
        or (is_form and gap < 0)
    ):
        raise InputError(
            f"{table.name}: it is unclear whether each row is a rater or an item. "
            "Say which with --raters-in-rows or --raters-in-columns."
        )
    return is_form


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
