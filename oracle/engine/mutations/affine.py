import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from kornia.geometry.transform import warp_affine
from numpy.typing import NDArray
from torch import Tensor

from oracle.core.mutations import Parameters


@dataclass(frozen=True)
class Movement:
    """Where each image's pixels go, as (N, 2, 3) matrices, and the way back."""

    there: Tensor
    back: Tensor

    @classmethod
    def of(cls, name: str, parameters: Sequence[Parameters], images: Tensor) -> Self:
        height, width = images.shape[-2:]
        matrices = np.stack([_matrix(name, each, width, height) for each in parameters])
        there, back = (torch.from_numpy(way[:, :2]).to(images) for way in (matrices, np.linalg.inv(matrices)))
        return cls(there, back)

    def forward(self, planes: Tensor) -> Tensor:
        return _warp(planes, self.there)

    def shared_masks(self, masks: Tensor, mutated_masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Cut to what both images show: both masks in the original's frame, and the mutated one in its own."""
        everything = torch.ones_like(masks, dtype=self.there.dtype)[:, None]
        returned, visible = _warp(torch.cat([mutated_masks[:, None], everything], 1), self.back).unbind(1)
        from_original = self.forward(everything)[:, 0] > 0.5
        return masks & (visible > 0.5), (returned > 0.5 * visible) & (visible > 0.5), mutated_masks & from_original


def _warp(planes: Tensor, matrices: Tensor) -> Tensor:
    return warp_affine(planes, matrices, (planes.shape[-2], planes.shape[-1]), align_corners=True)


def _matrix(name: str, parameters: Parameters, width: int, height: int) -> NDArray[np.float64]:
    """In pixels, about the image's centre, with y pointing down. A positive angle turns anticlockwise."""
    matrix = np.eye(3)
    if name == "rotation":
        angle = math.radians(parameters["degrees"])
        matrix[:2, :2] = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    elif name == "scale":
        matrix[:2, :2] *= parameters["factor"]
    elif name == "shear":
        matrix[(0, 1) if parameters["axis"] == "x" else (1, 0)] = parameters["slope"]
    else:
        matrix[:2, 2] = parameters["right"] * width, parameters["down"] * height
    centre = np.array([width - 1, height - 1]) / 2
    matrix[:2, 2] += centre - matrix[:2, :2] @ centre
    return matrix
