"""This module computes a 3 x 3 convolution with half the multiplications, by Winograd's method along each row.

A row is cut into tiles of five outputs. The seven inputs of a tile and the three taps of a kernel are read as
polynomials, which are multiplied point by point: 7 products in place of 15.
"""

from collections.abc import Callable
from math import ceil

import torch
from torch import Tensor

POINTS = (1, 0, -1, 2, -0.5, 0.5)  # and infinity; more points would lose a digit of precision
TILE, SPAN = len(POINTS) - 1, len(POINTS) + 1
# With fewer channels or wider rows the transforms cost what they save. With narrower rows, reading the weights does.
FEWEST_CHANNELS, WIDTHS = 128, range(9, 41)
SUITS_PROCESSOR = torch.backends.cpu.get_cpu_capability() != "AVX512"  # that multiplies as fast as the weights arrive

Convolve = Callable[[Tensor], Tensor]
Prepare = Callable[[Tensor, Tensor | None, tuple[int, ...]], Convolve]  # weight, bias and input size


def pays(weight: Tensor, size: tuple[int, ...]) -> bool:
    """Tell whether the method is faster for a dense convolution that keeps its input's size."""
    is_large = weight.shape[2:] == (3, 3) and min(weight.shape[:2]) >= FEWEST_CHANNELS
    return SUITS_PROCESSOR and is_large and weight.dtype == torch.float32 and size[3] in WIDTHS


class Winograd:
    """This callable convolves (N, C, H, W) inputs of one width, with a padding of one.

    `prepare` makes the convolution down the columns, which has SPAN groups and a padding of one row.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, size: tuple[int, ...], prepare: Prepare) -> None:
        images, channels, height, width = size
        self._tiles = tiles = ceil(width / TILE)
        into = torch.zeros(tiles * SPAN, tiles * TILE + 2)
        for tile in range(tiles):
            into[tile * SPAN : (tile + 1) * SPAN, tile * TILE : tile * TILE + SPAN] = _powers(SPAN).inverse().T
        self._into = into[:, 1 : width + 1].contiguous()
        self._out_of = torch.block_diag(*[_powers(TILE).T] * tiles)[:width].float().contiguous()
        taps = torch.einsum("pk,oirk->poir", _powers(3).float(), weight).flatten(0, 1)[..., None]
        if bias is not None:  # every output takes the whole of the product at the point 1
            bias = torch.cat([bias, bias.new_zeros((SPAN - 1) * len(bias))])
        self._multiply = prepare(taps, bias, (images, SPAN * channels, height, tiles))

    def __call__(self, inputs: Tensor) -> Tensor:
        images, channels, height, width = inputs.shape
        rows = images * height
        spread = self._into.expand(rows, -1, -1).bmm(inputs.permute(0, 2, 3, 1).reshape(rows, width, channels))
        products = self._multiply(spread.view(images, height, self._tiles, -1).permute(0, 3, 1, 2))
        products = products.permute(0, 2, 3, 1).reshape(rows, self._tiles * SPAN, -1)
        # The result is no view, as autograd would refuse to let a model overwrite one.
        outputs = torch.empty((images, products.shape[2], height, width), memory_format=torch.channels_last)
        torch.bmm(self._out_of.expand(rows, -1, -1), products, out=outputs.permute(0, 2, 3, 1).view(rows, width, -1))
        return outputs


def _powers(terms: int) -> Tensor:
    """Return the (SPAN, terms) matrix that evaluates a polynomial at each point."""
    finite = torch.linalg.vander(torch.tensor(POINTS, dtype=torch.float64), N=terms)
    return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])
