"""This module turns an attribution map into a mask of the regions that a decision rests on."""

from functools import lru_cache

import numpy as np
import torch
from kornia.filters import gaussian_blur2d, otsu_threshold
from kornia.morphology import dilation, erosion
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from oracle.core.errors import InputError, require_choice
from oracle.core.explanation import RECIPE_DEFINITIONS, MaskRecipe
from oracle.core.imaging.images import Mask
from oracle.engine.definitions import function_of
from oracle.engine.host import on_host

# The blur is a share of the side, so that the recipe means the same at any input size.
# More blur helps the Keep check and hurts the Remove check.
SMOOTH_SIGMA = 7 / 224
REGIONS_SIGMA, LEAST_BLUR = 6 / 224, 1.25  # the latter is in pixels, for small images
MOST_AREA, PEAK_LEVEL = 0.415, 0.28
PEAK_AREA, LEAST_PEAK = 0.05, 80  # the latter is in pixels, as a blurred spot fills more of a small image
LARGEST_BY_MATRICES = 512
MOST_REGIONS, SMALLEST_REGION = 6, 0.01  # the latter is a share of the mask's evidence


def decision_masks(maps: Tensor, recipe: str = "paper") -> Tensor:
    """(N,C,H,W) attributions -> bool (N,H,W). A map with no positive evidence gives an empty mask."""
    if recipe in RECIPE_DEFINITIONS and (definition := RECIPE_DEFINITIONS[recipe]).needs:
        cause = "asks the model" if definition.asks_model else f"needs the {' and '.join(definition.needs)}"
        raise InputError(f"The {recipe} recipe {cause}, so it cannot be made from maps alone.")
    require_choice("mask recipe", recipe, (each.name for each in RECIPE_DEFINITIONS.values() if not each.needs))
    return apply_recipe(RECIPE_DEFINITIONS[recipe], maps)


def apply_recipe(recipe: MaskRecipe, maps: Tensor, **available: object) -> Tensor:
    """Check (N, C, H, W) maps and make bool (N, H, W) masks of them. `available` holds what the recipe may need."""
    if maps.dim() != 4:
        raise InputError(f"Attribution maps must have shape (N, C, H, W), not {tuple(maps.shape)}.")
    if not maps.isfinite().all():
        raise InputError("An attribution map holds NaN or infinity, so it has no mask.")
    if not len(maps):
        return maps.sum(1).bool()
    masks: Tensor = function_of(recipe, "attribution")(maps=maps, **{need: available[need] for need in recipe.needs})
    return masks


def paper_masks(maps: Tensor) -> Tensor:
    """Threshold each pixel's positive evidence, as the paper does."""
    return _thresholded(_summed(maps).clamp(min=0))


def smooth_masks(maps: Tensor) -> Tensor:
    """Blur the evidence before thresholding it, which gives larger, connected masks."""
    return _thresholded(smooth_evidence(_summed(maps)))


def region_masks(maps: Tensor) -> Tensor:
    """Keep the few connected regions where the blurred evidence is strong.

    The area follows the evidence, up to MOST_AREA. The more of it the peak holds, the higher the rest has to reach.
    """
    sigma_share = max(REGIONS_SIGMA, LEAST_BLUR / min(maps.shape[2:]))
    evidence = blurred_by_matrices(_summed(maps), sigma_share)[:, 0].clamp(min=0)
    values = evidence.flatten(1)
    pixels = values.shape[1]
    at_most_area = values.kthvalue(max(1, round((1 - MOST_AREA) * pixels)), 1).values
    peak = values.topk(min(max(LEAST_PEAK, round(PEAK_AREA * pixels)), 1 + pixels // 8), sorted=False).values
    concentration = peak.sum(1) / values.sum(1).clamp(min=1e-30)
    level = torch.maximum(PEAK_LEVEL * concentration * peak.mean(1), at_most_area)
    strong = (evidence * (evidence > level[:, None, None])).cpu().numpy()
    return torch.from_numpy(np.stack(on_host(_main_regions, list(strong)))).to(maps.device)


def _main_regions(evidence: NDArray[np.float32]) -> Mask:
    mask: Mask = evidence > 0
    regions, count = ndimage.label(mask, np.ones((3, 3)))
    if count < 2:
        return mask
    inside = regions[mask]
    held = np.bincount(inside, evidence[mask])
    is_kept = held > SMALLEST_REGION * held.sum()
    is_kept[np.argsort(-held, kind="stable")[MOST_REGIONS:]] = False
    is_kept[held.argmax()] = True
    mask[mask] = is_kept[inside]
    return mask


def _summed(maps: Tensor) -> Tensor:
    return maps.detach().float().sum(1, keepdim=True)


def _thresholded(evidence: Tensor) -> Tensor:
    supporting, _ = otsu_threshold(evidence, return_mask=True)
    return join_regions(supporting)


def smooth_evidence(signed: Tensor) -> Tensor:
    """Blur signed (N,1,H,W) evidence, and return the square root of its positive part in the same shape."""
    return blurred(signed, SMOOTH_SIGMA).clamp(min=0).sqrt()


def join_regions(supporting: Tensor) -> Tensor:
    """Apply the paper's closing (5 x 5) and opening (3 x 3): (N,1,H,W) -> bool (N,H,W)."""
    planes = supporting.float()
    # The two erosions in the middle merge into one of 7, and each square splits into a row and a column.
    # That takes 30 passes in place of 68.
    for operation, side in ((dilation, 5), (erosion, 7), (dilation, 3)):
        for kernel in ((1, side), (side, 1)):
            planes = operation(planes, planes.new_ones(kernel), engine="shift")
    return planes[:, 0] > 0.5


def blurred(planes: Tensor, sigma_share: float) -> Tensor:
    """Blur (N,C,H,W) planes by a Gaussian whose deviation is `sigma_share` of their shorter side."""
    kernel, sigma = _gaussian(min(planes.shape[-2:]), sigma_share)
    return gaussian_blur2d(planes, (kernel, kernel), torch.tensor([[sigma, sigma]]).to(planes), "reflect")


def blurred_by_matrices(planes: Tensor, sigma_share: float) -> Tensor:
    """Do what `blurred` does in two matrix products, which for planes up to LARGEST_BY_MATRICES are much faster."""
    if max(planes.shape[-2:]) > LARGEST_BY_MATRICES:
        return blurred(planes, sigma_share)
    gaussian = _gaussian(min(planes.shape[-2:]), sigma_share)
    down, across = (_blurring_matrix(side, *gaussian, planes.device) for side in planes.shape[-2:])
    return down.T @ planes @ across


def _gaussian(side: int, sigma_share: float) -> tuple[int, float]:
    """Return a blur's kernel size and its deviation, in pixels."""
    return 2 * min(round(3 * sigma_share * side), side - 1) + 1, sigma_share * side


@lru_cache(16)
def _blurring_matrix(side: int, kernel: int, sigma: float, device: torch.device) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        rows = gaussian_blur2d(torch.eye(side, dtype=torch.float32)[None, None], (1, kernel), (sigma, sigma), "reflect")
    return rows[0, 0].to(device)
