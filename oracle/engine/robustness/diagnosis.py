"""This module measures success against the budget, and warns where misleading gradients make a model seem robust."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional as F

from oracle.core.robustness.settings import ATTACK_DEFINITIONS, AttackSettings
from oracle.engine.robustness.attacking import Batch, checked, perturb, start_noise
from oracle.engine.robustness.targets import Target
from oracle.engine.tensors import rounded

FACTORS = (0.125, 0.25, 0.5, 1, 2, 4)
TOLERATED = 0.03  # the share of the inputs by which a weaker attack may lead through luck
NOISE = "noise"
BASELINE = "fgsm"  # the one-step attack, which a sound iterative attack should never lose to
MASKED = "The gradients may be misleading the attack, and the model may be weaker than it looks."


def sweep_budgets(
    target: Target,
    inputs: Sequence[int],
    settings: AttackSettings,
    on_progress: Callable[[int, int], None],
    on_batch: Callable[[Batch], None],
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the success rates of the chosen attack, FGSM and random noise at several budgets, and any warnings.

    `inputs` must be ones that the model gets right.
    """
    budgets = sorted({min(1.0, settings.epsilon * factor) for factor in FACTORS})
    minimises = settings.definition.minimises
    if not target.table and not minimises:
        budgets = sorted({max(1, round(255 * budget)) / 255 for budget in budgets})
    names, flat, done = list(dict.fromkeys([settings.attack, BASELINE, NOISE])), 0, 0
    wins = {budget: Counter[str]() for budget in budgets}
    for batch in target.batches(inputs):
        values, labels = target.load(batch), torch.from_numpy(target.labels[list(batch)]).to(target.device)
        flat += _without_gradient(target, values, labels)
        noise, movable = (
            start_noise(batch, values, settings.seed, 1),
            values.new_tensor(target.movable).view(values.shape[1:]),
        )
        # The smallest change does not depend on the budget, so one search serves every budget.
        smallest = perturb(target, target.model, values, labels, settings, noise) if minimises else None
        for budget in budgets:
            for name in names:
                each = replace(settings, epsilon=budget, attack=BASELINE if name == NOISE else name)
                if not each.definition.minimises and not target.table:
                    each = replace(each, epsilon=max(int(255 * budget + 0.05), 1e-6) / 255)
                if name == NOISE:
                    changed = (values + each.epsilon * noise.sign() * movable).clamp(0, 1)
                    changed = changed if target.table else rounded(changed)
                elif name == settings.attack and smallest is not None:
                    changed = smallest
                else:
                    changed = perturb(target, target.model, values, labels, each, noise)
                found = checked(target, target.model, batch, values, changed, each)
                wins[budget][name] += int(found.attempts.success.sum())
                if name == settings.attack and (smallest is None or budget == budgets[-1]):
                    on_batch(found)
            done += len(batch)
            on_progress(done, len(inputs) * len(budgets))
    rates = [
        {"epsilon": budget, "success": {name: wins[budget][name] / len(inputs) for name in names}} for budget in budgets
    ]
    return rates, _warnings(rates, settings.attack, flat / len(inputs), max(TOLERATED, 1.5 / len(inputs)))


def _without_gradient(target: Target, values: torch.Tensor, labels: torch.Tensor) -> int:
    def gradient_at(part: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        part = part.clone().requires_grad_()
        return torch.autograd.grad(F.cross_entropy(target.model(part), truth, reduction="sum"), part)[0]

    gradient = target.batcher.joined(gradient_at, values, labels)
    usable = gradient.flatten(1)[:, torch.from_numpy(target.movable).to(values.device)].nan_to_num()
    return int((~usable.any(1)).sum())


def _warnings(rates: list[dict[str, Any]], attack: str, flat: float, tolerated: float) -> list[str]:
    found, title = [], ATTACK_DEFINITIONS[attack].title
    if flat > 0.01:
        found.append(
            f"The gradient vanishes on {flat:.0%} of the inputs tried, so the attack cannot move them. "
            "The model may be weaker than it looks."
        )
    for weaker, name in ((BASELINE, ATTACK_DEFINITIONS[BASELINE].title), (NOISE, "Random noise")):
        leads = [each["success"][weaker] - each["success"][attack] for each in rates]
        worst = rates[leads.index(max(leads))]
        theirs, ours = worst["success"][weaker], worst["success"][attack]
        if theirs - ours > tolerated:
            found.append(
                f"{name} beats {title} at a budget of {worst['epsilon']:.3g}, by {theirs:.0%} to {ours:.0%}. {MASKED}"
            )
    own = [each["success"][attack] for each in rates]
    if any(max(own[: at + 1]) - rate > tolerated for at, rate in enumerate(own)):
        found.append(f"{title} succeeds less often at a larger budget. {MASKED}")
    return found
