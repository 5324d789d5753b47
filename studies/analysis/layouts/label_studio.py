"""This module converts Label Studio's exports to the long layout: full JSON, JSON-MIN and CSV."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from oracle.core.errors import InputError
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.cells import Row
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import Table, column_key
from oracle.core.readers.text import decode, parse_json
from oracle.core.reporting.words import counted
from studies.analysis.layouts import LONG, REMARK_TITLES
from studies.analysis.layouts.fields import one_of

MOST_DATA_COLUMNS = 50
OWN_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history")
NOT_AN_EXPORT = "is JSON, but not a Label Studio export: a list of tasks with annotations."


@dataclass(frozen=True)
class _Annotation:
    row: int
    task: str
    rater: str
    seconds: object
    answers: dict[str, list[str]]  # what was chosen, by the name of the control
    data: dict[str, str]
    skipped: bool = False


def looks_like_json(data: bytes) -> bool:
    """Tell whether a file starts like a JSON list of objects, or an object, in UTF-8 or UTF-16."""
    return bool(re.match(rb"[\s\xef\xbb\xbf\xff\xfe]*(\[\s*[{\[\]]|\{\s*\")", data[:400].replace(b"\0", b"")))


def is_csv_export(table: Table) -> bool:
    return all(title in table.header for title in ("annotator", "annotation_id", "id"))


def from_label_studio(name: str, data: bytes, item: str, label: str, warnings: list[str], encoding: str = "") -> Table:
    """Convert a JSON or JSON-MIN export to the long layout. A "row" in an error is the task's position in the file."""
    text, encoding = decode(name, data, encoding)
    tasks, as_read = parse_json(name, text), AsRead("Label Studio JSON", encoding, warnings=warnings)
    rows = list(enumerate(tasks if isinstance(tasks, list) else [tasks], 1))
    try:
        if rows and "annotator" in rows[0][1]:
            as_read.layout += "-MIN"
            found = _flat_annotations(name, rows, label, in_order=True)
        else:
            found = [each for row, task in rows for each in _full_annotations(row, task)]
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{name} {NOT_AN_EXPORT}") from error
    return _long(name, found, item, label, as_read)


def from_csv_export(table: Table, item: str, label: str) -> Table:
    """Convert a CSV export, which holds JSON-MIN's records with any list or object written as JSON."""

    def value(row: int, text: str) -> Any:
        return parse_json(f"{table.name}, row {row}", text) if text.startswith(('[{"', '{"')) else text

    rows = [
        (row, {key: value(row, text) for key, text in zip(table.header, cells, strict=True)})
        for row, cells in table.rows
    ]
    table.as_read.layout = "Label Studio CSV"
    try:
        return _long(table.name, _flat_annotations(table.name, rows, label, in_order=False), item, label, table.as_read)
    except (TypeError, RecursionError) as error:
        raise InputError(f"{table.name} has Label Studio's columns, but answers of an unknown form.") from error


def _long(name: str, found: list[_Annotation], item: str, label: str, as_read: AsRead) -> Table:
    if skipped := sum(each.skipped for each in found):
        as_read.warnings.append(f"Left out {counted(skipped, 'skipped annotation{s}')}.")
    found = [each for each in found if not each.skipped]
    fields = list(dict.fromkeys(key for each in found for key in each.answers))
    if not fields:
        raise InputError(f"{name} holds no choices or ratings. Boxes, polygons and spans cannot be read as labels.")
    asked = one_of(name, "answer", fields, label)
    keys = list(dict.fromkeys(key for each in found for key in each.data if key != asked))
    naming = one_of(name, "data field", keys, item) if item and item != "id" else None
    keys = [key for key in keys if column_key(key) not in (*LONG, "responsems")][:MOST_DATA_COLUMNS]
    as_read.columns_used = {"item": [naming or "id"], "rater": ["annotator"], "label": [asked]}
    as_read.columns_left_out = {field: "another answer" for field in fields if field != asked}

    def long_rows() -> Iterator[Row]:
        for each in found:
            chosen = each.answers.get(asked, [])
            if len(chosen) > 1:
                raise InputError(f"{name}, task {each.task}: one annotation has several choices, {chosen[:5]}.")
            took = "" if (seconds := parse_number(str(each.seconds))) is None else f"{1000 * seconds:.4f}"
            start = [each.data.get(naming, "") if naming else each.task, each.rater, "".join(chosen), took]
            yield each.row, [cell.strip() for cell in (*start, *(each.data.get(key, "") for key in keys))]

    return Table(name, [*LONG, "response_ms", *keys], long_rows(), as_read)


def _full_annotations(row: int, task: dict[str, Any]) -> Iterator[_Annotation]:
    for annotation in task["annotations"] if "annotations" in task else task["completions"]:
        answers: dict[str, list[str]] = {}
        for result in annotation.get("result") or []:
            if (chosen := _chosen(result.get("value"))) is not None:
                answers.setdefault(str(result.get("from_name", "")), []).extend(chosen)
        rater, skipped = (
            _user(annotation.get("completed_by")),
            annotation.get("was_cancelled") or annotation.get("skipped"),
        )
        data = _plain(task.get("data") or {})
        yield _Annotation(
            row, str(task.get("id", row)), rater, annotation.get("lead_time"), answers, data, bool(skipped)
        )


def _flat_annotations(name: str, rows: list[tuple[int, Any]], label: str, *, in_order: bool) -> list[_Annotation]:
    """Read records that mix a task's data with one annotation's answers.

    A single choice is written as plain text, like the data. It is an answer if it differs within a task, or if it
    stands between `id` and `annotator` in records that are still `in_order`.
    """
    found, controls = [], set()
    first: dict[tuple[str, str], str] = {}
    for row, record in rows:
        if not (rater := _user(record.get("annotator"))) and record.get("annotation_id") in (None, ""):
            continue  # a task that nobody has annotated
        task, keys = str(next((record[key] for key in ("id", "item", "task") if key in record), row)), list(record)
        fields = {key: value for key, value in record.items() if key not in OWN_FIELDS}
        plain, answers = _plain(fields), {}
        for key, value in fields.items():
            parts = [
                [part] if isinstance(part, str) else _chosen(part)
                for part in (value if isinstance(value, list) else [value])
            ]
            answers[key] = [plain[key]] if key in plain else [each for part in parts for each in part or ()]
            if any(
                isinstance(part, dict) and _chosen(part) is not None
                for part in (value if isinstance(value, list) else [value])
            ):
                controls.add(key)
        controls |= {key for key, text in plain.items() if text and first.setdefault((task, key), text) != text}
        controls -= {key for key in plain if column_key(key).removesuffix("s") in REMARK_TITLES}
        if in_order and "id" in keys[1:] and "annotator" in keys:
            controls |= plain.keys() & keys[keys.index("id") : keys.index("annotator")]
        found.append(_Annotation(row, task, rater, record.get("lead_time"), answers, plain))
    if not (label or controls) and (data := list(dict.fromkeys(key for each in found for key in each.data))):
        raise InputError(
            f"{name} does not show which of its fields is an answer: {', '.join(data[:12])}. Name it with --label. "
            "Boxes, polygons and spans cannot be read as labels."
        )
    for each in found if not label else ():
        for key in each.answers.keys() - controls:
            del each.answers[key]
    return found


def _chosen(value: Any) -> list[str] | None:
    """Return the labels in the value of a Choices, Rating, Number or Taxonomy control, or None for any other."""
    match value:
        case {"choices": list(choices)}:
            return list(map(str, choices))
        case {"rating": number} | {"number": number}:
            return [] if number is None else [str(number)]
        case {"taxonomy": list(paths)}:
            return [" / ".join(map(str, path)) for path in paths]
    return None


def _plain(values: dict[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in values.items() if isinstance(value, str | int | float)}


def _user(user: Any) -> str:
    """Identify an annotator by id where there is one, so that e-mail addresses stay out of reports."""
    known = user.get("id", user.get("email")) if isinstance(user, dict) else user
    return "" if known is None else str(known)
