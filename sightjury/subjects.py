"""A subject is a model under test with its images, loaded from whatever forms the caller has them in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from oracle.core.errors import InputError
from oracle.core.imaging.images import decode_image
from oracle.core.model_spec import InputHint, ModelSpec
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.image_set import ImageSet, open_images
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.plan import control_sources
from oracle.core.runs.records import ControlRecord
from oracle.core.runs.settings import RunSettings
from sightjury.feedback import Feedback
from sightjury.options import device_of, explained_label, is_path, path_of, spec_of

if TYPE_CHECKING:
    from oracle.engine.models.classifier import Classifier
    from oracle.engine.runs.runner import Runner
    from sightjury.live_images import Needed


@dataclass(frozen=True)
class Opened:
    images: ImageSet
    are_model_inputs: bool = False
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Subject:
    images: ImageSet
    spec: ModelSpec
    classifier: "Classifier"
    options: Mapping[str, Any]
    feedback: Feedback

    def read(self, source: int) -> bytes:
        return self.images.read_at(source)

    def readings(self) -> dict[str, Any]:
        """Return how the images and the model were read, as keys of a command's JSON."""
        return {"reading": self.images.as_read.as_json(), "model_reading": self.classifier.as_read.as_json()}

    def runner(self, settings: RunSettings, **more: Any) -> "Runner":
        from oracle.engine.runs.runner import Runner
        from oracle.engine.runs.scheduling import Scheduler

        device, size = device_of(self.options, self.feedback), self.options.get("batch_size")
        if size is not None and size < 1:
            raise InputError("The batch size must be 1 or more.")
        runner = Runner(self.classifier, settings, device, scheduler=Scheduler(device, size), **more)
        if runner.facts.note:
            self.feedback.warn(runner.facts.note)
        return runner

    def check_labels(self, runner: "Runner") -> LabelCheck | None:
        """Measure the model's accuracy, and warn at once if it is near chance."""
        check = runner.check_labels([entry.label for entry in self.images.entries], self.read)
        for warning in check.warnings if check else ():
            self.feedback.warn(warning)
        return check

    def check_masks(self, runner: "Runner", settings: RunSettings, *, pairs: int) -> list[ControlRecord]:
        sources, records = control_sources(len(self.images.entries), pairs, settings), []
        with self.feedback.progress("Checking masks") as report:
            for record in runner.controls(sources, self.read):
                records.append(record)
                report(len(records), len(sources))
        return records


@contextmanager
def open_subject(
    model: Any, images: Any, options: Mapping[str, Any], feedback: Feedback, seed: int, needed: "Needed | None" = None
) -> Iterator[Subject]:
    spec = spec_of(model, options)
    with opened(images, options, feedback, seed, needed) as found:
        classifier, named = classifier_for(model, spec, found)
        feedback.read(spec.title, classifier.as_read)
        yield Subject(named, spec, classifier, options, feedback)


@contextmanager
def opened(
    images: Any, options: Mapping[str, Any], feedback: Feedback, seed: int = 0, needed: "Needed | None" = None
) -> Iterator[Opened]:
    with ExitStack() as stack:
        with feedback.progress("Reading images") as report:
            if is_path(images):
                found = Opened(stack.enter_context(open_images(path_of(images), report, ImageReading.of(options))))
            else:
                from sightjury.live_images import open_live

                live = open_live(images, report, seed, needed, multi_label=bool(explained_label(options)))
                found = Opened(**vars(stack.enter_context(live)))
        for file in found.images.skipped:
            feedback.warn(f"Skipped {file.name}: {file.reason}")
        feedback.read(images if is_path(images) else "The images", found.images.as_read)
        yield found


def classifier_for(model: Any, spec: ModelSpec, found: Opened) -> tuple["Classifier", ImageSet]:
    """Load or wrap the model. Return it and the images, whose numeric labels may have become its class names."""
    import torch

    from oracle.engine.models.loading import load_classifier, wrap_model

    first = decode_image(found.images.read_at(0))
    hint = InputHint(first.height, first.width, len(first.getbands()), found.are_model_inputs)
    hints: dict[str, Any] = {"size_hint": found.images.native_side(), "hint": hint}
    with torch.inference_mode(False), torch.random.fork_rng(devices=()):
        classifier = (
            load_classifier(spec, allow_code=True, **hints) if is_path(model) else wrap_model(model, spec, **hints)
        )
    framing = classifier.framing
    if found.are_model_inputs and (framing.height, framing.width) == (hint.height, hint.width):
        classifier.preprocessing = replace(classifier.preprocessing, framing=replace(framing, crop=1.0))
    elif found.are_model_inputs and not spec.size:
        classifier.as_read.warnings.append(
            f"It takes {framing.width} × {framing.height} images, so the tensors of {hint.width} × {hint.height} were "
            f"scaled and cropped like photographs. To keep them whole, set --size to {hint.height, hint.width}."
        )
    return classifier, with_class_names(found, classifier)


def with_labels(images: ImageSet, labels: Sequence[str]) -> ImageSet:
    if len(labels) != len(images.entries):
        raise InputError(f"There are {len(labels):,} labels for {len(images.entries):,} images.")
    return replace(
        images, entries=[replace(each, label=text) for each, text in zip(images.entries, labels, strict=True)]
    )


def with_class_names(found: Opened, classifier: "Classifier") -> ImageSet:
    """Turn a Dataset's class numbers into its names, if the model has those names or none of its own."""
    from sightjury.labels import presence_of

    count, column = max(2, classifier.outputs), 1 if classifier.scores.column is None else classifier.scores.column
    given = [entry.label for entry in found.images.entries]
    if (presences := [presence_of(column, each) for each in given]) != given:
        return with_labels(found.images, presences)
    if not classifier.classes and len(found.classes) == count:
        classifier.classes = found.classes
        classifier.as_read.notes.append("Its classes were taken to be those of the Dataset.")
    if not found.classes or not classifier.classes:
        return found.images
    try:
        classifier.match(found.classes, count)
    except InputError:
        return found.images
    names = {str(number): name for number, name in enumerate(found.classes)}
    return with_labels(found.images, [names.get(entry.label, entry.label) for entry in found.images.entries])
