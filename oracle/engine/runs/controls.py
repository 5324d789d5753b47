"""This module checks masks against the model, and measures the two ends of the IoU scale."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from oracle.core.imaging.images import Mask
from oracle.core.iou import iou
from oracle.core.runs.records import ControlRecord
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.attribution.masks import blurred
from oracle.engine.attribution.references import BLUR_SIGMA
from oracle.engine.runs.pairing import ExplainedOriginal
from oracle.engine.tensors import rounded, seeded_noise, to_tensor

Subject = tuple[ExplainedOriginal, Mask | None, int]  # an image, another image's mask, and a seed


def check_masks(explainer: Explainer, subjects: Sequence[Subject]) -> list[ControlRecord]:
    device = explainer.fill.device
    originals = [original for original, _, _ in subjects]
    images = to_tensor([original.pixels for original in originals], device)
    labels = torch.tensor([original.label for original in originals], device=device)

    def keep_and_remove(masks: list[Mask], fill: Tensor) -> list[tuple[bool, bool]]:
        shown = torch.from_numpy(np.stack(masks)).to(device)[:, None]
        kept = explainer.predict(torch.where(shown, images, fill)).argmax(1) == labels
        removed = explainer.predict(torch.where(shown, fill, images)).argmax(1) != labels
        return list(zip(kept.tolist(), removed.tolist(), strict=True))

    own = [original.mask for original in originals]
    plain, soft = keep_and_remove(own, explainer.fill), keep_and_remove(own, blurred(images, BLUR_SIGMA))
    swapped = keep_and_remove([mine.mask if other is None else other for mine, other, _ in subjects], explainer.fill)

    signs = seeded_noise([{"seed": seed} for _, _, seed in subjects], images.shape[1:], images).round() * 2 - 1
    noisy = explainer.decide(rounded(images + signs / 255)).masks.cpu().numpy()
    shifted = explainer.decide(torch.cat([images[..., :1], images[..., :-1]], -1)).masks.cpu().numpy()
    return [
        ControlRecord(
            area=float(original.mask.mean()),
            keep=plain[at][0],
            remove=plain[at][1],
            keep_blurred=soft[at][0],
            remove_blurred=soft[at][1],
            control_keep=None if other is None else swapped[at][0],
            control_remove=None if other is None else swapped[at][1],
            noise_iou=iou(original.mask, noisy[at]),
            shift_iou=iou(original.mask[:, :-1], shifted[at][:, 1:]),
            chance_iou=None if other is None else iou(original.mask, other),
        )
        for at, (original, other, _) in enumerate(subjects)
    ]
