"""This module sets the engine's own fast paths beside the plain way and torch.compile, on one core and one image."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from unittest.mock import patch

import click
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.inputs import MODEL
from evalsite.cli.output import json_option, print_json, print_rows
from oracle.core.model_spec import ModelSpec
from oracle.engine.acceleration import winograd
from oracle.engine.acceleration.convolution import FixedConvolution, Geometry
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.masks import REGIONS_SIGMA, blurred, blurred_by_matrices
from oracle.engine.models.loading import load_classifier

Model = Callable[[Tensor], Tensor]
ROUNDS = 15


def milliseconds(**contenders: Callable[[], object]) -> dict[str, float]:
    """Return each contender's median time, over rounds in which they alternate."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS + 1):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            times[name].append(1000 * (time.perf_counter() - start))
    return {f"{name}_ms": median(each[1:]) for name, each in times.items()}


def passes(name: str) -> dict[str, float]:
    """Time a pass forward, and one forward and back to the image. torch.compile needs a C++ compiler."""
    plain = load_classifier(ModelSpec(name))
    image = torch.rand_like(plain.mean_image())
    models: dict[str, Model] = {"plain": plain, "own": FastModel(plain, image)}
    models["compiled"] = torch.compile(plain, options={"freezing": True})

    @torch.no_grad()
    def forward(model: Model) -> None:
        model(image)

    def gradient(model: Model) -> None:
        leaf = image.clone().requires_grad_()
        torch.autograd.grad(model(leaf)[0, 0], leaf)

    start = time.perf_counter()
    forward(models["compiled"])
    gradient(models["compiled"])
    result = {"compiling_seconds": time.perf_counter() - start}
    for work in (forward, gradient):
        result |= milliseconds(**{f"{kind}_{work.__name__}": partial(work, model) for kind, model in models.items()})
    return result


def parts() -> dict[str, float]:
    """Time a 3 x 3 convolution of a ResNet's third stage, and the blur of one map."""
    weight, plane = torch.randn(256, 256, 3, 3), torch.rand(1, 1, 224, 224)
    cells = torch.rand(1, 256, 14, 14).contiguous(memory_format=torch.channels_last)
    with patch.object(winograd, "SUITS_PROCESSOR", True):
        fixed = FixedConvolution(weight, None, Geometry(padding=(1, 1)), (cells.shape, cells.shape))
    return milliseconds(
        plain_convolution=lambda: F.conv2d(cells, fixed.weight, padding=1),
        winograd_convolution=lambda: fixed(cells),
        kornia_blur=lambda: blurred(plane, REGIONS_SIGMA),
        matrix_blur=lambda: blurred_by_matrices(plane, REGIONS_SIGMA),
    )


@click.command()
@click.option("--model", default=MODEL, show_default=True)
@json_option
def main(model: str, as_json: bool) -> None:
    torch.set_num_threads(1)
    result = parts() | passes(model)
    if as_json:
        print_json(result)
    else:
        print_rows({key: f"{value:.1f}" for key, value in result.items()})


if __name__ == "__main__":
    main()
