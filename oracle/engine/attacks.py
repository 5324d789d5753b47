"""This module runs white-box attacks on pixels from 0 to 1. Each image of a batch is attacked independently."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from oracle.engine.tensors import rounded

Model = Callable[[Tensor], Tensor]


def signed_gradient_attack(
    model: Model, images: Tensor, labels: Tensor, *, epsilon: Tensor, steps: int, start: Tensor | None = None
) -> Tensor:
    """Run FGSM with one step, BIM with more, or PGD from a random `start` between -1 and 1.

    `epsilon` bounds each value's change and broadcasts against the images.
    """
    low, high = (images - epsilon).clamp(min=0), (images + epsilon).clamp(max=1)
    stride = epsilon * min(1, 2.5 / steps)  # enough to cross the whole box and turn back
    attacked = images if start is None else (images + start * epsilon).clamp(low, high)
    for _ in range(steps):
        attacked = attacked.detach().requires_grad_()
        with torch.enable_grad():
            loss = F.cross_entropy(model(attacked), labels, reduction="sum")
        [gradient] = torch.autograd.grad(loss, attacked)
        attacked = (attacked.detach() + stride * gradient.sign()).clamp(low, high)
    return attacked


def carlini_wagner(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    constant: Tensor,
    steps: int,
    learning_rate: float,
    settle: Model = rounded,
) -> Tensor:
    """Run the Carlini-Wagner L2 attack at a fixed `constant` (N,).

    Return each image's closest success or, if it has none, the step with the smallest margin. Each step is scored as
    `settle` leaves it, because rounding to 8 bits undoes a success that was only just reached.
    """
    free = torch.atanh((2 * images - 1) * (1 - 1e-6)).requires_grad_()
    optimiser = torch.optim.Adam([free], lr=learning_rate)
    best, best_rank = images.clone(), torch.full_like(constant, torch.inf)
    for step in range(steps + 1):
        with torch.enable_grad():
            exact = (free.tanh() + 1) / 2
            saved = settle(exact.detach())
            logits = model(exact + (saved - exact).detach())
            own = logits.gather(1, labels[:, None])[:, 0]
            margin = own - logits.scatter(1, labels[:, None], -torch.inf).amax(1)
            loss = (exact - images).square().sum()
            # Most steps start from a success, where the margin has no gradient. They need no pass back.
            if not (margin < 0).all():
                loss = loss + (constant * margin.clamp(min=0)).sum()
        distance = (saved - images).flatten(1).norm(dim=1)
        # Successes rank below zero by their distance, failures above it by their margin.
        rank = torch.where(margin.detach() < 0, -1 / distance, margin.detach())
        better = (rank < best_rank) & (distance > 0)
        best, best_rank = torch.where(better.view(-1, 1, 1, 1), saved, best), torch.where(better, rank, best_rank)
        if step < steps:
            [free.grad] = torch.autograd.grad(loss, free)
            optimiser.step()
    return best


def carlini_wagner_search(
    model: Model, images: Tensor, labels: Tensor, *, rounds: int, first_constant: float, **options: Any
) -> Tensor:
    """Return each image's closest success over a search for its constant.

    The constant grows tenfold until an attack succeeds, and is then bisected.
    """
    constant = images.new_full((len(images),), first_constant)
    too_low, enough = torch.zeros_like(constant), torch.full_like(constant, torch.inf)
    best, shortest = images.clone(), enough.clone()
    for _ in range(rounds):
        found = carlini_wagner(model, images, labels, constant=constant, **options)
        with torch.no_grad():
            works = model(found).argmax(1) != labels
        distance = torch.where(works, (found - images).flatten(1).norm(dim=1), torch.inf)
        best = torch.where((distance <= shortest).view(-1, 1, 1, 1), found, best)
        shortest = torch.minimum(distance, shortest)
        too_low, enough = torch.where(works, too_low, constant), torch.where(works, constant, enough)
        constant = torch.where(enough.isinf(), 10 * constant, (too_low + enough) / 2)
    return best
