"""Rain and snow are sparse noise under motion blur; fog and cloud blend toward light grey by smooth noise."""

from collections.abc import Sequence

import torch
from kornia.filters import filter2d
from torch import Tensor
from torch.nn import functional as F

from oracle.core.mutations import Parameters
from oracle.engine.tensors import per_image, seeded_noise

NOMINAL_SIDE = 224  # sizes below are in pixels at this side, and scale with the image


def rain(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    streaks = _falling(images, parameters, length=7, width=0.45, stream=0)
    return torch.lerp(images * 0.9, images.new_tensor(0.85), 0.55 * streaks)


def snow(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    far = _falling(images, parameters, length=0.9, width=0.55, stream=0)
    near = _falling(images, parameters, length=2, width=1.2, stream=1, rarity=4)
    return torch.lerp(images * 0.9 + 0.08, images.new_tensor(1.0), (0.7 * far + 1.2 * near).clamp(max=1))


def fog(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    thickness = 0.7 + 0.3 * _smooth_noise(images, parameters, octaves=3)
    return torch.lerp(images, images.new_tensor(0.82), per_image(parameters, "opacity", images) * thickness)


def cloud(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    cover = ((_smooth_noise(images, parameters, octaves=5) - 0.4) / 0.45).clamp(0, 1)
    return torch.lerp(images, images.new_tensor(0.95), per_image(parameters, "opacity", images) * cover)


def _falling(
    images: Tensor, parameters: Sequence[Parameters], *, length: float, width: float, stream: int, rarity: float = 1
) -> Tensor:
    """Return (N, 1, H, W) from 0 to 1: scattered points, each smeared along its image's slant."""
    scale = min(images.shape[-2:]) / NOMINAL_SIDE
    length, width = max(length * scale, min(length, 1.0) * 0.9), max(width * scale, 0.35)
    chance = per_image(parameters, "density", images) / rarity / min(1, scale) ** 0.75
    points = (seeded_noise(parameters, (1, *images.shape[-2:]), images, stream=stream) < chance).to(images)
    reach = max(1, round(2.5 * length))
    down, right = torch.meshgrid([torch.arange(-reach, reach + 1).to(images)] * 2, indexing="ij")
    slant = per_image(parameters, "slant", images)[:, 0].deg2rad()
    along, across = down * slant.cos() + right * slant.sin(), right * slant.cos() - down * slant.sin()
    smear = torch.exp(-0.5 * ((along / length) ** 2 + (across / width) ** 2))
    return filter2d(points, smear, border_type="constant").clamp(0, 1)


def _smooth_noise(images: Tensor, parameters: Sequence[Parameters], *, octaves: int) -> Tensor:
    """Return (N, 1, H, W) noise, stretched to fill 0 to 1. Each octave is twice as fine and half as strong."""
    total = images.new_zeros(len(images), 1, *images.shape[-2:])
    for octave in range(octaves):
        coarse = seeded_noise(parameters, (1, 3 * 2**octave, 3 * 2**octave), images, stream=octave)
        total += F.interpolate(coarse, images.shape[-2:], mode="bicubic") / 2**octave
    low, high = total.amin((2, 3), keepdim=True), total.amax((2, 3), keepdim=True)
    return (total - low) / (high - low)
