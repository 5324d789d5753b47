"""This module trains a new version of a model on the attacks that fooled it, and compares the two."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import torch
from torch import Tensor

from oracle.core.errors import InputError, LimitError, require_choice
from oracle.core.readers.limits import gigabytes
from oracle.core.robustness.results import Result, before_and_after
from oracle.core.robustness.settings import FORMAT_VERSION, AttackSettings
from oracle.engine.devices import describe_device
from oracle.engine.models import training
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.models.tables import TableNetwork, build_core
from oracle.engine.models.training import FINE_TUNING_EPOCHS, MOST_TRAINING_BYTES
from oracle.engine.precision import full_precision
from oracle.engine.provenance import provenance_of
from oracle.engine.robustness.attacking import Batch, attack_inputs, perturb, usable
from oracle.engine.robustness.evaluation import require_gradients
from oracle.engine.robustness.targets import Progress, Target

TRAINING_STEPS = 7
FRESH_STARTS = 2  # a stream of random starts that neither the evaluation nor the added attacks used


@dataclass(frozen=True)
class Hardened:
    result: Result
    trained: training.Trained


def harden(
    target: Target,
    groups: Sequence[str],
    settings: AttackSettings,
    progress: Progress = lambda *_: None,
    *,
    epochs: int | None = None,
    fresh: bool = False,
    **about: str,
) -> Hardened:
    """Train a copy of the model on its data and on successful attacks on `groups`, and attack both versions.

    The old model is left as it is. Held-out inputs, and attacks on them, never enter the training.

    `fresh` goes beyond the paper: each added input is attacked anew, against the model as it stands, at every step.
    """
    training.require_trainable(target.model, "hardened")
    if not target.has_labels:
        raise InputError("Hardening needs true labels, and this data has none.")
    target.compute_in(settings.precision)
    known = {name.casefold(): name for name in target.groups}
    groups = list(
        dict.fromkeys(
            known.get(name.casefold()) or require_choice("group", name, sorted(known.values())[:50]) for name in groups
        )
    )
    settings, (held, rest) = usable(target, settings), target.split(settings.seed)
    chosen = sorted(at for at in rest if target.groups[at] in groups)
    if not chosen or not held:
        raise InputError(f"There are too few inputs to hold some out and still train on {', '.join(groups)}.")
    if (size := (len(rest) + len(chosen) * settings.starts) * target.size) > MOST_TRAINING_BYTES:
        raise LimitError(
            f"Hardening would hold {gigabytes(size)} of inputs; the limit is {gigabytes(MOST_TRAINING_BYTES)}."
        )
    extra: list[Tensor] = []
    sources: list[int] = []

    def keep(batch: Batch) -> None:
        extra.append(target.compact(batch.changed.cpu()[torch.from_numpy(batch.attempts.success)]))
        sources.extend(batch.attempts.input[batch.attempts.success].tolist())

    with full_precision():
        require_gradients(target, chosen[0])
        attack_inputs(
            target, target.model, chosen, settings, partial(progress, "Making attacks to train on"), on_batch=keep
        )
        if not sources:
            raise InputError(
                f"No attack on {', '.join(groups)} succeeded, so there is nothing to train on. Raise the budget."
            )
        if fresh:
            extra, sources = [target.loaded(chosen)], chosen
        values = torch.cat([target.loaded(rest), *extra])
        labels = torch.from_numpy(target.labels[[*rest, *sources]])
        model, recipe = _retrained(
            target, values, labels, settings, epochs, len(rest) if fresh else len(values), progress
        )
        parts = {}
        for part, pool in (("training", rest), ("held_out", held)):
            inputs = target.spread_over_groups(pool, settings.inputs, settings.seed)
            before, after = (
                attack_inputs(
                    target,
                    each,
                    inputs,
                    settings,
                    partial(progress, f"Attacking the {age} model: {part.replace('_', '-')} inputs"),
                    stream=FRESH_STARTS,
                )
                for age, each in (("old", target.model), ("new", model))
            )
            parts[part] = before_and_after(before, after, groups, settings.seed)
        unseen = target.loaded(held)
        trained = training.measured(model, unseen, torch.from_numpy(target.labels[held]), len(values))
    warnings = list(dict.fromkeys(target.warnings))
    if not target.was_trained_on_this:
        warnings.append("The old model's own training data is not known. It may have seen the held-out inputs.")
    result = {
        "format_version": FORMAT_VERSION,
        **about,
        "device": describe_device(target.device),
        "provenance": provenance_of(target.model, target.device, target.digest).as_json(),
        "settings": asdict(settings),
        "hardened_groups": groups,
        "added": len(sources),
        "fresh": fresh,
        **recipe,
        **parts,
        "warnings": warnings,
    }
    return Hardened(result, trained)


def _retrained(
    target: Target,
    values: Tensor,
    labels: Tensor,
    settings: AttackSettings,
    epochs: int | None,
    attacked_from: int,
    progress: Progress,
) -> tuple[Classifier, Result]:
    """Return a retrained copy of the model, and how it was trained.

    Training starts from scratch where the old model's recipe is known, as in the paper. A model that was hardened
    before is fine-tuned, since starting again would lose that hardening. The values from position `attacked_from` on
    are attacked anew at every step.
    """
    model, stored = copy.deepcopy(target.model), target.model.about.get("training") or {}
    from_scratch = target.was_trained_on_this and not stored.get("hardened")
    seed = stored["seed"] if target.was_trained_on_this else settings.seed
    epochs = epochs or (stored["epochs"] if from_scratch else FINE_TUNING_EPOCHS)
    quick = replace(settings, attack="pgd", steps=min(settings.steps, TRAINING_STEPS))

    def attack(batch: Tensor, chosen: Tensor) -> Tensor:
        if (due := chosen >= attacked_from).any():
            noise, truth = 2 * torch.rand_like(batch[due]) - 1, labels[chosen[due]].to(target.device)
            batch[due] = perturb(target, model.eval(), batch[due], truth, quick, noise)
            model.train()
        return batch

    with training.seeded(seed):
        if from_scratch and isinstance(model.network, TableNetwork):
            model.network.core = build_core(model.about["architecture"], len(model.network.order), len(model.classes))
        elif from_scratch:
            model.network = ARCHITECTURES[model.about["architecture"]].build(len(model.classes))
        model.to(target.device).requires_grad_(True)
        training.fit(
            model, values, labels, epochs, partial(progress, "Training"), gently=not from_scratch, alter=attack
        )
    # The old model's own recipe is kept where there is one, since it names the split that both were trained on.
    recipe = stored if target.was_trained_on_this else training.recipe(target.given_labels, epochs, seed)
    model.about["training"] = recipe | {"epochs": epochs, "hardened": True}
    return model.requires_grad_(False), {"from_scratch": from_scratch, "epochs": epochs}
