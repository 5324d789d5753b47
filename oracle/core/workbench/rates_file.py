"""This module reads attacks from any tool, as a table of truth, before and after."""

from dataclasses import dataclass, field

import numpy as np

from oracle.core.errors import InputError, require_choice
from oracle.core.numeric import Codes
from oracle.core.readers.as_read import PREVIEW_ROWS, AsRead
from oracle.core.readers.classes import class_order, label_key
from oracle.core.readers.tables import from_text_cell, read_table
from oracle.core.workbench.rates import Measures, measure

TITLES = {
    "truth": ("truth", "ground_truth", "true_label", "label"),
    "before": ("before", "original", "original_prediction"),
    "after": ("after", "attacked", "attacked_prediction"),
}
POSITIVE_NAMES = {label_key(name) for name in ("p", "pos", "positive", "1", "true", "yes")}
NO_LABEL = ("", "#n/a")


@dataclass(frozen=True)
class Outcomes:
    classes: list[str]
    labels: Codes  # (3, attacks): truth, before and after
    images: Codes
    as_read: AsRead = field(default_factory=AsRead)

    def positive_class(self, asked: str | None) -> str | None:
        """Return the class asked for. Otherwise, of exactly two, take the one with a name like "yes", or the later."""
        known = {label_key(name): name for name in self.classes}
        if asked is not None:
            return known.get(label_key(asked.strip())) or require_choice("class", asked, class_order(self.classes))
        if len(known) > 2:
            return None
        named = [name for key, name in known.items() if key in POSITIVE_NAMES]
        return named[0] if named else class_order(self.classes)[-1] if len(known) == 2 else None

    def doubts(self) -> list[str]:
        first: dict[str, str] = {}
        alike = ((first.setdefault(label_key(name.rstrip(".,;:!?")), name), name) for name in self.classes)
        return [f"{one!r} and {other!r} count as two classes." for one, other in alike if one != other]

    def measures(self, positive: str | None) -> Measures:
        truth, before, after = self.labels
        found = measure(truth, before, after, self.images, None if positive is None else self.classes.index(positive))
        return found | {"positive_class": positive, "classes": list(class_order(self.classes))}


def read_outcomes(name: str, data: bytes, model: str | None = None, encoding: str = "") -> Outcomes:
    """Read a table with one attack in each row. `model` picks the rows of one model, by a `model` column.

    Each row counts as an image of its own, unless there is an `image` column.
    """
    table = read_table(name, data, known=[title for titles in TITLES.values() for title in titles], encoding=encoding)
    columns = [table.require(*titles) for titles in TITLES.values()]
    image_at, model_at = table.find("image"), table.require("model") if model else table.find("model")
    classes: dict[str, tuple[int, str]] = {}
    images: dict[object, int] = {}
    models: dict[str, None] = {}
    rows = []
    for row, cells in table.rows:
        if own := "" if model_at is None else from_text_cell(cells[model_at]):
            models[own] = None
        if model and own != model:
            continue
        labels = []
        for column in columns:
            if cells[column].lower() in NO_LABEL:
                raise table.error(row, f"it has no {table.header[column]} label.")
            labels.append(
                classes.setdefault(label_key(cells[column]), (len(classes), from_text_cell(cells[column])))[0]
            )
        key = cells[image_at] if image_at is not None and cells[image_at] else row
        rows.append([*labels, images.setdefault(key, len(images))])
    if model:
        require_choice("model", model, models)
    elif len(models) > 1:
        raise InputError(f"{name} holds several models. Choose one with --model: {', '.join(list(models)[:10])}.")
    if not rows:
        raise InputError(f"{name} has a header, but no attacks.")
    found = np.array(rows, dtype=np.intp).T
    names = [spelling for _, spelling in classes.values()]
    used = dict(zip((*TITLES, "image", "model"), (*columns, image_at, model_at), strict=True))
    table.as_read.layout = "a row for each attack"
    for role, at in used.items():
        table.use(role, [at])
    table.leave_out_others(used.values())
    table.as_read.show(list(TITLES), [[names[label] for label in row[:3]] for row in rows[:PREVIEW_ROWS]])
    return Outcomes(names, found[:3], found[3], table.as_read)
