"""This module checks packed convolutions against plain torch.

Packing calls private torch operations, which any release of torch may change or remove without notice.
"""

from dataclasses import replace
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_input

from oracle.engine.acceleration import winograd
from oracle.engine.acceleration.convolution import FixedConvolution, Geometry, missing_operations, suits_packing

TOLERANCE = 1e-4  # as a share of the largest value; summing in another order changes about 1e-6
BFLOAT16_TOLERANCE = 2e-2
MOST_GROUPS = 20
MOST_INPUTS, MOST_OUTPUTS = 24, 20  # channels in a group: over one block of 16, so that packing has to reorder and pad


def packing_fault(weight: Tensor, bias: Tensor | None, geometry: Geometry) -> str | None:
    """Return why a convolution of this kind must not be packed, or None if packing is sound or does not apply.

    The check runs on a small copy with the same kernel, stride, padding and dilation, once for each kind in a process.
    """
    if not suits_packing(weight):
        return None
    if missing := missing_operations():
        return f"torch.ops.mkldnn has no {' or '.join(missing)}"
    outputs, inputs, *kernel = weight.shape
    groups = min(geometry.groups, MOST_GROUPS)
    size = groups * min(outputs // geometry.groups, MOST_OUTPUTS), min(inputs, MOST_INPUTS), *kernel
    if geometry.groups == 1 and winograd.pays(weight, (1, inputs, 1, winograd.WIDTHS[0])):
        size = winograd.FEWEST_CHANNELS, winograd.FEWEST_CHANNELS, *kernel
    return _fault_of(size, bias is not None, replace(geometry, groups=groups), weight.dtype)


@cache
def _fault_of(weight_size: tuple[int, ...], has_bias: bool, geometry: Geometry, dtype: torch.dtype) -> str | None:
    """Compare both passes on random values, since a model's own weights may be zeros that would hide a fault."""
    generator = torch.Generator().manual_seed(0)

    def random(*size: int) -> Tensor:
        return torch.empty(size, dtype=dtype, device="cpu").uniform_(-1, 1, generator=generator)

    # The input leaves room for a few strides, and is not square, so that swapped axes show.
    height, width = (geometry.dilation[at] * weight_size[at + 2] + (3, 7)[at] * geometry.stride[at] for at in (0, 1))
    inputs = random(1, geometry.groups * weight_size[1], height, width)
    weight, bias = random(*weight_size), random(weight_size[0]) if has_bias else None
    options = geometry.stride, geometry.padding, geometry.dilation, geometry.groups
    outputs = F.conv2d(inputs, weight, bias, *options)
    gradient = random(*outputs.shape)
    input_gradient = conv2d_input(inputs.shape, weight, gradient, *options)
    try:
        packed = FixedConvolution(weight, bias, geometry, (inputs.shape, outputs.shape))
        if not _agrees(packed.forward(inputs), outputs):
            return "the forward pass differs from torch's"
        if not _agrees(packed.backward(gradient), input_gradient):
            return "the backward pass differs from torch's"
    except Exception as error:  # a changed operation can fail in any way
        return f"packing raised {type(error).__name__}: {error}"
    return None


def _agrees(found: Tensor, expected: Tensor) -> bool:
    """Tell whether a result has the expected shape, type and values. NaN never agrees."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    tolerance = BFLOAT16_TOLERANCE if expected.dtype == torch.bfloat16 else TOLERANCE
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())
