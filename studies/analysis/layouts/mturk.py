"""This module converts MTurk's batch results to the long layout."""

import re
from collections.abc import Iterator

from oracle.core.readers.cells import Row
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import Table, column_key
from oracle.core.readers.text import parse_json
from oracle.core.reporting.words import counted
from studies.analysis.layouts import LONG
from studies.analysis.layouts.fields import one_of

TICKED, UNTICKED = ("true", "on", "1"), ("false", "off", "0", "")
UNANSWERED = "{}"  # what MTurk writes for a field that was left empty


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
    options = {at: title.partition(".")[2] for at, title in answers.items()}
    if len(fields) > 1 and set(options.values()) == {"on"} and not label:  # each radio button has a name of its own
        fields, options = {"choice": list(answers)}, {at: title.partition(".")[0] for at, title in answers.items()}
    wanted = re.sub(r"(?i)^answer\.", "", label)
    columns = [at for at, title in answers.items() if label and column_key(title) == column_key(wanted)]
    if list(fields) == ["taskAnswers"]:  # --label then names a field inside the cell
        columns, wanted = fields["taskAnswers"], wanted.removeprefix("taskAnswers").lstrip(".")
    columns = columns or fields[one_of(table.name, "answer", list(fields), wanted)]
    hit = table.require(*([item, f"Input.{item}"] if item else ["HITId"]))
    worker, status, seconds = table.require("WorkerId"), table.find("AssignmentStatus"), table.find("WorkTimeInSeconds")
    inputs = {at: title for at, title in inputs.items() if column_key(title) not in LONG}
    joined: list[str] = []
    table.as_read.layout = "MTurk batch results"
    for role, used in (("item", [hit]), ("rater", [worker]), ("label", columns)):
        table.use(role, used)
    for at in sorted(answers.keys() - columns):
        table.leave_out(at, "another answer")

    def answer_in(row: int, cells: list[str]) -> str:
        if len(columns) == 1:
            text = cells[columns[0]]
            if text.startswith("[{"):
                return _from_task_answers(table, row, text, wanted if len(answers) == 1 else "")
            if "|" in text and not joined:  # MTurk joins the ticked boxes of one name so
                joined.append(text)
                warnings.append(f"Answers with several choices, such as {text!r}, count as labels of their own.")
            return "" if text == UNANSWERED else text
        ticked = [options[at] for at in columns if cells[at].lower() in TICKED]
        if len(ticked) > 1 or any(cells[at].lower() not in TICKED + UNTICKED for at in columns):
            titles = ", ".join(answers[at] for at in columns[:8])
            raise table.error(row, f"this is not one choice among options. Name a column with --label: {titles}.")
        return "".join(ticked)

    def long_rows() -> Iterator[Row]:
        rejected = 0
        for row, cells in table.rows:
            if status is not None and cells[status].lower() == "rejected":
                rejected += 1
                continue
            took = None if seconds is None else parse_number(cells[seconds])
            start = [cells[hit], cells[worker], answer_in(row, cells), "" if took is None else f"{1000 * took:.4f}"]
            yield row, start + [cells[at] for at in inputs]
        if rejected:
            warnings.append(f"Left out {counted(rejected, 'rejected assignment{s}')}.")

    return Table(table.name, [*LONG, "response_ms", *inputs.values()], long_rows(), table.as_read)


def _from_task_answers(table: Table, row: int, text: str, wanted: str) -> str:
    """Extract the answer from the one JSON cell in which MTurk's crowd forms put everything."""
    try:
        [fields] = parse_json(table.name, text)
        names = list(fields.keys())
    except (ValueError, AttributeError) as error:
        raise table.error(row, "its answer is not the JSON of one form.") from error
    value = fields[one_of(f"{table.name}, row {row},", "answer", names, wanted)] if names else ""
    if isinstance(value, dict):
        chosen = value.get(
            "labels", [value["label"]] if "label" in value else [key for key in value if value[key] is True]
        )
        value = chosen if not isinstance(chosen, list) or len(chosen) > 1 else "".join(map(str, chosen))
    if isinstance(value, list | dict):
        raise table.error(row, "its answer holds several values, and a rating is one.")
    return "" if value is None else str(value)
