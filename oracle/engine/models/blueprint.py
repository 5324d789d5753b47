"""A blueprint says how to build a named architecture or fetch its weights, and how it takes its images."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from oracle.engine.models.classifier import Preprocessing


@dataclass(frozen=True)
class Blueprint:
    build: Callable[..., nn.Module]  # `build(classes, side=None)` gives the network with random weights
    download: Callable[[], nn.Module] | None
    preprocessing: Preprocessing
    imagenet_subset: str | None = None
    takes_options: bool = False  # whether `build` also takes timm's keywords
    classes: tuple[str, ...] = ()  # of its published weights, where those name them
    multi_label: bool | None = None  # None where its publisher does not say


def hub_address() -> str:
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co")
