"""This module holds the options and helpers of the commands that load images and a model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.output import encoding_option, in_words, json_option, print_reading, progress, seed_option, warn
from evalsite.cli.site_options import Command
from oracle.core.errors import InputError
from oracle.core.explanation import METHODS, RECIPES, REFERENCES, Explanation, choose_explanation
from oracle.core.model_spec import ModelSpec, parse_channels, parse_class_names, split_model_argument
from oracle.core.readers.image_reading import PIXEL_ORDERS, ImageReading
from oracle.core.readers.image_set import ImageSet, open_images
from oracle.core.readers.tables import read_file
from oracle.core.readers.text import decode
from oracle.core.reporting.words import counted
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.plan import control_sources
from oracle.core.runs.records import ControlRecord
from oracle.core.runs.settings import RunSettings

if TYPE_CHECKING:
    from oracle.engine.models.classifier import Classifier
    from oracle.engine.runs.runner import Runner

EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
device_option = click.option("--device", default="auto", help="cpu, cuda or cuda:1; auto takes a GPU if there is one.")


def _with_options(command: Command, options: tuple[Any, ...]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def weights_options(command: Command) -> Command:
    options = (
        click.option("--weights", type=EXISTING, help="Safetensors or a state dict, for the architecture in --model."),
        click.option("--classes", type=EXISTING, help="A text file with one class name on each line."),
        click.option("--size", type=int, help="The model's input size, where it is not the architecture's usual one."),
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
            help="A timm or torchvision name, NAME:WEIGHTS_FILE, a file from `sightjury train`, or module:factory.",
        ),
        weights_options,
        image_options,
        click.option("--recipe", type=click.Choice(list(RECIPES)), help="How maps become masks. [default: regions]"),
        click.option(
            "--method",
            type=click.Choice(list(METHODS)),
            help="The attribution method. [default: layers, or deeplift for another recipe]",
        ),
        click.option("--reference", type=click.Choice(list(REFERENCES)), help="What it compares with. [default: mean]"),
        click.option("--layers", help="The inner layers to read, with commas between. [default: found in the model]"),
        device_option,
        click.option(
            "--batch-size", type=click.IntRange(1), help="On a GPU. A CPU gives each core one image at a time."
        ),
        seed_option,
        json_option,
    )
    return _with_options(command, options)


@dataclass(frozen=True)
class Subject:
    """A subject is the model under test and its images, loaded as `model_options` specify."""

    images: ImageSet
    spec: ModelSpec
    classifier: "Classifier"
    options: dict[str, Any]

    def read(self, source: int) -> bytes:
        return self.images.read_at(source)

    def readings(self) -> dict[str, Any]:
        """Return how the images and the model were read, as keys of a command's JSON."""
        return {"reading": self.images.as_read.as_json(), "model_reading": self.classifier.as_read.as_json()}

    def check_labels(self, runner: "Runner") -> LabelCheck | None:
        """Measure the model's accuracy, and warn at once if it is near chance."""
        check = runner.check_labels([entry.label for entry in self.images.entries], self.read)
        for warning in check.warnings if check else ():
            warn(warning)
        return check

    def runner(self, settings: RunSettings, styles: dict[str, bytes] | None = None) -> "Runner":
        from oracle.engine.devices import pick_device
        from oracle.engine.runs.runner import Runner
        from oracle.engine.runs.scheduling import Scheduler

        device = pick_device(self.options["device"])
        scheduler = Scheduler(device, self.options["batch_size"])
        runner = Runner(self.classifier, settings, device, styles=styles, scheduler=scheduler)
        if runner.facts.note:
            warn(runner.facts.note)
        return runner


def explanation_of(options: dict[str, Any], calibration: CalibratedThreshold | None = None) -> Explanation:
    explanation, notice = choose_explanation(
        **{name: options[name] for name in ("method", "recipe", "reference", "layers")},
        has_threshold=options.get("threshold") is not None,
        calibrated=calibration.explanation if calibration else None,
    )
    if notice:
        warn(notice)
    return explanation


@contextmanager
def reading(path: Path, options: dict[str, Any] | None = None) -> Iterator[ImageSet]:
    with ExitStack() as stack:
        with progress("Reading images") as report:
            images = stack.enter_context(open_images(path, report, ImageReading.of(options or {})))
        for file in images.skipped:
            warn(f"Skipped {file.name}: {file.reason}")
        print_reading(path, images.as_read)
        yield images


def spec_of(options: dict[str, Any]) -> ModelSpec:
    name, weights = split_model_argument(options["model"])
    if weights and options["weights"]:
        raise InputError("Give the weights in --model or in --weights, not in both.")
    file = options["classes"]
    names = file and parse_class_names(decode(str(file), read_file(file), options["encoding"])[0])
    normalising = parse_channels("mean", options["mean"]), parse_channels("standard deviation", options["std"])
    return ModelSpec(
        name,
        weights or options["weights"],
        options["size"],
        *normalising,
        names,
        options["channels"],
        options["output"],
        options["weights_key"],
    )


@contextmanager
def subject_of(options: dict[str, Any]) -> Iterator[Subject]:
    spec = spec_of(options)
    with reading(options["images"], options) as images:
        from oracle.engine.models.loading import load_classifier

        classifier = load_classifier(spec, allow_code=True, size_hint=images.native_side())
        print_reading(spec.title, classifier.as_read)
        yield Subject(images, spec, classifier, options)


def check_masks(subject: Subject, runner: "Runner", settings: RunSettings, *, pairs: int) -> list[ControlRecord]:
    sources, records = control_sources(len(subject.images.entries), pairs, settings), []
    with progress("Checking masks") as report:
        for record in runner.controls(sources, subject.read):
            records.append(record)
            report(len(records), len(sources))
    return records


def accuracy_row(check: LabelCheck | None) -> dict[str, object]:
    if check is None or not check.inputs:
        return {}
    return {"Accuracy": f"{in_words(check.accuracy, '.1%')} on {counted(check.inputs, 'labelled image{s}')}"}
