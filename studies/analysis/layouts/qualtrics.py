"""This module recognises a Qualtrics export, whose header is followed by a row of questions and often one of ids."""

import re
from dataclasses import dataclass

from oracle.core.readers.cells import Row
from oracle.core.readers.tables import Table, column_key
from oracle.core.reporting.words import counted

IMPORT_ID = re.compile(r"\{\s*[\"']ImportId[\"']\s*:\s*[\"']([^\"']*)")
OWN_COLUMNS = re.compile(
    "(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|response(id|set|type)|recipient.+|"
    "external(data)?reference|location.+|distributionchannel|userlanguage|name|emailaddress|qrecaptchascore"
)
NO_ANSWER = re.compile(r"(?i).*_(TEXT|(FIRST|LAST)[_ ]CLICK|PAGE[_ ]SUBMIT|CLICK[_ ]COUNT|DO(_.*)?)")
NOT_REAL = ("survey preview", "survey test", "spam", "preview spam", "1", "2", "8", "9")  # as words, and as codes


@dataclass(frozen=True)
class Survey:
    rows: list[Row]  # the responses
    questions: list[str]
    set_aside: dict[int, str]  # why a column is no answer


def is_survey(header: list[str], below: list[Row]) -> bool:
    """Tell from the header and the two rows below it whether Qualtrics wrote the table."""
    return _has_ids(below) or (bool(below) and _repeats_titles(header, below[0][1]))


def survey_in(table: Table, rows: list[Row]) -> Survey | None:
    if not is_survey(table.header, rows[:2]):
        return None
    at = next((at for at in (0, 1) if _has_ids(rows[at : at + 1])), None)
    questions = table.header if at == 0 else rows[0][1]
    ids = [] if at is None else [found[1] if (found := IMPORT_ID.match(cell)) else "" for cell in rows[at][1]]
    aside = {}
    for column, title in enumerate(table.header):
        if (
            "QID" not in ids[column]
            if ids
            else any(OWN_COLUMNS.fullmatch(column_key(each)) for each in (title, questions[column]))
        ):
            aside[column] = "Qualtrics' own"
        elif NO_ANSWER.fullmatch(ids[column] if ids else title):
            aside[column] = "typed text, timing or display order"
    responses = rows[(at or 0) + 1 :]
    status, finished = (
        next((at for at in aside if column_key(table.header[at]) == key), None) for key in ("status", "finished")
    )
    real = [row for row in responses if status is None or row[1][status].lower() not in NOT_REAL]
    if previews := len(responses) - len(real):
        table.as_read.warnings.append(
            f"Left out {counted(previews, 'response{s}')} marked as a preview, a test or spam."
        )
    if finished is not None and (partial := sum(cells[finished].lower() in ("false", "0") for _, cells in real)):
        table.as_read.notes.append(f"The answers of {counted(partial, 'unfinished response{s}')} are counted.")
    return Survey(real, questions, aside)


def _has_ids(rows: list[Row]) -> bool:
    return any(IMPORT_ID.match(cell) for _, cells in rows[:2] for cell in cells[:3])


def _repeats_titles(header: list[str], second: list[str]) -> bool:
    """Tell whether the second row spells out Qualtrics' own columns, as it does in a workbook and in older exports."""
    keys = [column_key(cell) for cell in second]
    return any(
        key in ("startdate", "responseid") and column_key(title) in (key, "v1")
        for title, key in zip(header, keys, strict=True)
    )
