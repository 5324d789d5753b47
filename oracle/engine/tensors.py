"""Between 8-bit arrays and the (N, C, H, W) tensors from 0 to 1 that the engine works on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oracle.core.imaging.images import Pixels
from oracle.core.mutations import Parameters


def to_tensor(images: Sequence[Pixels], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).contiguous() / 255


def to_arrays(images: Tensor) -> NDArray[np.uint8]:
    return (images * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


def rounded(images: Tensor) -> Tensor:
    """To 8 bits, so that the saved PNG is exactly what the model saw."""
    return (images.clamp(0, 1) * 255).round().contiguous() / 255


def per_image(parameters: Sequence[Parameters], key: str, like: Tensor) -> Tensor:
    """One parameter of each image, as (N, 1, 1, 1)."""
    return like.new_tensor([each[key] for each in parameters]).view(-1, 1, 1, 1)


def seeded_noise(parameters: Sequence[Parameters], shape: Sequence[int], like: Tensor, *, stream: Any = 0) -> Tensor:
    """(N, *shape), uniform from 0 to 1. Drawn by NumPy from each image's own seed, so no device or batch shows."""
    draws = [np.random.default_rng([each["seed"], stream]).random(shape, np.float32) for each in parameters]
    return torch.from_numpy(np.stack(draws)).to(like)
