"""This module repairs a model: it finds the failing mutations, fine-tunes two copies, and audits all three."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from oracle.core.audits.audit import Audit
from oracle.core.audits.repair import (
    AUGMENTED,
    BEFORE,
    CLEAN,
    HELD_OUT,
    REPAIRED,
    Prediction,
    Repair,
    Training,
    repair_exporter,
)
from oracle.core.audits.repair_settings import FEWEST_IMAGES, RepairSettings
from oracle.core.errors import InputError
from oracle.core.explanation import DEFAULT_EXPLANATION, Explanation
from oracle.core.publishing.exports import Exporter
from oracle.core.readers.classes import split_by_class
from oracle.core.readers.image_set import ImageSet
from oracle.core.runs.settings import RunSettings
from oracle.engine.models import training
from oracle.engine.models.classifier import Classifier
from oracle.engine.precision import full_precision
from oracle.engine.repair.auditing import Auditor
from oracle.engine.repair.fine_tuning import FineTuner
from oracle.engine.robustness.evaluation import require_gradients
from oracle.engine.robustness.targets import Target, image_target
from oracle.engine.runs.runner import unfit_mutations

HELD_OUT_SHARE, MOST_PREDICTED, MOST_TRAINED_ON = 0.25, 2_000, 20_000
SCREENED_IMAGES, SECOND_PAIRS = 60, 100
LEAST_OF_WORST = 0.1  # a mutation fails if it has this share of the worst one's failures
OCCLUSION = Explanation("occlusion", "regions")
SUBJECTS = {BEFORE: "the old model", AUGMENTED: "the baseline", REPAIRED: "the repaired model"}


@dataclass(frozen=True)
class Repaired:
    model: Classifier
    baseline: Classifier
    exporter: Exporter[Repair]


def repair(model: Classifier, auditor: Auditor, settings: RepairSettings, clean: ImageSet | None = None) -> Repaired:
    """Repair a copy of the model on the auditor's images. `clean` images, without the shortcut, only measure accuracy.

    Held-out images, and files that are identical to one, never enter the training.
    """
    training.require_trainable(model, "repaired")
    images, run, progress = auditor.images, settings.run, auditor.progress
    for cause, unfit in unfit_mutations(model, settings.unseen).items():
        raise InputError(f"{cause}, so these mutations do not apply: {', '.join(unfit)}.")
    target = _target(model, auditor, images)
    target.compute_in(run.precision)
    with full_precision():
        require_gradients(target, 0)
        held, rest = _split(target, images, run.seed)
        tested = {HELD_OUT: (target, held)} if target.has_labels else {}
        tested |= (
            {CLEAN: _clean(_target(model, auditor, clean), clean, {images.entries[at].digest for at in rest})}
            if clean
            else {}
        )

    screened = _counts(auditor.audit(BEFORE, model, rest[:SCREENED_IMAGES], run, "Finding the failing mutations"))
    trained = _failing(screened, target.warnings)
    unseen = settings.unseen_beside(trained)
    tuner = FineTuner(model, target.loaded(rest), torch.from_numpy(target.labels[rest]), trained, auditor.own, settings)
    models = {BEFORE: model} | {
        name: tuner.trained(partial(progress, f"Training {SUBJECTS[name]}"), holds_evidence=name == REPAIRED)
        for name in (AUGMENTED, REPAIRED)
    }

    audited, both = sorted(held[: settings.audited]), _with_mutations(run, (*trained, *unseen))
    audits = [
        auditor.audit(name, each, audited, both, f"Auditing {SUBJECTS[name]}", pictured=name != AUGMENTED)
        for name, each in models.items()
    ]
    other = DEFAULT_EXPLANATION if audits[0].explanation.method == OCCLUSION.method else OCCLUSION
    second = replace(
        _with_mutations(run, trained), explanation=other, pairs=min(SECOND_PAIRS, len(audited) * len(trained))
    ).judged_by(None)
    audits += [
        auditor.audit(name, each, audited, second, f"Auditing {SUBJECTS[name]} by the second method")
        for name, each in models.items()
    ]
    with full_precision():
        predictions = [row for name, own in tested.items() for row in _predictions(name, *own, list(models.values()))]

    warnings = [
        *target.warnings,
        *(each for own, _ in tested.values() for each in own.warnings),
        audits[0].description.facts.note,
        tuner.caution,
    ]
    facts = len(rest), tuner.epochs, tuner.learning_rate, [layer.name for layer in tuner.layers]
    record = Training(list(trained), list(unseen), screened, *facts, list(dict.fromkeys(filter(None, warnings))))
    exporter = repair_exporter(f"Repair of {auditor.title}", audits, predictions, record)
    return Repaired(models[REPAIRED], models[AUGMENTED], exporter)


def _target(model: Classifier, auditor: Auditor, images: ImageSet) -> Target:
    names, labels = [each.name for each in images.entries], [each.label for each in images.entries]
    return image_target(model, auditor.device, names, labels, images.read_at)


def _split(target: Target, images: ImageSet, seed: int) -> tuple[list[int], list[int]]:
    """Return the held-out and the training images, in random order. A model keeps the split of its own training."""
    usable = [str(label) if label >= 0 else "" for label in target.labels.tolist()]
    if (count := sum(map(bool, usable))) < FEWEST_IMAGES:
        raise InputError(
            f"A repair needs at least {FEWEST_IMAGES} images of the model's classes, and there are {count}."
        )
    if target.was_trained_on_this:
        held, rest = target.split(seed)
    else:
        held, rest = split_by_class(usable, seed, min(HELD_OUT_SHARE, MOST_PREDICTED / count))
        target.warnings.append("The old model's own training data is not known. It may have seen the held-out images.")
    files = {images.entries[at].digest for at in held}
    if len(others := [at for at in rest if images.entries[at].digest not in files]) < 2:
        raise InputError("Nearly all the images are copies of each other, so none is left to train on.")
    return held[:MOST_PREDICTED], others[: min(MOST_TRAINED_ON, training.MOST_TRAINING_BYTES // target.size)]


def _clean(target: Target, images: ImageSet, trained_on: set[str]) -> tuple[Target, list[int]]:
    if not target.has_labels:
        raise InputError("The clean images have no labels, so they cannot measure accuracy.")
    known = np.random.default_rng(0).permutation(np.flatnonzero(target.labels >= 0)).tolist()
    if not (fresh := [at for at in known if images.entries[at].digest not in trained_on]):
        raise InputError("The clean images are all among those to train on. Give others.")
    if len(fresh) < len(known):
        target.warnings.append(
            f"{len(known) - len(fresh):,} of the clean images were trained on, and so were not used."
        )
    return target, fresh[:MOST_PREDICTED]


def _counts(audit: Audit) -> dict[str, dict[str, int]]:
    return {
        group.key: {
            "pairs": group.pairs,
            "confirmed_defects": group.confirmed_defects,
            "label_changes": group.verdicts["label_changed"],
        }
        for group in audit.description.report([row.outcome for row in audit.rows]).summary.mutations
    }


def _failing(screened: Mapping[str, Mapping[str, int]], warnings: list[str]) -> tuple[str, ...]:
    """Return the mutations that gave confirmed defects or, if none did, those that changed labels."""
    for kind in ("confirmed_defects", "label_changes"):
        if worst := max(counts[kind] for counts in screened.values()):
            if kind == "label_changes":
                warnings.append(
                    "No defect was confirmed in the sample, so the mutations that changed labels were trained on."
                )
            return tuple(name for name, counts in screened.items() if counts[kind] >= LEAST_OF_WORST * worst)
    pairs = sum(counts["pairs"] for counts in screened.values())
    raise InputError(
        f"In {pairs:,} pairs no label changed and no defect was confirmed, so there is nothing to repair. Try other "
        "mutations."
    )


def _with_mutations(run: RunSettings, names: tuple[str, ...]) -> RunSettings:
    return replace(run, mutations=names, own_mutations=tuple(name for name in run.own_mutations if name in names))


def _predictions(name: str, target: Target, inputs: Sequence[int], models: Sequence[Classifier]) -> list[Prediction]:
    right = [(target.predict(model, inputs) == target.labels[inputs]).tolist() for model in models]
    return [(name, target.names[at], old, baseline, new) for at, old, baseline, new in zip(inputs, *right, strict=True)]
