"""This mutation steers a model's decision: within a pixel budget, it keeps the label and moves the evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from oracle.core.mutations import Parameters
from oracle.engine.attacks import Model
from oracle.engine.attribution.explainer import Decisions
from oracle.engine.attribution.masks import blurred
from oracle.engine.tensors import per_image, rounded, seeded_noise

TARGET_AREA, FAR_SIGMA = 0.35, 0.15  # shares of the image and of its side
MOST_CAUTION = 0.6
CLOSE_ENOUGH, HALVINGS = 0.05, 3


def steer(
    images: Tensor,
    parameters: Sequence[Parameters],
    *,
    model: Model,
    labels: Tensor,
    fill: Tensor,
    decide: Callable[[Tensor], Decisions],
) -> Tensor:
    """Move each image's decision until its IoU with the original's falls to `aim`, or its `steps` run out.

    The gradient never sees a mask. It comes from the model's own scores for two parts of the image, so the model's
    reliance moves, and not just our picture of it. The result is the try with the same label that is nearest the aim.
    """
    epsilon, masks = per_image(parameters, "epsilon", images) / 255, decide(images).masks
    low, high = (images - epsilon).clamp(min=0), (images + epsilon).clamp(max=1)
    stride = (255 * epsilon / 4).round().clamp(min=1) / 255
    tries = _Tries(decide, masks, labels, per_image(parameters, "aim", images).flatten(), images.clone())
    target = _far_from(masks[:, None].to(images), seeded_noise(parameters, (1, 3, 3), images))
    before, now, at = images.clone(), images.clone(), torch.arange(len(images), device=images.device)
    momentum, keeps_label = torch.zeros_like(images), torch.ones_like(labels, dtype=torch.bool)
    for step in range(parameters[0]["steps"]):
        gradient = _gradient(model, now[at], labels[at], target[at], fill, whole=~keeps_label[at] | (step % 2 == 1))
        momentum[at] = 0.5 * momentum[at] + gradient
        before[at] = now[at]
        now[at] = rounded((now[at] + stride[at] * momentum[at].sign()).clamp(low[at], high[at]))
        keeps_label[at], excess = tries.judge(now[at], at)
        if not len(at := at[~keeps_label[at] | (excess > CLOSE_ENOUGH)]):
            break
    tries.step_back(before, now, seeded_noise(parameters, (1, *images.shape[2:]), images, stream=1), unfinished=at)
    return tries.best


def _far_from(masks: Tensor, noise: Tensor) -> Tensor:
    """Return the bool (N, 1, H, W) region that lies furthest from each mask. Smooth noise picks among far ones."""
    nearness = blurred(masks, FAR_SIGMA) + masks + 0.2 * F.interpolate(noise, masks.shape[2:], mode="bilinear")
    rank = 1 + int(TARGET_AREA * (nearness[0].numel() - 1))
    return nearness <= nearness.flatten(1).kthvalue(rank, 1).values.view(-1, 1, 1, 1)


def _gradient(model: Model, images: Tensor, labels: Tensor, target: Tensor, fill: Tensor, whole: Tensor) -> Tensor:
    """Return the direction that makes the target show the label, and the rest of the image show nothing.

    The target is shown to the model alone or, where `whole` (N,) is true, within the whole image. Then the rest of the
    image helps to keep the label too, the more so the less it leads.
    """
    first, second = (images.detach().requires_grad_() for _ in range(2))
    with torch.enable_grad():
        logits = model(torch.where(target | whole.view(-1, 1, 1, 1), first, fill))
        lead = logits.gather(1, labels[:, None]) - logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1, True)
        rest = model(torch.where(target, fill, second))
        rest = rest - rest.mean(1, keepdim=True)
        # Lowering the label alone would raise another class, so the strongest classes are lowered with it.
        shown = rest.gather(1, labels[:, None]).clamp(min=0) + rest.logsumexp(1, True)
    raising, lowering = (_evened(each, target) for each in torch.autograd.grad((lead - shown).sum(), (first, second)))
    caution = MOST_CAUTION * torch.sigmoid(-lead.detach())[..., None, None]
    return torch.where(target, raising, torch.lerp(lowering, raising, caution))


def _evened(gradient: Tensor, target: Tensor) -> Tensor:
    """Scale a gradient to the same total size inside the target and outside it."""
    sizes = [(gradient.abs() * part).mean((1, 2, 3), keepdim=True).clamp(min=1e-30) for part in (target, ~target)]
    return gradient / torch.where(target, sizes[0], sizes[1])


@dataclass
class _Tries:
    """This record keeps each image's best try. `best` starts as the originals, which any try replaces."""

    decide: Callable[[Tensor], Decisions]
    masks: Tensor
    labels: Tensor
    aims: Tensor
    best: Tensor

    def __post_init__(self) -> None:
        self.misses = torch.full_like(self.aims, torch.inf)

    def judge(self, tried: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
        """Judge tries for the images at these positions. Return which keep their label, and their IoU less the aim."""
        found, own = self.decide(tried), self.masks[at]
        excess = (found.masks & own).sum((1, 2)) / (found.masks | own).sum((1, 2)).clamp(min=1) - self.aims[at]
        keeps_label = found.labels == self.labels[at]
        misses = excess.abs() + 2 * ~(keeps_label & found.masks.any((1, 2)))
        better = misses < self.misses[at]
        self.best[at[better]], self.misses[at[better]] = tried[better], misses[better]
        return keeps_label, excess

    def step_back(self, before: Tensor, after: Tensor, order: Tensor, *, unfinished: Tensor) -> None:
        """Where the last step overshot the aim, bisect on the share of its pixels that take it."""
        overshot = torch.ones_like(self.aims, dtype=torch.bool).index_fill(0, unfinished, False)
        too_few, too_many = torch.zeros_like(self.aims), torch.ones_like(self.aims)
        for _ in range(HALVINGS):
            if not len(at := (overshot & (self.misses > CLOSE_ENOUGH)).nonzero()[:, 0]):
                return
            share = (too_few[at] + too_many[at]) / 2
            _, excess = self.judge(torch.where(order[at] < share.view(-1, 1, 1, 1), after[at], before[at]), at)
            too_few[at], too_many[at] = share.where(excess > 0, too_few[at]), too_many[at].where(excess > 0, share)
