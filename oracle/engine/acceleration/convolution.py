"""This module prepares a convolution with fixed weights once, for many passes forward and back."""

import platform
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_input

from oracle.engine.acceleration import winograd
from oracle.engine.precision import X86, is_native

PRIVATE_OPERATIONS = ("_reorder_convolution_weight", "_convolution_pointwise")  # in torch.ops.mkldnn


@dataclass(frozen=True)
class Geometry:
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (0, 0)
    dilation: tuple[int, int] = (1, 1)
    groups: int = 1


class FixedConvolution:
    """A fixed convolution packs its weights once, as torch.compile does, and gives gradients for its input alone.

    On a CPU, torch repacks the weights at every call, which for one image is a fifth of the time. A packing suits one
    input size and number of threads only, so any other call runs in plain torch. `sizes` holds the sizes of the input
    and the output.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, geometry: Geometry, sizes: tuple[Any, Any], *, pack: bool = True
    ) -> None:
        self.weight = weight.contiguous(memory_format=torch.channels_last)
        self.bias, self.geometry = bias, geometry
        self.input_size, output_size = sizes
        pack = pack and suits_packing(weight) and not missing_operations()
        self._packed_for = (self.input_size, torch.get_num_threads()) if pack else None
        if self._packed_for:
            self.forward = _fastest(weight, bias, geometry, self.input_size)
            mirror = _StemMirror.of if _is_stem(weight, geometry) else _Mirror.of
            self._mirror = mirror(weight, geometry, self.input_size, output_size)

    def __call__(self, inputs: Tensor) -> Tensor:
        if (inputs.shape, torch.get_num_threads()) == self._packed_for:
            outputs: Tensor = _PackedFunction.apply(inputs, self) if inputs.requires_grad else self.forward(inputs)
            return outputs
        shape = self.geometry
        return F.conv2d(inputs, self.weight, self.bias, shape.stride, shape.padding, shape.dilation, shape.groups)

    def backward(self, gradient: Tensor) -> Tensor:
        if self._mirror:
            return self._mirror(gradient)
        shape = self.geometry
        back: Tensor = conv2d_input(
            self.input_size, self.weight, gradient, shape.stride, shape.padding, shape.dilation, shape.groups
        )
        return back


class _Packed:
    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry, size: Any) -> None:
        self._shape = (geometry.padding, geometry.stride, geometry.dilation, geometry.groups)
        self._weight = torch.ops.mkldnn._reorder_convolution_weight(weight.contiguous(), *self._shape, list(size))
        self._bias = bias

    def __call__(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._convolution_pointwise.default(
            inputs.contiguous(memory_format=torch.channels_last), self._weight, self._bias, *self._shape, "none", [], ""
        )
        return outputs


def _fastest(weight: Tensor, bias: Tensor | None, geometry: Geometry, size: Any) -> winograd.Convolve:
    if geometry != Geometry(padding=(1, 1)) or not winograd.pays(weight, size):
        return _Packed(weight, bias, geometry, size)
    down = Geometry(padding=(1, 0), groups=winograd.SPAN)
    return winograd.Winograd(weight, bias, size, lambda taps, shift, spread: _Packed(taps, shift, down, spread))


@dataclass(frozen=True)
class _Mirror:
    """A mirror computes the backward pass as forward convolutions with mirrored weights, so that it can be packed too.

    With a stride of s, the input pixels form lattices of spacing s. Each lattice meets only every s-th kernel tap, and
    gets a convolution of its own.
    """

    size: torch.Size
    # Each lattice's convolution, the input pixels that it fills, and the part of its result that fills them.
    lattices: list[tuple[winograd.Convolve, tuple[slice, slice], tuple[slice, slice]]]

    @classmethod
    def of(cls, weight: Tensor, shape: Geometry, input_size: torch.Size, output_size: torch.Size) -> "_Mirror | None":
        if shape.dilation != (1, 1):
            return None
        swapped = weight.unflatten(0, (shape.groups, -1)).transpose(1, 2).flatten(0, 1)
        rows, columns = (
            _lattices(
                weight.shape[at + 2], shape.stride[at], shape.padding[at], input_size[at + 2], output_size[at + 2]
            )
            for at in (0, 1)
        )
        lattices = []
        for row in rows:
            for column in columns:
                taps = swapped[..., row.taps, column.taps].flip(2, 3)
                geometry = Geometry(padding=(row.padding, column.padding), groups=shape.groups)
                packed = _fastest(taps, None, geometry, output_size)
                lattices.append((packed, (row.pixels, column.pixels), (row.kept, column.kept)))
        return cls(input_size, lattices)

    def __call__(self, gradient: Tensor) -> Tensor:
        back = None
        for packed, pixels, kept in self.lattices:
            part = packed(gradient)[..., kept[0], kept[1]]
            if part.shape == self.size:
                return part
            if back is None:
                back = torch.empty(self.size, dtype=gradient.dtype, memory_format=torch.channels_last).zero_()
            back[..., pixels[0], pixels[1]] = part
        return gradient.new_zeros(self.size) if back is None else back


@dataclass(frozen=True)
class _StemMirror:
    """A stem mirror computes the backward pass of a strided first layer.

    Three channels would leave vector registers idle, so all lattices share one pass.
    """

    packed: _Packed
    stride: int
    margins: tuple[int, ...]

    @classmethod
    def of(cls, weight: Tensor, shape: Geometry, input_size: torch.Size, output_size: torch.Size) -> "_StemMirror":
        stride = shape.stride[0]
        whole = F.pad(weight, (0, -weight.shape[3] % stride, 0, -weight.shape[2] % stride))
        taps = F.pixel_unshuffle(whole, stride).transpose(0, 1).flip(2, 3)
        packed = _Packed(taps, None, Geometry(padding=(taps.shape[2] - 1, taps.shape[3] - 1)), output_size)
        margins = []
        for axis in (3, 2):
            reached, padding = stride * (output_size[axis] + taps.shape[axis] - 1), shape.padding[axis - 2]
            margins += [-padding, input_size[axis] + padding - reached]
        return cls(packed, stride, tuple(margins))

    def __call__(self, gradient: Tensor) -> Tensor:
        return F.pad(F.pixel_shuffle(self.packed(gradient), self.stride), self.margins)


def _is_stem(weight: Tensor, shape: Geometry) -> bool:
    is_plain = shape.groups == 1 and shape.dilation == (1, 1) and shape.stride[0] == shape.stride[1] > 1
    return is_plain and weight.shape[1] <= 4


@dataclass(frozen=True)
class _Lattice:
    """A lattice is the input `pixels` along one axis that meet the same kernel `taps`."""

    pixels: slice
    taps: slice
    padding: int
    kept: slice


def _lattices(kernel: int, stride: int, padding: int, inputs: int, outputs: int) -> list[_Lattice]:
    found = []
    for first_pixel in range(min(stride, inputs)):
        shift, first_tap = divmod(first_pixel + padding, stride)
        taps, pixels = len(range(first_tap, kernel, stride)), len(range(first_pixel, inputs, stride))
        if taps:
            # Pixel j of the lattice takes gradients from outputs j + shift - (taps - 1) to j + shift.
            needed = max(0, taps - 1 - shift, pixels + shift - outputs)
            start = needed - (taps - 1 - shift)
            every = slice(first_pixel, None, stride), slice(first_tap, None, stride)
            found.append(_Lattice(*every, needed, slice(start, start + pixels)))
    return found


class _PackedFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, convolution: FixedConvolution) -> Tensor:
        context.convolution = convolution
        return convolution.forward(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.convolution.backward(gradient), None


def suits_packing(weight: Tensor) -> bool:
    """Tell whether packing applies to these weights on this machine."""
    return (
        weight.device.type == "cpu"
        and weight.dtype in (torch.float32, torch.bfloat16)
        and is_native(weight.dtype, weight.device)
        and platform.machine().lower() in X86
        and torch.backends.mkldnn.is_available()
    )


def missing_operations() -> list[str]:
    return [name for name in PRIVATE_OPERATIONS if not hasattr(torch.ops.mkldnn, name)]
