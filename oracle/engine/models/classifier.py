from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oracle.core.imaging.images import Framing
from oracle.core.numeric import Codes
from oracle.core.precision import FULL
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.classes import match_labels
from oracle.engine.models.outputs import ScoreReading
from oracle.engine.precision import computing_in


@dataclass(frozen=True)
class Preprocessing:
    framing: Framing
    mean: tuple[float, ...] | None = None  # None: the network takes pixels from 0 to 1 as they are
    std: tuple[float, ...] | None = None

    def __str__(self) -> str:
        framing = self.framing
        text = f"{framing.width} × {framing.height}, {'grey' if framing.channels == 1 else 'colour'}"
        text += f", central {framing.crop:.0%}, {framing.interpolation}"
        for name, values in (("mean", self.mean), ("std", self.std)):
            text += f", {name} {' '.join(f'{value:.3f}' for value in values)}" if values else ""
        return text


class Classifier(nn.Module):
    """A classifier is a network with its normalising built in. It takes (N, C, H, W) pixels from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, preprocessing: Preprocessing, classes: Sequence[str] = ()) -> None:
        super().__init__()
        self.network, self.preprocessing, self.classes = network, preprocessing, tuple(classes)
        self.about: dict[str, Any] = {}  # its weights file's metadata: the architecture, and how it was trained
        self.scores, self.as_read = ScoreReading(), AsRead()  # probing the network sets both
        self.gives_gradients = True
        self.precision = FULL
        self.outputs = 0  # how many scores the network gives
        self.multi_label: bool | None = None  # whether each has a probability of its own; None where nothing shows it
        self.all_labels: Sequence[str] = ()  # the names of all, where `scores` picks one
        self.cannot_harden = ""  # the reason, if there is one
        self.aliases: Sequence[Sequence[str]] = ()  # other names for each class, such as ImageNet's synset ids
        self.register_buffer("mean", torch.tensor(preprocessing.mean or (0.0,)).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(preprocessing.std or (1.0,)).view(1, -1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        with computing_in(self.precision, pixels.device):
            logits = self.scores.logits(self.network, (pixels - self.mean) / self.std)
        return logits if self.precision == FULL else logits.float()

    @property
    def framing(self) -> Framing:
        return self.preprocessing.framing

    def mean_image(self) -> Tensor:
        """Return a (1, C, H, W) image of the colour that normalises to zero, or of mid-grey without normalising."""
        colour = self.mean if self.preprocessing.mean else torch.full_like(self.mean, 0.5)
        return colour.expand(1, self.framing.channels, self.framing.height, self.framing.width).contiguous()

    def class_name(self, label: int) -> str:
        return self.classes[label] if label < len(self.classes) else f"class {label}"

    def match(self, labels: Sequence[str], count: int) -> tuple[Codes, list[str]]:
        """Return each label's number among the `count` classes, or -1, and warnings. See `match_labels`."""
        if self.scores.column is None or set(labels) <= {"0", "1", "", *self.classes}:
            return match_labels(labels, self.classes, count, self.aliases)
        numbers, warnings = match_labels(labels, self.all_labels, self.outputs)
        return np.where(numbers < 0, -1, numbers == self.scores.column), warnings
