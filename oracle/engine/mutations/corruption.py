"""These mutations are the common corruptions of robustness benchmarks: noise, compression and optical blur."""

import io
from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
import torch
from kornia.filters import filter2d
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oracle.core.imaging.images import to_pixels
from oracle.core.mutations import Parameters
from oracle.engine.host import on_host
from oracle.engine.mutations.weather import NOMINAL_SIDE
from oracle.engine.tensors import drawn, per_image, seeded_noise, to_arrays, to_tensor

LEAST_SCALE = 0.4  # under this, the mildest blur would not reach a neighbouring pixel


def gaussian_noise(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    def normal(own: Parameters) -> NDArray[np.float32]:
        return np.random.default_rng(own["seed"]).standard_normal(images.shape[1:], np.float32)

    return images + per_image(parameters, "sigma", images) * drawn(normal, parameters, images)


def shot_noise(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    """Replace each value by a Poisson count, where white stands for `photons`."""
    pixels = to_arrays(images)

    def counts(at: int) -> NDArray[np.int64]:
        expected: NDArray[np.float64] = pixels[at] / 255 * parameters[at]["photons"]
        return np.random.default_rng(parameters[at]["seed"]).poisson(expected)

    return drawn(counts, range(len(pixels)), images).permute(0, 3, 1, 2) / per_image(parameters, "photons", images)


def impulse_noise(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    """Set a `share` of the values to black or white, with equal chance, in each channel on its own."""
    chance, side = (seeded_noise(parameters, images.shape[1:], images, stream=stream) for stream in (0, 1))
    return torch.where(chance < per_image(parameters, "share", images), side.round(), images)


def jpeg(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    def compress(image: Image.Image, own: Parameters) -> Image.Image:
        image.save(file := io.BytesIO(), "JPEG", quality=own["quality"])
        return Image.open(file)

    return _with_pillow(compress, images, parameters)


def pixelate(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    def coarsen(image: Image.Image, own: Parameters) -> Image.Image:
        width, height = (max(1, int(side * own["scale"])) for side in image.size)
        return image.resize((width, height), Image.Resampling.BOX).resize(image.size, Image.Resampling.BOX)

    return _with_pillow(coarsen, images, parameters)


def defocus_blur(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    """Average over a disc, whose edge is one pixel wide."""
    radius, down, right = _kernel_grid(images, parameters, "radius", reach=1)
    return filter2d(images, (radius + 0.5 - torch.hypot(down, right)).clamp(0, 1), normalized=True)


def motion_blur(images: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    """Average along a line with Gaussian weights. The line is centred, so that nothing moves and masks still align."""
    sigma, down, right = _kernel_grid(images, parameters, "sigma", reach=2.5)
    angle = per_image(parameters, "degrees", images)[:, 0].deg2rad()
    along, across = right * angle.cos() - down * angle.sin(), right * angle.sin() + down * angle.cos()
    line = torch.exp(-0.5 * (along / sigma) ** 2) * (along.abs() <= 2.5 * sigma) * (1 - across.abs()).clamp(min=0)
    return filter2d(images, line, normalized=True)


def _kernel_grid(
    images: Tensor, parameters: Sequence[Parameters], key: str, *, reach: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each kernel's size in pixels as (N, 1, 1), and the offsets of one grid that holds `reach` times any."""
    side = min(images.shape[-2:])
    scale = max(side / NOMINAL_SIDE, LEAST_SCALE)
    half = min(ceil(reach * scale * max(each[key] for each in parameters)) + 1, side - 1)
    down, right = torch.meshgrid([torch.arange(-half, half + 1).to(images)] * 2, indexing="ij")
    return scale * per_image(parameters, key, images)[:, 0], down, right


def _with_pillow(
    change: Callable[[Image.Image, Parameters], Image.Image], images: Tensor, parameters: Sequence[Parameters]
) -> Tensor:
    pixels = to_arrays(images) if images.shape[1] == 3 else to_arrays(images)[..., 0]
    changed = on_host(lambda at: to_pixels(change(Image.fromarray(pixels[at]), parameters[at])), range(len(pixels)))
    return to_tensor(changed, images.device)
