"""This module checks that a stopped run can go on with the same results, and finds the pairs that it has."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from oracle.core.errors import InputError
from oracle.core.imaging.images import decode_mask, decode_pixels
from oracle.core.iou import iou
from oracle.core.mutations import described
from oracle.core.precision import FULL
from oracle.core.provenance import digest_of
from oracle.core.readers.image_set import ImageSet
from oracle.core.readers.tables import csv_lines
from oracle.core.runs.plan import ImageTask, plan_rounds
from oracle.core.runs.records import PairRecord
from oracle.core.runs.run_folder import COLUMNS, RunDescription, replace_file
from oracle.core.runs.settings import RunSettings
from oracle.engine.provenance import weights_digest
from oracle.engine.runs.runner import Runner
from sightjury.runs import Run
from sightjury.subjects import Subject

PNG_END = b"IEND\xaeB`\x82"
AGAIN = "Give what it was started with, or leave out --resume to start again."
# Another processor rounds differently, and these allow for that.
MOST_LEVELS, MOST_PROBABILITY, LEAST_IOU = 0.1, 1e-3, 0.8
MOST_COARSE_PROBABILITY = 0.05  # in 16 bits


def digests_of(subject: Subject, mutated: ImageSet | None, styles: Mapping[str, bytes] | None) -> dict[str, str]:
    model = subject.classifier
    return {
        "images": subject.images.digest,
        "mutated images": mutated.digest if mutated else digest_of([]),
        "styles": digest_of(part for name, data in (styles or {}).items() for part in (repr(name).encode(), data)),
        "weights": weights_digest(model),
        "preprocessing and classes": digest_of([repr((model.preprocessing, model.scores, model.classes)).encode()]),
    }


def require_same_inputs(earlier: RunDescription, settings: RunSettings, digests: dict[str, str], out: Path) -> None:
    if not earlier.digests:
        raise InputError(f"The run in {out} does not record its inputs, so it cannot be resumed. Start it again.")
    for name in (each.name for each in fields(RunSettings)):
        if (was := getattr(earlier.settings, name)) != getattr(settings, name):
            raise InputError(f"The run in {out} has {name} {was}, and not {getattr(settings, name)}. {AGAIN}")
    for name, digest in digests.items():
        if earlier.digests.get(name) != digest:
            raise InputError(f"The run in {out} was started with other {name}. {AGAIN}")


def kept_pairs(run: Run, subject: Subject, runner: Runner) -> list[PairRecord]:
    """Return the pairs up to the first whose files a crash damaged, and cut the folder's table to those."""
    kept = []
    for stored in run.records:
        if not all(_is_whole(run.folder / path) for path in run.files_of(stored.pair)):
            break
        kept.append(stored.pair)
    require_same_code(run, kept, subject, runner)
    table = csv_lines([COLUMNS, *([row[name] for name in COLUMNS] for row in run.rows()[: len(kept)])])
    replace_file(run.folder / "pairs.csv", "".join(table).encode())
    return kept


def require_same_code(run: Run, kept: Sequence[PairRecord], subject: Subject, runner: Runner) -> None:
    """Make a few of the stored pairs again. No digest covers the code of a model, a mutation or an attribution."""
    settings = run.description.settings
    steady = (pair for pair in kept if not (described(pair.mutation).slow or described(pair.mutation).needs_gradients))
    latest = {pair.mutation if pair.mutation in settings.own_mutations else "": pair for pair in steady}
    stored = {pair.number: pair for pair in latest.values()}
    tasks = [
        ImageTask(task.source, (planned,))
        for tasks in plan_rounds(len(subject.images.entries), settings)
        for task in tasks
        for planned in task.pairs
        if planned.number in stored
    ]
    for new in runner.pairs(tasks, subject.read):
        if changed := _what_changed(stored[new.number], new, run):
            raise InputError(
                f"Pair {new.number} of the run in {run.folder} comes out differently, so {changed}. {AGAIN}"
            )


def _what_changed(old: PairRecord, new: PairRecord, run: Run) -> str:
    def masks_differ(path: bytes, mask: bytes) -> bool:
        overlap = iou(decode_mask(run.read(path)), decode_mask(mask))
        return overlap is not None and overlap < LEAST_IOU

    allowed = MOST_PROBABILITY if run.description.settings.precision == FULL else MOST_COARSE_PROBABILITY
    if abs(old.original.prediction.confidence - new.original.prediction.confidence) > allowed:
        return "the model has changed"
    if np.abs(decode_pixels(run.read(old.image)).astype(int) - decode_pixels(new.image)).mean() > MOST_LEVELS:
        return f"the mutation {new.mutation} has changed, or keeps a state of its own"
    is_other = masks_differ(old.mask, new.mask) or masks_differ(old.mutated_mask, new.mutated_mask)
    return "the way of making its masks has changed" if is_other else ""


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-len(PNG_END), 2)
            return file.read() == PNG_END
    except OSError:
        return False
