"""The `verified` recipe finds the smallest mask that keeps the label when shown alone, and changes it when removed."""

from collections.abc import Callable

import torch
from torch import Tensor

from oracle.engine.attribution.masks import blurred, decision_masks, join_regions

RANKING_SIGMA = 6 / 224
AREAS = (0.04, 0.08, 0.13, 0.19, 0.26, 0.34, 0.43, 0.54, 0.66, 0.8, 0.92, 1)


def verified_masks(
    predict: Callable[[Tensor], Tensor], images: Tensor, maps: Tensor, labels: Tensor, fill: Tensor
) -> Tensor:
    """Return bool (N,H,W) masks: the best-scoring share of each image, at the smallest area that passes both tests.

    An image for which no area passes gets the smooth mask. Neither test is monotone in the area, so bisection would
    miss small masks that pass.
    """
    masks = decision_masks(maps, "smooth")
    evidence = blurred(maps.sum(1, keepdim=True), RANKING_SIGMA)
    ranked = evidence.flatten(1).sort(descending=True).values
    unsolved = torch.ones_like(labels, dtype=torch.bool)
    for area in AREAS:
        trying = unsolved.nonzero()[:, 0]
        cut = ranked[trying, int(area * (ranked.shape[1] - 1))].view(-1, 1, 1, 1)
        shown = join_regions(evidence[trying] >= cut)[:, None]
        goes = predict(torch.where(shown, fill, images[trying])).argmax(1) != labels[trying]
        trying, shown = trying[goes], shown[goes]
        if len(trying):
            stays = predict(torch.where(shown, images[trying], fill)).argmax(1) == labels[trying]
            masks[trying[stays]] = shown[stays, 0]
            unsolved[trying[stays]] = False
        if not unsolved.any():
            break
    return masks
