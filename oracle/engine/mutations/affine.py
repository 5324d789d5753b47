"""These mutations move pixels. Their matrices are in pixels, about the image's centre, with y pointing down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from kornia.geometry.transform import warp_affine
from numpy.typing import NDArray
from torch import Tensor

from oracle.core.errors import require_choice
from oracle.core.mutations import MUTATIONS, Parameters
from oracle.engine.definitions import function_of

Matrix = NDArray[np.float64]  # (3, 3), which acts on (x, y, 1)


def rotation(parameters: Parameters, width: int, height: int) -> Matrix:
    """Rotate anticlockwise for a positive angle."""
    angle, matrix = math.radians(parameters["degrees"]), np.eye(3)
    matrix[:2, :2] = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    return matrix


def scale(parameters: Parameters, width: int, height: int) -> Matrix:
    return np.diag([parameters["factor"], parameters["factor"], 1.0])


def shear(parameters: Parameters, width: int, height: int) -> Matrix:
    matrix = np.eye(3)
    matrix[{"x": (0, 1), "y": (1, 0)}[parameters["axis"]]] = parameters["slope"]
    return matrix


def translation(parameters: Parameters, width: int, height: int) -> Matrix:
    matrix = np.eye(3)
    matrix[:2, 2] = parameters["right"] * width, parameters["down"] * height
    return matrix


@dataclass(frozen=True)
class Movement:
    """A movement holds each image's affine map and its inverse, as (N, 2, 3) matrices."""

    there: Tensor
    back: Tensor

    @classmethod
    def of(cls, name: str, parameters: Sequence[Parameters], images: Tensor) -> Self:
        """Return the movement that the geometric mutation `name` makes on each of the (N, C, H, W) images."""
        require_choice("geometric mutation", name, (each.name for each in MUTATIONS.values() if each.geometric))
        matrix_of, (height, width) = function_of(MUTATIONS[name], "mutations"), images.shape[-2:]
        matrices = np.stack([_about_centre(matrix_of(each, width, height), width, height) for each in parameters])
        there, back = (
            torch.from_numpy(way[:, :2]).to(images.dtype).to(images.device)
            for way in (matrices, np.linalg.inv(matrices))
        )
        return cls(there, back)

    def forward(self, planes: Tensor) -> Tensor:
        return _warp(planes, self.there)

    def backward(self, planes: Tensor) -> Tensor:
        return _warp(planes, self.back)

    def shared_masks(self, masks: Tensor, mutated_masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Cut bool (N, H, W) masks to the region that both images show.

        Return the original's mask, the mutated mask mapped back to the original's frame, and the mutated mask in its
        own frame.
        """
        everything = torch.ones_like(masks, dtype=self.there.dtype)[:, None]
        returned, visible = _warp(torch.cat([mutated_masks[:, None], everything], 1), self.back).unbind(1)
        from_original = self.forward(everything)[:, 0] > 0.5
        return masks & (visible > 0.5), (returned > 0.5 * visible) & (visible > 0.5), mutated_masks & from_original


def _warp(planes: Tensor, matrices: Tensor) -> Tensor:
    return warp_affine(planes, matrices, (planes.shape[-2], planes.shape[-1]), align_corners=True)


def _about_centre(matrix: Matrix, width: int, height: int) -> Matrix:
    """Convert a matrix about the image's centre to one about its top left pixel."""
    matrix = np.array(matrix, dtype=float)
    centre = np.array([width - 1, height - 1]) / 2
    matrix[:2, 2] += centre - matrix[:2, :2] @ centre
    return matrix
