"""A run folder holds `pairs.csv`, `run.json` and PNGs. The command line writes it, and the site imports it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from oracle.core.errors import InputError, require_choice
from oracle.core.mutations import MUTATIONS, OWN_FAMILY, described, require_own_name
from oracle.core.provenance import Provenance
from oracle.core.readers.tables import Table, csv_lines, from_text_cell, read_table
from oracle.core.readers.text import parse_json
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.details import ImageDetails
from oracle.core.runs.progress import Unfinished
from oracle.core.runs.records import (
    ControlRecord,
    OriginalRecord,
    PairRecord,
    Prediction,
    RunFacts,
    Verdict,
    verdict_for,
)
from oracle.core.runs.reliance import Cutoff, Reliance
from oracle.core.runs.run_report import RunReport, report_on
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Outcome, faithfulness
from oracle.core.sars import SarsComponents

Stored = TypeVar("Stored")
FORMAT_VERSION = 2
SINCE_VERSION_2, DETAILS = ("confirmed", "shift", "reliance"), "details"
MEASURES = (
    *("pair", "source", "model", "family", "mutation", "parameters", "label", "mutated_label", "iou", "verdict"),
    *("label_name", "mutated_label_name", "true_label", "confidence", "mutated_confidence", "strength", "hunted"),
    *("missing_concepts", "new_concepts", "l0", "l1", "l2", "dp", "sars_term"),
    *SINCE_VERSION_2[:2],
    DETAILS,
)
EARLIER_FILES = ("report.html", "images/original-*.png", "images/pair-*.png", "masks/pair-*.png")
FILES = ("image", "mutated_image", "mask", "mutated_mask", "drawn_mask")
ANSWERS = {True: "yes", False: "no", None: ""}
# The fixed columns come first, in their published order.
COLUMNS = (*MEASURES[:10], *FILES[:4], *MEASURES[10:-3], *FILES[4:], *SINCE_VERSION_2, DETAILS)


@dataclass(frozen=True)
class RunDescription:
    model: str
    settings: RunSettings
    facts: RunFacts
    controls: Sequence[ControlRecord] = ()
    cutoff: Cutoff | None = None
    label_check: LabelCheck | None = None
    unfinished: Unfinished | None = None
    digests: dict[str, str] = field(default_factory=dict)  # of its inputs, which must be the same when it is resumed
    pairs: int | None = None  # how many it had when it finished
    provenance: Provenance = field(default_factory=Provenance)

    def lacking(self, rows: int) -> Unfinished | None:
        """Return what is unfinished, given the rows in pairs.csv. A finished run may have lost some since."""
        return self.unfinished or (Unfinished(self.pairs) if self.pairs and rows < self.pairs else None)

    def report(self, outcomes: Sequence[Outcome]) -> RunReport:
        checks = self.controls, self.cutoff, self.label_check, self.lacking(len(outcomes))
        found = report_on(self.model, self.settings, asdict(self.facts), outcomes, *checks)
        return replace(found, provenance=self.provenance)

    def as_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        try:
            stored = parse_json("run.json", data)
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError("run.json was written by a newer Sightjury. Upgrade to open it.")
            controls = [ControlRecord(**record) for record in stored["controls"]]
            faithfulness(controls)  # fails here, and not on a page, if they are not numbers
            settings, cutoff = _settings_in(stored["settings"]), Cutoff.from_json(stored.get("cutoff"))
            facts, check = RunFacts(**stored["facts"]), LabelCheck.from_json(stored.get("label_check"))
            if not all(isinstance(text, str) for text in (stored["model"], *asdict(facts).values())):
                raise TypeError("the model and the facts must be text")
            digests, pairs = (
                dict(stored.get("digests", {})),
                stored.get("pairs") or stored.get("findings", {}).get("pairs"),
            )
            progress = (
                _unfinished(stored),
                digests,
                pairs and int(pairs),
                Provenance.from_json(stored.get("provenance")),
            )
            return cls(stored["model"], settings, facts, controls, cutoff, check, *progress)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(f"run.json is not as `sightjury oracle` writes it ({error!r}).") from error


def _unfinished(stored: dict[str, Any]) -> Unfinished | None:
    if "unfinished" not in stored:  # version 1 added its findings at the very end
        return None if "findings" in stored else Unfinished(stored["settings"].get("pairs"))
    planned = stored["unfinished"] and stored["unfinished"]["planned_pairs"]
    return Unfinished(planned and int(planned)) if stored["unfinished"] else None


def _settings_in(stored: dict[str, Any]) -> RunSettings:
    """Read run.json's settings, where a calibration has its threshold at the top level, unlike in its own file."""
    if (calibration := stored.get("calibration")) and "thresholds" not in calibration:
        as_a_file = {"format_version": 1, "metric": "iou", "thresholds": {"different": calibration}}
        stored = stored | {"calibration": calibration | as_a_file}
    return RunSettings.from_json(stored)


@dataclass(frozen=True)
class StoredPair:
    """A stored pair adds the original's file name, true label and details, which come from the image set."""

    pair: PairRecord
    source: str
    true_label: str
    details: ImageDetails = field(default_factory=ImageDetails)


def measures_of(stored: StoredPair, model: str) -> dict[str, object]:
    pair, sars = stored.pair, stored.pair.sars
    return {
        "pair": pair.number,
        "source": stored.source,
        "model": model,
        "family": described(pair.mutation).family,
        "mutation": pair.mutation,
        "parameters": json.dumps(pair.parameters, ensure_ascii=False),
        "label": pair.original.prediction.label,
        "mutated_label": pair.prediction.label,
        "iou": pair.iou,
        "verdict": pair.verdict.value,
        "label_name": pair.original.prediction.name,
        "mutated_label_name": pair.prediction.name,
        "true_label": stored.true_label,
        "confidence": pair.original.prediction.confidence,
        "mutated_confidence": pair.prediction.confidence,
        "strength": pair.strength,
        "hunted": "yes" if pair.hunted else "no",
        "missing_concepts": pair.missing_concepts,
        "new_concepts": pair.new_concepts,
        **asdict(sars),
        "sars_term": sars.term(success=not pair.same_label),
        "confirmed": ANSWERS[pair.confirmed if pair.verdict == Verdict.HIDDEN_DEFECT else None],
        "shift": pair.reliance and pair.reliance.shift,
        "reliance": pair.reliance and json.dumps(pair.reliance.as_json(), ensure_ascii=False),
        DETAILS: json.dumps(stored.details.as_json(), ensure_ascii=False),
    }


class RunWriter:
    """A writer fills a run folder, and replaces any earlier run in it unless it `continues` that one.

    Each pair is written as it comes, and its row after its files, so a stopped run leaves whole pairs.
    """

    def __init__(self, folder: Path, model: str, *, continues: bool = False) -> None:
        self.folder, self._model = folder, model
        self._written_originals: set[int] = set()
        for part in ("images", "masks"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        if continues:
            return
        replace_file(folder / "pairs.csv", "".join(csv_lines([COLUMNS])).encode())
        for earlier in EARLIER_FILES:
            for path in folder.glob(earlier):
                path.unlink()

    def describe(self, description: RunDescription, **more: object) -> None:
        text = json.dumps(description.as_json() | more, indent=1, ensure_ascii=False)
        replace_file(self.folder / "run.json", text.encode())

    def add(self, stored: StoredPair) -> None:
        pair = stored.pair
        paths = self.paths_of(pair.original.source, pair.number)
        contents = {"mutated_image": pair.image, "mask": pair.mask, "mutated_mask": pair.mutated_mask}
        if pair.original.source not in self._written_originals:
            self._written_originals.add(pair.original.source)
            contents["image"] = pair.original.image
        if pair.drawn_mask:
            contents["drawn_mask"] = pair.drawn_mask
        else:
            paths["drawn_mask"] = paths["mutated_mask"]
        for column, data in contents.items():
            if column == "image":  # the pairs from before a stop may already rely on it
                replace_file(self.folder / paths[column], data)
            else:
                (self.folder / paths[column]).write_bytes(data)
        row = {**measures_of(stored, self._model), **paths}
        with (self.folder / "pairs.csv").open("a", encoding="utf-8", newline="") as table:
            table.writelines(csv_lines([[row[column] for column in COLUMNS]]))

    @staticmethod
    def paths_of(source: int, number: int) -> dict[str, str]:
        return {
            "image": f"images/original-{source + 1:06}.png",
            "mutated_image": f"images/pair-{number:06}.png",
            "mask": f"masks/pair-{number:06}-original.png",
            "mutated_mask": f"masks/pair-{number:06}-mutated.png",
            "drawn_mask": f"masks/pair-{number:06}-drawn.png",
        }


def replace_file(path: Path, data: bytes) -> None:
    """Write a file so that a crash leaves the old one or the new one, and never half of either."""
    (partial := path.with_name(f".{path.name}.partial")).write_bytes(data)
    partial.replace(path)


def whole_rows(table: bytes, description: RunDescription) -> bytes:
    """Return pairs.csv without the part of a row that a crash may have left at its end."""
    if not description.unfinished:
        return table
    lines, end, at, quotes = table.split(b"\n")[:-1], 0, 0, 0
    for line in lines:
        at, quotes = at + len(line) + 1, quotes + line.count(b'"')
        end = end if quotes % 2 else at  # a quoted name may hold a line break
    return table[:end]


def read_pairs(data: bytes, read: Callable[[str], bytes], threshold: float) -> Iterator[StoredPair]:
    """Yield the pairs in pairs.csv. `read` loads the files that it names. Sources are numbered as they first appear."""
    table = read_table("pairs.csv", data, known=COLUMNS)
    is_version_1 = all(table.find(name) is None for name in SINCE_VERSION_2)
    absent = [*(SINCE_VERSION_2 if is_version_1 else ()), *([DETAILS] if table.find(DETAILS) is None else ())]
    columns = {name: table.require(name) for name in COLUMNS if name not in absent}
    sources: dict[str, int] = {}
    numbers: set[int] = set()
    for row, cells in table.rows:
        values = {name: from_text_cell(cells[at]) for name, at in columns.items()}
        try:
            source = sources.setdefault(values["image"], len(sources))
            pair = _pair(_Row(table, row, columns, values), source, read, threshold)
            if pair.number in numbers:
                raise InputError(f"pair {pair.number} is listed twice.")
            numbers.add(pair.number)
            details = _stored(DETAILS, values.get(DETAILS, ""), ImageDetails.from_json) or ImageDetails()
        except InputError as error:
            raise error if str(error).startswith(table.name) else table.error(row, str(error)) from None
        yield StoredPair(pair, values["source"], values["true_label"], details)


@dataclass(frozen=True)
class _Row:
    table: Table
    row: int
    columns: dict[str, int]
    text: dict[str, str]

    def optional(self, name: str, low: float = 0, high: float = 2**31 - 1) -> float | None:
        value = self.table.number(self.row, self.columns[name], self.text[name])
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} is {value:g}, outside {low:g} to {high:g}.")
        return value

    def number(self, name: str, low: float = 0, high: float = 2**31 - 1) -> float:
        value = self.optional(name, low, high)
        if value is None:
            raise InputError(f"{name} is blank.")
        return value

    def prediction(self, prefix: str) -> Prediction:
        label, confidence = self.number(f"{prefix}label"), self.number(f"{prefix}confidence", high=1)
        return Prediction(int(label), self.text[f"{prefix}label_name"], confidence)


def _pair(row: _Row, source: int, read: Callable[[str], bytes], threshold: float) -> PairRecord:
    text = row.text
    try:
        parameters = dict(json.loads(text["parameters"]))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("parameters is not a JSON object.") from error
    before, after, iou = row.prediction(""), row.prediction("mutated_"), row.optional("iou", high=1)
    return PairRecord(
        number=int(row.number("pair")),
        original=OriginalRecord(source, before, read(text["image"])),
        mutation=_mutation(text["mutation"], text["family"]),
        strength=row.number("strength", high=1),
        parameters=parameters,
        hunted=require_choice("value of hunted", text["hunted"].lower(), ("yes", "no")) == "yes",
        prediction=after,
        image=read(text["mutated_image"]),
        mask=read(text["mask"]),
        mutated_mask=read(text["mutated_mask"]),
        drawn_mask=None if text["drawn_mask"] == text["mutated_mask"] else read(text["drawn_mask"]),
        iou=iou,
        verdict=verdict_for(same_label=before.label == after.label, iou=iou, threshold=threshold),
        sars=SarsComponents(row.number("l0"), row.number("l1"), row.number("l2"), row.number("dp", low=-1)),
        missing_concepts=int(row.number("missing_concepts")),
        new_concepts=int(row.number("new_concepts")),
        confirmed=_confirmed(text.get("confirmed", "").lower()),
        reliance=_stored("reliance", text.get("reliance", ""), Reliance.from_json),
    )


def _mutation(name: str, family: str) -> str:
    is_own = family.lower() == OWN_FAMILY
    return require_own_name(name) if is_own else require_choice("mutation", name.lower(), MUTATIONS)


def _confirmed(text: str) -> bool | None:
    return require_choice("value of confirmed", text, ("yes", "no")) == "yes" if text else None


def _stored(column: str, text: str, read: Callable[[Any], Stored]) -> Stored | None:
    try:
        return read(json.loads(text)) if text else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{column} is not as `sightjury oracle` writes it.") from error
