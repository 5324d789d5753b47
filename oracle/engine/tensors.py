"""This module converts between 8-bit arrays and the engine's (N, C, H, W) tensors, which run from 0 to 1."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oracle.core.imaging.images import Pixels
from oracle.core.mutations import Parameters
from oracle.engine.host import on_host


def to_tensor(images: Sequence[Pixels], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).contiguous() / 255


def to_arrays(images: Tensor) -> NDArray[np.uint8]:
    return (images * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


def rounded(images: Tensor) -> Tensor:
    """Clamp images to 0 to 1 and round them to 8 bits, so that the saved PNG is exactly what the model saw."""
    return (images.clamp(0, 1) * 255).round().contiguous() / 255


def per_image(parameters: Sequence[Parameters], key: str, like: Tensor) -> Tensor:
    """Return one parameter of each image, as (N, 1, 1, 1)."""
    return like.new_tensor([each[key] for each in parameters]).view(-1, 1, 1, 1)


def seeded_noise(parameters: Sequence[Parameters], shape: Sequence[int], like: Tensor, *, stream: Any = 0) -> Tensor:
    """Return (N, *shape) noise, uniform from 0 to 1.

    NumPy draws it from each image's own seed, so it depends on neither the device nor the batch.
    """
    return drawn(lambda each: np.random.default_rng([each["seed"], stream]).random(shape, np.float32), parameters, like)


def drawn(draw: Callable[[Any], NDArray[np.number]], items: Sequence[Any], like: Tensor) -> Tensor:
    """Draw an array for each item on the host, and return them as one tensor with the type and device of `like`."""
    return torch.from_numpy(np.stack(on_host(draw, items))).to(like.dtype).to(like.device)
