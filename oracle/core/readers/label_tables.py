"""This module reads a table of file names and labels: CSV, TSV, xlsx, or JSON lines as in `metadata.jsonl`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath
from unicodedata import normalize

from oracle.core.errors import InputError
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.cells import Row
from oracle.core.readers.class_folders import split_in, split_of
from oracle.core.readers.classes import SYNSET, label_key
from oracle.core.readers.column_kinds import is_id_title, is_index_title
from oracle.core.readers.file_matching import IMAGE_ENDING
from oracle.core.readers.numbers import MISSING, parse_number
from oracle.core.readers.tables import Table, column_key, from_text_cell, read_table
from oracle.core.readers.text import decode, parse_json

FILE_TITLES = (
    "file",
    "filename",
    "file_name",
    "path",
    "filepath",
    "image",
    "image_path",
    "image_id",
    "image_name",
    "img",
    "img_id",
    "id",
)
LABEL_TITLES = (
    "label",
    "class",
    "class_name",
    "category",
    "labels",
    "label_name",
    "name",
    "class_index",
    "target",
    "class_id",
    "true_label",
    "truth",
    "ground_truth",
)
PLACEHOLDER = re.compile(r"(?i)[-?.]+|unlabell?ed|tbd|todo")
CLASS_LIST = re.compile(
    r"(?i)classes|class.?(names|list|map|ind|dict)|categories|label.?(names|list|map)|synset|mapping"
)
TICKED = ("1", "1.0", "true")
FEWEST_PLACEHOLDERS = 5
SAMPLE_ROWS = 100


@dataclass
class LabelTable:
    name: str
    labels: dict[str, str]  # by the file's name, as the table writes it
    as_read: AsRead = field(default_factory=AsRead)
    column: str = ""
    by_number: bool = False  # whether its rows are named by a bare id, which may be a class's and not an image's

    def lists_classes(self, folders: set[str], *, fits_images: bool) -> bool:
        """Tell whether the table only numbers the classes. `fits_images`: its rows and the images match one to one."""
        keys = set(map(label_key, self.labels.values()))
        if not self.by_number or len(keys) < len(self.labels):
            return False
        is_unlike_labels = self.column.lower() == "column name" or not fits_images or not keys.isdisjoint(folders)
        return is_unlike_labels or bool(CLASS_LIST.search(PurePosixPath(self.name).name))

    def holds_placeholders(self, others: Sequence["LabelTable"], *, is_trusted: bool) -> bool:
        """Tell whether the table is a form to fill in, such as a competition's sample submission."""
        keys = set(map(label_key, self.labels.values()))
        if "submission" in PurePosixPath(self.name).name.lower():
            return True
        if (
            is_trusted
            or len(keys) > 1
            or len(self.labels) < 2
            or label_key(PurePosixPath(self.name).parent.name) in keys
        ):
            return False
        [key] = keys
        is_test = "test" in map(split_in, self.name.split("/"))
        is_alone = any(len(set(other.labels.values())) > 1 for other in others) or len(others) == 1
        return is_test or (is_alone and (parse_number(key) is not None or key in ("unknown", "none", "test")))


def read_label_table(name: str, data: bytes, titles: Sequence[str], encoding: str = "") -> LabelTable:
    """Read the labels in the first of `titles` that is a column, or else in one-hot columns."""
    table = open_table(name, data, titles, encoding)
    rows = list(table.rows)
    file = file_column(table, rows)
    label_of, columns = _label_columns(table, rows, file, titles)
    found: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for row, cells in _without_placeholders(table, [row for row in rows if row[1][file]], label_of):
        label = normalize("NFC", from_text_cell(label_of(row, cells)))
        label = re.sub(r"^(-?\d+)\.0$", r"\1", label)
        label = spelling.setdefault(label.casefold() if len(label) > 1 else label, label)  # a and A may be two letters
        if found.setdefault(cells[file], label) != label:
            raise table.error(row, f"{cells[file]} is labelled both {found[cells[file]]!r} and {label!r}.")
    table.use("file", [file])
    table.use("label", columns)
    table.leave_out_others([file, *columns])
    column = f"column {table.header[columns[0]]}" if len(columns) == 1 else "one-hot columns"
    return LabelTable(
        name,
        found,
        table.as_read,
        column,
        not any(map(IMAGE_ENDING.search, found))
        and column_key(table.header[file]) in ("id", "classid", "labelid", "categoryid"),
    )


def lists_files(name: str, data: bytes) -> bool:
    """Tell whether a text file starts with an image's name and a label, as ImageNet's lists do."""
    return name.endswith(".txt") and bool(re.match(rb"(?i)\S+\.(jpe?g|png)[ \t,]+(n\d{8}\b|\S+[ \t]*(\r?\n|$))", data))


def open_table(name: str, data: bytes, titles: Sequence[str], encoding: str) -> Table:
    if name.lower().removesuffix(".gz").endswith(".jsonl"):
        return _json_lines(name, data, encoding)
    table = read_table(name, data, known=(*FILE_TITLES, *titles), encoding=encoding)
    if (
        len(table.header) > 1
        and IMAGE_ENDING.search(table.header[0])
        and (len(table.header) == 2 or SYNSET.match(table.header[1]))
    ):
        table = read_table(name, data, encoding=encoding, has_header=False)
        table.header[:2] = "file", titles[0]
        table.as_read.notes.append("It has no header, and was read as a file and a label.")
    return table


def _json_lines(name: str, data: bytes, encoding: str) -> Table:
    def cell(value: object) -> str:
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return "" if value is None else str(value).strip()

    text, encoding = decode(name, data, encoding)
    lines = [(row, line) for row, line in enumerate(text.split("\n"), 1) if line.strip()]
    records = [(row, parse_json(f"{name}, row {row}", line)) for row, line in lines]
    if not records or not all(isinstance(record, dict) for _, record in records):
        raise InputError(f"{name} must hold one JSON object on each line.")
    header = list(islice(dict.fromkeys(key for _, record in records for key in record), 2_000))
    rows = ((row, [cell(record.get(key)) for key in header]) for row, record in records)
    return Table(name, header, rows, AsRead(encoding=encoding))


def file_column(table: Table, rows: list[Row]) -> int:
    """Return the column that holds file names, or else the one that is titled so."""
    titled = table.find(*FILE_TITLES)
    columns = [at for at in (titled, *range(len(table.header))) if at is not None]
    named = (at for at in columns if any(IMAGE_ENDING.search(cells[at]) for _, cells in rows[:SAMPLE_ROWS]))
    found = next(named, titled)
    if found is None and is_id_title(table.header[0]):
        return 0
    return table.require(*FILE_TITLES) if found is None else found


def _label_columns(
    table: Table, rows: list[Row], file: int, titles: Sequence[str]
) -> tuple[Callable[[int, list[str]], str], list[int]]:
    """Return a function that gives a row's label, and the columns that it reads."""
    if titled := [at for title in titles if (at := table.find(title)) not in (None, file)]:
        # A column called `name` often names the image, and then each row has its own.
        unique = len({cells[titled[0]] for _, cells in rows}) == len(rows)
        repeating = [at for at in titled if len({cells[at] for _, cells in rows}) < len(rows)]
        label = repeating[0] if unique and repeating and column_key(table.header[titled[0]]) == "name" else titled[0]
        if (
            unique
            and titles is LABEL_TITLES
            and len(titled) == 1
            and column_key(table.header[label]) == "name"
            and len(table.header) > 2
        ):
            raise InputError(f"{table.name} gives each image a name of its own. Name its labels with --label-column.")
        are_vectors = all(cells[label].startswith("[") for _, cells in rows if cells[label])
        for rival in titled:
            if len({(cells[label], cells[rival]) for _, cells in rows}) > min(
                len({cells[at] for _, cells in rows}) for at in (label, rival)
            ):
                table.as_read.warnings.append(
                    f"Labels were taken from {table.title(label)}, and {table.title(rival)} groups the images "
                    "otherwise. Choose with --label-column."
                )

        def written(row: int, cells: list[str]) -> str:
            if not cells[label].startswith("["):
                return cells[label]
            values = [parse_number(part) for part in re.split(r"[\s,]+", cells[label].strip("[] "))]
            if not are_vectors or values.count(1) != 1 or values.count(0) != len(values) - 1:
                raise table.error(row, f"{cells[label][:60]} is a list of labels, and an image needs just one.")
            return str(values.index(1))

        return written, [label]
    hot = [
        at
        for at, title in enumerate(table.header)
        if at != file
        and not (is_index_title(title) or is_id_title(title))
        and all(
            text.lower() in ("", "0", "1", "0.0", "1.0", "true", "false") for text in {cells[at] for _, cells in rows}
        )
    ]
    ticks = sum(any(cells[at].lower() in TICKED for at in hot) for _, cells in rows)
    if len(hot) < 2 or ticks < 0.9 * len(rows) or titles is not LABEL_TITLES:
        raise InputError(
            f"{table.name} has no column called {titles[0]!r}. Its columns are: {listed(table.header)}."
            + (" If one holds labels, name it with --label-column." if titles is LABEL_TITLES else "")
        )

    def ticked(row: int, cells: list[str]) -> str:
        chosen = [table.header[at] for at in hot if cells[at].lower() in TICKED]
        if len(chosen) > 1:
            raise table.error(row, f"it has several labels, {listed(chosen, 4)}. Name one column with --label-column.")
        return "".join(chosen)

    return ticked, hot


def _without_placeholders(table: Table, rows: list[Row], label_of: Callable[[int, list[str]], str]) -> list[Row]:
    """Drop the rows with no label, or with one that only fills the column for a test set."""
    labels = {row: label for row, cells in rows if (label := label_of(row, cells)).lower() not in MISSING}
    if codes := [code for row, cells in rows if row not in labels and (code := label_of(row, cells))]:
        table.as_read.warnings.append(
            f"{len(codes):,} of its labels, such as {codes[0]!r}, were read as missing. If that is a class, rename it."
        )
    keys = set(map(label_key, labels.values()))
    is_signed = keys <= {"-1.0", "0.0", "1.0"} or "+" in keys or "-2.0" in keys
    dropped = {
        row
        for row, label in labels.items()
        if not is_signed and (label_key(label) == "-1.0" or PLACEHOLDER.fullmatch(label))
    }
    if keys == {"-1.0", "0.0", "1.0"}:
        table.as_read.warnings.append("Its label -1 was read as a class. If it marks a missing label, leave it blank.")
    split = table.find("split", "set", "subset", "usage", "partition")
    tested: dict[str, list[int]] = defaultdict(list)
    for row, cells in rows:
        if row in labels and "test" in map(split_of, [cells[split]] if split is not None else _folders_in(cells)):
            tested[label_key(labels[row])].append(row)
    if len(tested) == 1 < len(keys) and len(test_rows := next(iter(tested.values()))) >= FEWEST_PLACEHOLDERS:
        dropped.update(test_rows)
    if dropped:
        example = labels[min(dropped)]
        table.as_read.warnings.append(
            f"{len(dropped):,} of its labels are placeholders, such as {example!r}, and were not used."
        )
    return [(row, cells) for row, cells in rows if row in labels and row not in dropped]


def _folders_in(cells: list[str]) -> list[str]:
    return [folder for cell in cells if IMAGE_ENDING.search(cell) for folder in re.split(r"[\\/]", cell)[:-1]]
