"""This module writes audits as report data, and computes a report from such data."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from oracle.core.audits.audit import Audit, OnObject, PairRow
from oracle.core.publishing.exports import Exporter
from oracle.core.publishing.publication import BasePublication
from oracle.core.publishing.report_data import DataTable, ReportData
from oracle.core.readers.tables import from_text_cell, read_table
from oracle.core.runs.run_folder import RunDescription
from oracle.core.runs.summary import Outcome

FORMAT_VERSION = 1
PAIRS, OWN = "pairs", "column: "
COLUMNS = {
    "run": "The run's place in archive.json, from 1",
    "pair": "The pair's number in its run",
    "image": "The image's number in its run",
    "source": "The image's name",
    "sha256": "The hash of the image's file",
    "mutation": "The mutation's name",
    "parameters": "Its parameters, as JSON",
    "strength": "Its strength, from 0 to 1",
    "changed_share": "The share of the image's values that it changed",
    "hunted": "Whether the pair was searched for, and so enters no rate",
    "true_label": "The image's label",
    "predicted": "The class that the model gave the original",
    "mutated_predicted": "The class that it gave the mutated image",
    "right": "Whether the original's prediction is its true class",
    "same_label": "Whether both predictions are the same",
    "iou": "The intersection over union of the two decisions",
    "confirmed": "Whether the model's reliance was shown to move; blank where it was not asked",
    "mask": "Where the original's decision is to be found",
    "mutated_mask": "Where the mutated image's decision is to be found",
    "on_object": "The share of the original's decision that lies on the object",
    "mutated_on_object": "The same for the mutated image's decision",
    "object_area": "The object's share of the image",
    "moved_from": "The place that a confirmed defect's reliance moved from",
    "moved_to": "The place that it moved to",
}


@dataclass(frozen=True)
class AuditsAbout:
    name: str
    runs: list[dict[str, Any]]  # each one's name, id, and description as in run.json
    options: dict[str, Any]
    simulated: bool = False


class AuditsPublication(BasePublication):
    """This is the base of the reports that are computed from runs."""

    TABLES: ClassVar[tuple[str, ...]] = (PAIRS,)

    @classmethod
    @abstractmethod
    def compute(cls, about: AuditsAbout, audits: Sequence[Audit], tables: Mapping[str, bytes]) -> Self: ...

    @classmethod
    def from_archive(cls, about: dict[str, Any], tables: Mapping[str, bytes]) -> Self:
        return cls.compute(known := AuditsAbout(**about), read_audits(known, tables[PAIRS]), tables)

    @classmethod
    def exporter(
        cls, name: str, audits: Sequence[Audit], more: Mapping[str, DataTable] | None = None, **options: Any
    ) -> Exporter[Self]:
        runs = [{"name": each.name, "id": each.id, "description": each.description.as_json()} for each in audits]
        about = AuditsAbout(name, runs, options)

        def publish(tables: Mapping[str, bytes]) -> Any:
            both = zip(read_audits(about, tables[PAIRS]), audits, strict=True)
            pictured = [replace(read, pictures=own.pictures, objects=own.objects) for read, own in both]
            return cls.compute(about, pictured, tables)

        return Exporter(ReportData(about, {PAIRS: pairs_table(audits), **(more or {})}), cls, publish)


def pairs_table(audits: Sequence[Audit]) -> DataTable:
    titles = list(dict.fromkeys(title for audit in audits for row in audit.rows for title in row.columns))

    def rows() -> Iterator[Sequence[object]]:
        for run, audit in enumerate(audits, 1):
            for row in audit.rows:
                own, parameters = row.outcome, json.dumps(row.parameters, ensure_ascii=False)
                yield (
                    *(run, row.number, own.source, row.source, row.sha256),
                    *(own.mutation, parameters, own.strength, own.changed_share, own.hunted),
                    *(row.true_label, own.class_name, row.mutated_class, row.right, own.same_label, own.iou),
                    *(own.confirmed, *row.masks, *(row.on_object or [None] * 3), *(row.moved or [None] * 2)),
                    *map(row.columns.get, titles),
                )

    return DataTable(COLUMNS | {OWN + title: "As in the table of images" for title in titles}, rows)


def read_audits(about: AuditsAbout, data: bytes) -> list[Audit]:
    table = read_table(f"{PAIRS}.csv", data, known=COLUMNS)
    columns = {name: table.require(name) for name in COLUMNS}
    own = {title.removeprefix(OWN): at for at, title in enumerate(table.header) if title.startswith(OWN)}
    rows: dict[int, list[PairRow]] = defaultdict(list)
    for _, cells in table.rows:
        text = {name: from_text_cell(cells[at]) for name, at in columns.items()}
        rows[int(text["run"])].append(
            _row(text, {title: from_text_cell(cells[at]) for title, at in own.items() if cells[at]})
        )
    return [
        Audit(run["name"], RunDescription.from_json(json.dumps(run["description"]).encode()), rows[at], id=run["id"])
        for at, run in enumerate(about.runs, 1)
    ]


def answer_in(text: str) -> bool | None:
    return {"yes": True, "no": False, "": None}[text.lower()]


def _row(text: Mapping[str, str], columns: dict[str, str]) -> PairRow:
    outcome = Outcome(
        source=int(text["image"]),
        mutation=text["mutation"],
        class_name=text["predicted"],
        same_label=bool(answer_in(text["same_label"])),
        iou=float(text["iou"]) if text["iou"] else None,
        hunted=bool(answer_in(text["hunted"])),
        confirmed=answer_in(text["confirmed"]),
        strength=float(text["strength"]),
        changed_share=float(text["changed_share"]),
    )
    shares = (float(text[name]) for name in ("on_object", "mutated_on_object", "object_area"))
    return PairRow(
        number=int(text["pair"]),
        source=text["source"],
        parameters=json.loads(text["parameters"]),
        outcome=outcome,
        mutated_class=text["mutated_predicted"],
        sha256=text["sha256"],
        true_label=text["true_label"],
        right=answer_in(text["right"]),
        columns=columns,
        masks=(text["mask"], text["mutated_mask"]),
        on_object=OnObject(*shares) if text["on_object"] else None,
        moved=(text["moved_from"], text["moved_to"]) if text["moved_from"] else None,
    )
