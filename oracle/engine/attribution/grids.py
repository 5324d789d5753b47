"""This module reads a layer's output as a grid of cells over the image, and draws such a grid at the image's size."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from typing import Any, Self

import torch
from torch import Tensor

from oracle.engine.calls import Call

MOST_EXTRA_TOKENS = 8  # class, distillation and register tokens, which come before the patches
Size = tuple[int, int]


@dataclass(frozen=True)
class Axis:
    """An axis says where cells lie along one side of the image: the first one's centre and their spacing, in pixels."""

    first: float = 0
    spacing: float = 1

    def fitted(self, cells: int, pixels: int) -> "Axis":
        """Return this axis if it centres the cells on the image, and otherwise one that spreads them evenly."""
        last = self.first + (cells - 1) * self.spacing
        is_centred = abs(self.first + last - (pixels - 1)) <= self.spacing
        return self if is_centred else Axis((pixels / cells - 1) / 2, pixels / cells)

    def interpolation(self, cells: int, pixels: int) -> Tensor:
        """Return the (pixels, cells) matrix of linear interpolation. Pixels beyond the outer cells take their value."""
        positions = ((torch.arange(pixels) - self.first) / self.spacing).clamp(0, cells - 1)
        return (1 - (positions[:, None] - torch.arange(cells)).abs()).clamp(min=0)


@dataclass(frozen=True)
class Placement:
    """A placement follows cells through convolutions, pooling, resizing and cropping.

    Stretching a grid over the image would misplace a ResNet's cells by half their width, and a LeNet's by more.
    """

    rows: Axis = Axis()
    columns: Axis = Axis()

    def after(self, call: Call, result: Tensor | None = None) -> Self:
        if call.name == "pad" and len(margins := call.argument(1, "pad")) == 4:
            return self._through(1, 1, (margins[2], margins[0]), 1)
        if call.name == "interpolate" and result is not None and result.dim() == 4:
            before = call.argument(0, "input").shape[2:]
            steps = [old / new for old, new in zip(before, result.shape[2:], strict=True)]
            return self._through(steps, steps, 0, 1)
        if call.name == "getitem" and (starts := _crop_starts(call)):
            return self._through(1, 1, [-start for start in starts], 1)
        if call.name == "conv2d" and call.argument(4, "padding") != "same":
            padding = 0 if call.argument(4, "padding") == "valid" else call.argument(4, "padding", 0)
            kernel = call.argument(1, "weight").shape[2:]
            return self._through(kernel, call.argument(3, "stride", 1), padding, call.argument(5, "dilation", 1))
        if call.name in ("max_pool2d", "avg_pool2d"):
            kernel = call.argument(1, "kernel_size")
            return self._through(kernel, call.argument(2, "stride") or kernel, call.argument(3, "padding", 0), 1)
        return self

    def drawing(self, cells: Size, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the matrices for which `down @ grid @ across` has the size of an (N, C, H, W) image."""
        down, across = (
            axis.fitted(count, pixels).interpolation(count, pixels).to(image)
            for axis, count, pixels in zip((self.rows, self.columns), cells, image.shape[2:], strict=True)
        )
        return down, across.T

    def _through(self, *window: Any) -> Self:
        kernel, stride, padding, dilation = ((each, each) if isinstance(each, int) else each for each in window)
        axes = (
            Axis(
                axis.first + ((kernel[at] - 1) * dilation[at] / 2 - padding[at]) * axis.spacing,
                axis.spacing * stride[at],
            )
            for at, axis in ((0, self.rows), (-1, self.columns))
        )
        return type(self)(*axes)


def _crop_starts(call: Call) -> list[int]:
    """Return the first row and column that an index such as `[..., 8:-8, 8:-8]` keeps, or nothing for any other."""
    values, index = call.args
    if values.dim() != 4 or not isinstance(index, tuple) or len(index) < 3 or (len(index) < 4 and index[0] is not ...):
        return []
    sides = list(zip(index[-2:], values.shape[2:], strict=True))
    if not all(isinstance(each, slice) and each.step in (None, 1) for each, _ in sides):
        return []
    return [each.indices(size)[0] for each, size in sides]


@dataclass(frozen=True)
class Grid:
    """A grid is one way to read a layer's output: as (N, C, H, W), (N, H, W, C), (N, C, tokens) or (N, tokens, C)."""

    size: Size
    channel_axis: int
    extra_tokens: int = 0

    @classmethod
    def readings(cls, shape: torch.Size, image: Size) -> Iterator[Self]:
        """Yield each way in which an output of this shape could cover an image of that size."""
        if len(shape) == 4:
            yield cls((shape[2], shape[3]), 1)
            yield cls((shape[1], shape[2]), -1)
        elif len(shape) == 3:
            for axis, tokens in ((-1, shape[1]), (1, shape[2])):
                for extra in range(min(MOST_EXTRA_TOKENS + 1, tokens)):
                    rows = max(1, round(sqrt((tokens - extra) * image[0] / image[1])))
                    columns, left_over = divmod(tokens - extra, rows)
                    if not left_over and abs(columns - rows * image[1] / image[0]) < 1:
                        yield cls((rows, columns), axis, extra)
                        break

    def cells(self, values: Tensor) -> Tensor:
        """Return a layer's values as (N, rows, columns, channels), without the extra tokens."""
        values = values.movedim(self.channel_axis, -1)
        return values if values.dim() == 4 else values[:, self.extra_tokens :].unflatten(1, self.size)

    def locality(self, change: Tensor) -> float:
        """Score this reading by the change in an output when the image's top right quarter is replaced.

        The score is the change in that quarter over the change in the opposite one. A wrong reading gives about 1.
        """
        rows, columns = self.size[0] // 2, self.size[1] // 2
        if not rows or not columns:
            return 0
        [cells] = self.cells(change.abs()).sum(3)
        near, far = cells[:rows, -columns:], cells[-rows:, :columns]
        return float((near.median() + near.mean()) / (far.median() + far.mean() + 1e-12))
