from collections.abc import Sequence

import torch
from kornia.filters import filter2d_separable
from torch import Tensor

from oracle.core.mutations import Parameters
from oracle.engine.tensors import per_image

WIDEST_BLUR = 7


def blur(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    """Apply a Gaussian blur. Narrower kernels are padded with zeros, so that one call serves a mixed batch."""
    offsets = torch.arange(WIDEST_BLUR).to(images) - WIDEST_BLUR // 2
    sigma, kernel = (per_image(parameters, key, images)[:, 0] for key in ("sigma", "kernel"))
    taps = torch.exp(-0.5 * (offsets / sigma) ** 2) * (offsets.abs() < kernel / 2)
    return filter2d_separable(images, taps[:, 0], taps[:, 0], normalized=True)


def brightness(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    return images + per_image(parameters, "levels", images) / 255


def contrast(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    return images * per_image(parameters, "factor", images)
