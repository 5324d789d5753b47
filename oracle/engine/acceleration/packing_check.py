"""This module checks packed convolutions against plain torch.

Packing calls private torch operations, which any release of torch may change or remove without notice.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_input

from oracle.engine.acceleration.convolution import FixedConvolution, Geometry, missing_operations, suits_packing

TOLERANCE = 1e-4  # as a share of the largest value; summing in another order changes about 1e-6


def packing_fault(
    weight: Tensor, bias: Tensor | None, geometry: Geometry, sizes: tuple[torch.Size, torch.Size]
) -> str | None:
    """Return why a convolution of this shape must not be packed, or None if packing is sound or does not apply.

    oneDNN picks its kernel by the shapes and the number of threads, so each combination is checked, once in a process.
    """
    if not suits_packing(weight):
        return None
    if missing := missing_operations():
        return f"torch.ops.mkldnn has no {' or '.join(missing)}"
    return _fault_at(weight.shape, bias is not None, geometry, sizes, torch.get_num_threads())


@lru_cache(maxsize=4096)
def _fault_at(
    weight_size: torch.Size, has_bias: bool, geometry: Geometry, sizes: tuple[torch.Size, torch.Size], threads: int
) -> str | None:
    """Compare both passes on random values, since a model's own weights may be zeros that would hide a fault."""
    generator = torch.Generator().manual_seed(0)

    def random(size: torch.Size) -> Tensor:
        return torch.empty(size, dtype=torch.float32, device="cpu").uniform_(-1, 1, generator=generator)

    weight, inputs, gradient = random(weight_size), random(sizes[0]), random(sizes[1])
    bias = random(weight_size[:1]) if has_bias else None
    try:
        packed = FixedConvolution(weight, bias, geometry, sizes)
        outputs, input_gradient = packed.forward(inputs), packed.backward(gradient)
    except Exception as error:  # a changed operation can fail in any way
        return f"packing raised {type(error).__name__}: {error}"
    options = geometry.stride, geometry.padding, geometry.dilation, geometry.groups
    if not _agrees(outputs, F.conv2d(inputs, weight, bias, *options)):
        return "the forward pass differs from torch's"
    if not _agrees(input_gradient, conv2d_input(sizes[0], weight, gradient, *options)):
        return "the backward pass differs from torch's"
    return None


def _agrees(found: object, expected: Tensor) -> bool:
    """Tell whether a result has the expected shape, type and values. NaN never agrees."""
    if not isinstance(found, Tensor) or (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    return bool((found - expected).abs().max() <= TOLERANCE * expected.abs().max())
