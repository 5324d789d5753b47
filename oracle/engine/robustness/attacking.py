"""This module runs an attack on a target's inputs, and checks each result again without trusting the attack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oracle.core.errors import InputError
from oracle.core.robustness.attempts import AttackResults, Attempts, within_limits
from oracle.core.robustness.settings import AttackSettings
from oracle.engine.attacks import Model, carlini_wagner_search, signed_gradient_attack
from oracle.engine.definitions import function_of
from oracle.engine.models.classifier import Classifier
from oracle.engine.robustness.targets import Target
from oracle.engine.tensors import drawn, rounded

CW_SEARCH: dict[str, Any] = {"rounds": 6, "first_constant": 0.01, "learning_rate": 0.05}


@dataclass(frozen=True)
class Batch:
    attempts: Attempts  # its `input` is a position in the target
    originals: Tensor
    changed: Tensor
    broke_limits: int  # how many results broke their bounds or their budget


def usable(target: Target, settings: AttackSettings) -> AttackSettings:
    """Return the settings with an image's budget rounded down to whole grey levels, in which images are saved."""
    if target.table or settings.definition.minimises:
        return settings
    if (levels := int(settings.epsilon * 255 + 0.05)) < 1:
        raise InputError("A budget under one grey level, 1/255, cannot change an image.")
    return replace(settings, epsilon=levels / 255)


def perturb(
    target: Target, model: Classifier, values: Tensor, labels: Tensor, settings: AttackSettings, noise: Tensor
) -> Tensor:
    """Attack (N, C, H, W) values and return the changed ones. `noise`, from -1 to 1, is the random start."""
    movable = torch.from_numpy(target.movable).to(values.device).view(values.shape[1:])
    attack = settings.definition

    def attacked(part: Tensor, truth: Tensor, start: Tensor) -> Tensor:
        changed: Tensor = function_of(attack, "robustness")(
            model,
            part,
            truth,
            epsilon=movable * settings.epsilon,
            steps=settings.steps if attack.iterative else 1,
            start=start if attack.random_start else None,
            settle=lambda tried: torch.where(movable, tried, part) if target.table else rounded(tried),
        )
        return changed

    return target.batcher.joined(attacked, values, labels, noise)


def signed_gradient(model: Model, values: Tensor, labels: Tensor, *, settle: Model, **options: Any) -> Tensor:
    """Run FGSM, BIM or PGD, which differ only in their `steps` and `start`."""
    return settle(signed_gradient_attack(model, values, labels, **options))


def carlini_wagner_l2(model: Model, values: Tensor, labels: Tensor, *, steps: int, settle: Model, **_: Any) -> Tensor:
    """Search for the smallest change that succeeds. The search takes neither a budget nor a start."""
    return carlini_wagner_search(model, values, labels, steps=steps, settle=settle, **CW_SEARCH)


def start_noise(inputs: Sequence[int], like: Tensor, *stream: int) -> Tensor:
    """Return noise from -1 to 1, drawn from each input's own seed so that neither batch nor device affects it."""
    return (
        2 * drawn(lambda at: np.random.default_rng([*stream, at]).random(like.shape[1:], np.float32), inputs, like) - 1
    )


def checked(
    target: Target, model: Classifier, inputs: Sequence[int], values: Tensor, changed: Tensor, settings: AttackSettings
) -> Batch:
    """Measure a batch of attack results. One that breaks a limit is no success, whatever the model predicts."""
    labels = torch.from_numpy(target.labels[list(inputs)])
    with torch.no_grad():
        before, after = (target.batcher.joined(model, each).cpu().double().softmax(1) for each in (values, changed))
    fooled = ((after.argmax(1) != labels) & after.isfinite().all(1)).numpy()
    dp = (before - after).gather(1, labels[:, None])[:, 0].nan_to_num().numpy()
    old, new = (each.flatten(1).cpu().double().numpy() for each in (values, changed))
    minimises = settings.definition.minimises
    is_valid = within_limits(old, new, target.movable, settings.epsilon, by_rms=minimises)
    attempts = Attempts.measure(
        np.array(inputs, dtype=np.intp), np.nan_to_num(new - old), target.ranges, dp, fooled & is_valid
    )
    # An attack that seeks the smallest change ignores the budget, so going past it is an ordinary failure.
    return Batch(attempts, values, changed, 0 if minimises else int((~is_valid).sum()))


def attack_inputs(
    target: Target,
    model: Classifier,
    inputs: Sequence[int],
    settings: AttackSettings,
    on_progress: Callable[[int, int], None],
    *,
    stream: int = 0,
    on_batch: Callable[[Batch], None] = lambda batch: None,
) -> AttackResults:
    """Attack those of the `inputs` that the model gets right.

    `inputs` must be in ascending order. Another `stream` gives other random starts.
    """
    right = target.predict(model, inputs) == target.labels[list(inputs)]
    attacked, parts, broken = [at for at, is_right in zip(inputs, right, strict=True) if is_right], [], 0
    for batch in target.batches(attacked):
        values, labels = target.load(batch), torch.from_numpy(target.labels[list(batch)]).to(target.device)
        for start in range(settings.starts):
            changed = perturb(
                target, model, values, labels, settings, start_noise(batch, values, settings.seed, stream, start)
            )
            on_batch(found := checked(target, model, batch, values, changed, settings))
            parts.append(found.attempts)
            broken += found.broke_limits
            on_progress(sum(len(part.input) for part in parts), len(attacked) * settings.starts)
    if broken:
        target.warnings.append(f"{broken:,} attack results broke their bounds or their budget, and count as failed.")
    attempts = Attempts.joined(parts)
    attempts = replace(attempts, input=np.searchsorted(inputs, attempts.input))
    return AttackResults(
        [target.names[at] for at in inputs], [target.groups[at] for at in inputs], right, attempts, target.has_labels
    )
