"""This module converts wide tables, MTurk batch results and Label Studio exports to the long layout of ratings."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from oracle.core.errors import InputError
from oracle.core.readers.classes import label_key
from oracle.core.readers.tables import MISSING, Row, Table, column_key, decode_text, parse_number
from oracle.core.reporting.words import counted

ITEM_TITLES = ("item", "item_id", "task", "task_id", "pair", "subject")
RATER_TITLES = ("rater", "rater_id", "worker", "worker_id", "annotator", "performer", "participant", "subj")
LABEL_TITLES = ("label", "answer", "rating", "response", "choice")
REMARK_TITLES = ("remark", "note", "comment")
LONG = ["item", "rater", "label"]
MOST_DATA_COLUMNS = 50
TICKED, UNTICKED = ("true", "on", "1"), ("false", "off", "0", "")


def split_columns(
    table: Table, item: str, warnings: list[str], *, besides: int | None = None
) -> tuple[int | None, list[int]]:
    """Return the column that names the items, if any, and the answer columns of a wide table or a table of counts."""
    header = table.header
    names = table.require(item) if item else table.find(*ITEM_TITLES, "id", "unit", "image", "file")
    if names is None:
        names = 0 if not header[0] else None
    if names is None:
        warnings.append("No column is called 'item', so every column was read as answers. --item names another.")
    remarks = [title for title in header if column_key(title).removesuffix("s") in REMARK_TITLES]
    warnings += [f"Left out the column {title!r}." for title in remarks]
    return names, [
        at for at, title in enumerate(header) if at not in (names, besides) and title and title not in remarks
    ]


def from_wide(table: Table, item: str, metric: str, warnings: list[str], *, certain: bool) -> Table:
    """Convert a table with one row for each item and one column for each rater to the long layout.

    A table of numbers alone could hold counts, so it is refused unless the layout is `certain`.
    """
    measured = table.require(metric) if metric else None
    rows, (names, columns) = list(table.rows), split_columns(table, item, warnings, besides=measured)
    spellings = {at: {cells[at] for _, cells in rows} for at in columns}
    # An odd column may be a rater who always dissents, and dropping it would flatter the others.
    used = {at: {label_key(text) for text in spellings[at] if text.lower() not in MISSING} for at in columns}
    users = Counter(chain(*used.values()))
    warnings += [
        f"The column {table.header[at]!r} shares no label with another. It was read as a rater."
        for at in columns
        if used[at] and all(users[key] == 1 for key in used[at])
    ]
    if users and not certain and all(parse_number(key) is not None for key in users):
        raise table.error(
            rows[0][0],
            "these numbers could be ratings, one column for each rater, or counts, one column for each "
            "category. Say which with --layout wide or --layout counts.",
        )
    titles = Counter(table.header[at].casefold() for at in columns)
    repeated = {at for at in columns if titles[table.header[at].casefold()] > 1}
    raters = {at: f"{table.header[at]} (column {at + 1})" if at in repeated else table.header[at] for at in columns}

    def long_rows() -> Iterator[Row]:
        for row, cells in rows:
            name = cells[names] if names is not None and cells[names] else f"row {row}"
            extra = [] if measured is None else [cells[measured]]
            yield from ((row, [name, raters[at], cells[at], *extra]) for at in columns if cells[at])

    return Table(table.name, LONG + ([metric] if metric else []), long_rows())


def is_mturk(table: Table) -> bool:
    return table.find("WorkerId") is not None and any(title.lower().startswith("answer.") for title in table.header)


def from_mturk(table: Table, item: str, label: str, warnings: list[str]) -> Table:
    """Convert MTurk batch results to the long layout.

    Each HIT is an item, and its inputs become columns. The answer is in one column, or in a column for each option.
    """
    inputs = {at: title[6:] for at, title in enumerate(table.header) if title.lower().startswith("input.")}
    answers = {at: title[7:] for at, title in enumerate(table.header) if title.lower().startswith("answer.")}
    fields: dict[str, list[int]] = {}
    for at, title in answers.items():
        fields.setdefault(title.partition(".")[0], []).append(at)
    wanted = re.sub(r"(?i)^answer\.", "", label)
    columns = [at for at, title in answers.items() if label and column_key(title) == column_key(wanted)]
    columns = columns or fields[_one_of(table.name, "answer", list(fields), wanted)]
    hit = table.require(*([item, f"Input.{item}"] if item else ["HITId"]))
    worker, status, seconds = table.require("WorkerId"), table.find("AssignmentStatus"), table.find("WorkTimeInSeconds")
    inputs = {at: title for at, title in inputs.items() if column_key(title) not in LONG}

    def answer_in(row: int, cells: list[str]) -> str:
        if len(columns) == 1:
            return (
                _from_task_answers(table, row, cells[columns[0]])
                if cells[columns[0]].startswith("[{")
                else cells[columns[0]]
            )
        ticked = [answers[at].partition(".")[2] for at in columns if cells[at].lower() in TICKED]
        if len(ticked) > 1 or any(cells[at].lower() not in TICKED + UNTICKED for at in columns):
            options = ", ".join(answers[at] for at in columns[:8])
            raise table.error(row, f"this is not one choice among options. Name a column with --label: {options}.")
        return "".join(ticked)

    def long_rows() -> Iterator[Row]:
        rejected = 0
        for row, cells in table.rows:
            if status is not None and cells[status].lower() == "rejected":
                rejected += 1
                continue
            took = None if seconds is None else parse_number(cells[seconds])
            start = [cells[hit], cells[worker], answer_in(row, cells), "" if took is None else str(1000 * took)]
            yield row, start + [cells[at] for at in inputs]
        if rejected:
            warnings.append(f"Left out {counted(rejected, 'rejected assignment{s}')}.")

    return Table(table.name, [*LONG, "response_ms", *inputs.values()], long_rows())


def looks_like_json(data: bytes) -> bool:
    return bool(re.match(r"\s*(\[\s*[{\]]|\{\s*\")", decode_text(data[:200])))


def from_label_studio(name: str, data: bytes, item: str, label: str, warnings: list[str]) -> Table:
    """Convert a Label Studio export, full JSON or JSON-MIN, to the long layout.

    A "row" in an error message is the task's position in the file.
    """
    try:
        tasks = json.loads(decode_text(data))
        tasks = [tasks] if isinstance(tasks, dict) else tasks
        found = [each for row, task in enumerate(tasks, 1) for each in _annotations(row, task)]
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{name} is JSON, but not a Label Studio export: a list of tasks with annotations.") from error
    if skipped := sum(each["skipped"] for each in found):
        warnings.append(f"Left out {counted(skipped, 'skipped annotation{s}')}.")
    found = [each for each in found if not each["skipped"]]
    fields = list(dict.fromkeys(key for each in found for key in each["answers"]))
    if not fields:
        raise InputError(f"{name} holds no choices or ratings. Boxes, polygons and spans cannot be read as labels.")
    asked = _one_of(name, "answer", fields, label)
    keys = list(dict.fromkeys(key for each in found for key in each["data"] if key != asked))
    naming = _one_of(name, "data field", keys, item) if item else None
    keys = [key for key in keys if column_key(key) not in (*LONG, "responsems")][:MOST_DATA_COLUMNS]

    def long_rows() -> Iterator[Row]:
        for each in found:
            chosen = each["answers"].get(asked, [])
            if len(chosen) > 1:
                raise InputError(f"{name}, task {each['task']}: one annotation has several choices, {chosen[:5]}.")
            took = str(1000 * each["seconds"]) if isinstance(each["seconds"], int | float) else ""
            start = [each["data"].get(naming, "") if naming else each["task"], each["rater"], "".join(chosen), took]
            yield each["row"], [cell.strip() for cell in (*start, *(each["data"].get(key, "") for key in keys))]

    return Table(name, [*LONG, "response_ms", *keys], long_rows())


def _annotations(row: int, task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    def plain(values: dict[str, Any]) -> dict[str, str]:
        return {key: str(value) for key, value in values.items() if isinstance(value, str | int | float)}

    shared = {"row": row, "task": str(task.get("id", row))}
    if "annotator" in task:  # JSON-MIN does not tell answers from data, so --label has to
        own = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
        values = {key: value for key, value in plain(task).items() if key not in own}
        answers = {key: [value] for key, value in values.items()}
        rest = {"rater": _user(task["annotator"]), "seconds": task.get("lead_time"), "skipped": False}
        yield shared | rest | {"answers": answers, "data": values}
        return
    for annotation in task["annotations"] if "annotations" in task else task["completions"]:
        answers = {}
        for result in annotation.get("result") or []:
            value = result.get("value") or {}
            if "choices" in value or "rating" in value:
                chosen = value["choices"] if "choices" in value else [value["rating"]]
                answers.setdefault(str(result.get("from_name", "")), []).extend(map(str, chosen))
        yield shared | {
            "rater": _user(annotation.get("completed_by")),
            "seconds": annotation.get("lead_time"),
            "skipped": bool(annotation.get("was_cancelled")),
            "answers": answers,
            "data": plain(task.get("data") or {}),
        }


def _user(user: Any) -> str:
    """Identify an annotator by id where there is one, so that e-mail addresses stay out of reports."""
    known = user.get("id", user.get("email")) if isinstance(user, dict) else user
    return "" if known is None else str(known)


def _from_task_answers(table: Table, row: int, text: str) -> str:
    """Extract the answer from the one JSON cell in which MTurk's crowd forms put everything."""
    try:
        [[value]] = [list(each.values()) for each in json.loads(text)]
        if isinstance(value, dict):
            [value] = [value["label"]] if "label" in value else [key for key in value if value[key] is True] or [""]
    except (ValueError, AttributeError) as error:
        raise table.error(row, "its answer holds several values. Download the batch with a column for each.") from error
    return str(value)


def _one_of(name: str, kind: str, present: list[str], wanted: str) -> str:
    fitting = [each for each in present if not wanted or column_key(each) == column_key(wanted)]
    if len(fitting) == 1:
        return fitting[0]
    listed = ", ".join(present[:12]) + (", ..." if len(present) > 12 else "")
    if wanted:
        raise InputError(f"{name} has no {kind} called {wanted!r}. It has: {listed}.")
    raise InputError(f"{name} has several {kind}s: {listed}. Name one with --label.")
