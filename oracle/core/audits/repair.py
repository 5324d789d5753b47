"""A repair's report sets the repaired model, and one with plain augmentation, against the model as it was."""

import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from oracle.core.audits import measures
from oracle.core.audits.audit import Audit, PairRow
from oracle.core.audits.comparison import Changes, on_shared_pairs
from oracle.core.audits.comparison_document import MOST_PICTURED
from oracle.core.audits.tables import FORMAT_VERSION, PAIRS, AuditsAbout, AuditsPublication, answer_in, read_audits
from oracle.core.imaging.overlays import PairPictures
from oracle.core.json_form import Hidden, Inline, JsonResult
from oracle.core.numeric import Values
from oracle.core.paired import Change, Clusters, paired_change
from oracle.core.provenance import Provenance
from oracle.core.publishing.exports import Exporter
from oracle.core.publishing.report_data import DataTable
from oracle.core.readers.tables import read_table
from oracle.core.reporting.document import Document

PREDICTIONS = "predictions"
MODELS = BEFORE, AUGMENTED, REPAIRED = "before", "augmented", "repaired"
HELD_OUT, CLEAN = "held_out", "clean"
TRAINED, UNSEEN, SECOND = "trained", "unseen", "second_method"
PREDICTION_COLUMNS = {
    "set": "held_out, or clean for the images that were given apart",
    "source": "The image's name",
    **{model: f"Whether the {model} model gave its true class" for model in MODELS},
}
Prediction = tuple[str, str, bool, bool, bool]


@dataclass(frozen=True)
class Training(JsonResult):
    """This record says what both new models were trained on, and how. `screened` has each tried mutation's failures."""

    mutations: list[str]
    unseen_mutations: list[str]
    screened: dict[str, dict[str, int]]
    images: int
    epochs: int
    learning_rate: float
    layers: list[str]  # at which the evidence was held in place; none means at the pixels
    warnings: list[str]


@dataclass(frozen=True)
class Outcomes(JsonResult):
    """These are one model's changes from another's: on the mutations of training, on others, and with other masks."""

    trained: Changes
    unseen: Changes
    second_method: Changes
    accuracy: dict[str, Change]  # for each set of images that has labels

    @property
    def parts(self) -> dict[str, Changes]:
        return {TRAINED: self.trained, UNSEEN: self.unseen, SECOND: self.second_method}


@dataclass(frozen=True)
class Repair(AuditsPublication):
    """The keys at a repair's top level compare the repaired model with the old one, on the mutations of training."""

    KIND, TABLES = "repair", (PAIRS, PREDICTIONS)

    format_version: int
    name: str
    threshold: float
    held_out_images: int
    cautions: list[str]
    main: Inline[Changes]
    training: Training
    repaired: Outcomes
    augmented: Outcomes
    repaired_against_augmented: Outcomes
    provenance: dict[str, Provenance]
    audits: Hidden[list[Audit]]  # of each of MODELS, and then of each with the second method

    @classmethod
    def compute(cls, about: AuditsAbout, audits: Sequence[Audit], tables: Mapping[str, bytes]) -> Self:
        training, threshold = Training(**about.options["training"]), audits[0].threshold
        first, second = (on_shared_pairs(own, own[0].threshold)[0] for own in (audits[:3], audits[3:]))
        right = _read_predictions(tables[PREDICTIONS])

        def outcomes(old: int, new: int) -> Outcomes:
            def on(mutations: Sequence[str]) -> Changes:
                before, after = (
                    [row for row in first[at].rows if row.outcome.mutation in mutations] for at in (old, new)
                )
                return Changes.of(before, after, threshold)

            other_masks = Changes.of(second[old].rows, second[new].rows, second[0].threshold)
            accuracy = {
                name: paired_change(*(Clusters.of(np.arange(len(own)), own[:, at]) for at in (old, new)), is_share=True)
                for name, own in right.items()
            }
            return Outcomes(on(training.mutations), on(training.unseen_mutations), other_masks, accuracy)

        repaired = outcomes(0, 2)
        return cls(
            FORMAT_VERSION,
            about.name,
            threshold,
            len({row.outcome.source for row in first[0].rows}),
            [*training.warnings, *_cautions(repaired)],
            repaired.trained,
            training,
            repaired,
            outcomes(0, 1),
            outcomes(1, 2),
            {model: audit.description.provenance for model, audit in zip(MODELS, first, strict=True)},
            [*first, *second],
        )

    def lay_out(self) -> Document:
        from oracle.core.audits.repair_document import lay_out

        return lay_out(self)


def repair_exporter(
    name: str, audits: Sequence[Audit], predictions: Sequence[Prediction], training: Training
) -> Exporter[Repair]:
    table = DataTable(PREDICTION_COLUMNS, lambda: predictions)
    return Repair.exporter(name, audits, {PREDICTIONS: table}, training=asdict(training))


def as_stored(exporter: Exporter[Repair]) -> bytes:
    """Return all that a repair's report needs as one JSON file: its tables, and the pictures of its examples."""
    found, data = exporter.publication, exporter.report_data
    shown = [*found.main.failing[:MOST_PICTURED], *found.main.passing[:MOST_PICTURED]]
    pictures = {
        at: {pair[side].number: _encoded(own(pair[side])) for pair in shown}
        for side, at in enumerate((0, 2))
        if (own := found.audits[at].pictures)
    }
    tables = {PAIRS: exporter.tables[PAIRS].decode(), PREDICTIONS: list(data.tables[PREDICTIONS].rows())}
    return json.dumps({"about": asdict(data.about), **tables, "pictures": pictures}).encode()


def from_stored(data: bytes, name: str) -> Exporter[Repair]:
    stored = json.loads(data)
    about = AuditsAbout(**stored["about"])
    audits = [
        replace(audit, pictures=partial(_decoded, stored["pictures"].get(str(at))))
        for at, audit in enumerate(read_audits(about, stored[PAIRS].encode()))
    ]
    return repair_exporter(name, audits, stored[PREDICTIONS], Training(**about.options["training"]))


def _encoded(pictures: PairPictures) -> list[str]:
    files = pictures.original(), pictures.mutated(), pictures.mask, pictures.mutated_mask, pictures.drawn_mask or b""
    return [b64encode(file).decode() for file in files]


def _decoded(stored: dict[str, Any], row: PairRow) -> PairPictures:
    original, mutated, mask, mutated_mask, drawn_mask = map(b64decode, stored[str(row.number)])
    return PairPictures(lambda: original, lambda: mutated, mask, mutated_mask, drawn_mask or None)


def _read_predictions(data: bytes) -> dict[str, Values]:
    """Return for each set whether each image was right, as (images, models)."""
    table, found = read_table(f"{PREDICTIONS}.csv", data, known=PREDICTION_COLUMNS), defaultdict(list)
    name, *models = map(table.require, ("set", *MODELS))
    for _, cells in table.rows:
        found[cells[name]].append([answer_in(cells[at]) for at in models])
    return {name: np.array(rows, float) for name, rows in found.items()}


def _cautions(repaired: Outcomes) -> list[str]:
    ours, other = (each.changes[measures.CONFIRMED.name] for each in (repaired.trained, repaired.second_method))
    found = []
    if ours.direction < 0 and ours.after.ci and other.after.ci and other.after.ci[0] > ours.after.ci[1]:
        found.append(
            f"The second method still confirms {other.after.value:.1%} of the pairs, where the first confirms "
            f"{ours.after.value:.1%}. The model may have learned to satisfy the first method's masks, so go by the "
            "second."
        )
    if CLEAN in repaired.accuracy and repaired.accuracy[CLEAN].direction < 0:
        found.append(
            "Accuracy on the clean images fell, however steady the evidence is. The mutations may remove real "
            "evidence, or the model may have learned to read what they leave of a shortcut."
        )
    if CLEAN not in repaired.accuracy and HELD_OUT in repaired.accuracy and repaired.accuracy[HELD_OUT].direction < 0:
        found.append(
            "Accuracy on the held-out images fell. If they carry a shortcut too, that is expected. Give images without "
            "it, to measure what the repair really costs."
        )
    return found
