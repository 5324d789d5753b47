"""This module holds the options and helpers of the commands that load images and a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from evalsite.cli.output import Terminal, encoding_option, json_option, seed_option, warn
from evalsite.cli.site_options import Command
from oracle.core.explanation import METHODS, RECIPES, REFERENCES, choose_explanation
from oracle.core.precision import FULL, PRECISION_HELP, PRECISIONS
from oracle.core.readers.image_reading import PIXEL_ORDERS
from oracle.core.readers.image_set import ImageSet
from oracle.core.reporting.words import counted
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.calibration import CalibratedThreshold
from sightjury.options import ModelOptions
from sightjury.subjects import opened

EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
device_option = click.option("--device", default="auto", help="cpu, cuda, cuda:1 or mps; auto takes a GPU that works.")
precision_option = click.option("--precision", type=click.Choice(list(PRECISIONS)), default=FULL, help=PRECISION_HELP)


class _ChoiceOrCode(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value) if ":" in value else super().convert(value, param, ctx)


def _with_options(command: Command, options: tuple[Any, ...]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def weights_options(command: Command) -> Command:
    options = (
        click.option("--weights", type=EXISTING, help="Safetensors or a state dict, for the architecture in --model."),
        click.option("--classes", type=EXISTING, help="A text file with one class name on each line."),
        click.option("--size", metavar="SIDE|HxW", help="The model's input size, where it is not the usual one."),
        click.option("--explain", metavar="LABEL", help="The one label to test in a multi-label model."),
        click.option("--channels", type=int, help="1 for grey or 3 for colour, where the model does not show it."),
        click.option("--output", default="", help="Which of the model's outputs holds its scores: a key, or 0, 1..."),
        click.option("--weights-key", default="", help="Which of a checkpoint's sets of weights: state_dict, say."),
        click.option("--mean", default="", help="Normalising, for pixels from 0 to 1: 0.485,0.456,0.406."),
        click.option("--std", default="", help="Normalising: 0.229,0.224,0.225."),
    )
    return _with_options(command, options)


def image_options(command: Command) -> Command:
    options: tuple[Any, ...] = (
        click.option("--labels-from", default="", help="Where sources disagree: folders, tables, none, or one table."),
        click.option("--label-column", default="", help="The table's column, or the npz array, that holds labels."),
        click.option("--class-level", default="", help="Which nested folder is the class: 1 is the outermost; or all."),
        click.option("--pixel-order", type=click.Choice(list(PIXEL_ORDERS)), help="Of flat rows of colour pixels."),
        click.option(
            "--pixel-range", default="", help="The values of black and white: 0,4095.  [default: from the data]"
        ),
        encoding_option,
    )
    return _with_options(command, options)


def model_options(command: Command) -> Command:
    options: tuple[Any, ...] = (
        click.argument("images", type=click.Path(path_type=Path)),
        click.option(
            "--model",
            required=True,
            help="A timm or torchvision name, NAME:WEIGHTS_FILE, a Hugging Face id or folder, an ONNX file, "
            "a file from `sightjury train`, or module:factory.",
        ),
        weights_options,
        image_options,
        click.option("--recipe", type=click.Choice(list(RECIPES)), help="How maps become masks. [default: regions]"),
        click.option(
            "--method",
            type=_ChoiceOrCode(list(METHODS)),
            help="The attribution method, or module:function. [default: layers, or deeplift for another recipe]",
        ),
        click.option("--reference", type=click.Choice(list(REFERENCES)), help="What it compares with. [default: mean]"),
        click.option("--layers", help="The inner layers to read, with commas between. [default: found in the model]"),
        device_option,
        precision_option,
        click.option(
            "--batch-size", type=click.IntRange(1), help="On a GPU. A CPU gives each core one image at a time."
        ),
        seed_option,
        json_option,
    )
    return _with_options(command, options)


@contextmanager
def reading(path: Path, options: dict[str, Any] | None = None) -> Iterator[ImageSet]:
    with opened(path, options or {}, Terminal()) as found:
        yield found.images


def shared_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that the library takes under the same names, and have it speak as a command does."""
    return {name: options[name] for name in ModelOptions.__annotations__ if name in options} | {"feedback": Terminal()}


def mask_choices(options: dict[str, Any], calibration: CalibratedThreshold | None = None) -> dict[str, Any]:
    """Return the library's arguments for masks. Flags that meant the paper's masks in release 1 still mean them."""
    given = {name: options[name] for name in ("method", "recipe", "reference", "layers")}
    if ":" in (given["method"] or ""):
        return given
    explanation, notice = choose_explanation(
        **given,
        has_threshold=options.get("threshold") is not None,
        calibrated=calibration.explanation if calibration else None,
    )
    if notice:
        warn(notice)
    return vars(explanation)


def accuracy_row(check: LabelCheck | None) -> dict[str, object]:
    if check is None or not check.inputs:
        return {}
    return {"Accuracy": f"{check.accuracy.in_words('.1%')} on {counted(check.inputs, 'labelled image{s}')}"}
