"""This module finds a model's labels and decision masks, without any mutation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Unpack

import torch
from torch import Tensor

from oracle.core.runs.settings import RunSettings
from sightjury.choices import Method, masks_of
from sightjury.options import Images, Model, ModelOptions, feedback_of, precision_of
from sightjury.subjects import open_subject


@dataclass(frozen=True)
class Decisions:
    """Decisions hold what a model predicts for each image, and what it relied on. The tensors are on the CPU."""

    labels: Tensor  # (N,) class numbers
    masks: Tensor = field(repr=False)  # bool (N, H, W), over the model's input
    confidences: Tensor  # (N,), each label's probability
    label_names: list[str]
    sources: list[str]  # each image's file name, or its position as in `#0`
    method: str  # the attribution method that was used


def decide(
    model: Model,
    images: Images,
    *,
    method: "Method | None" = None,
    recipe: str | None = None,
    reference: str | None = None,
    layers: str | Sequence[str] | None = None,
    **options: Unpack[ModelOptions],
) -> Decisions:
    """Return each image's label, and a mask of the regions that the label rests on. The arguments are `audit`'s."""
    feedback = feedback_of(options, ModelOptions.__annotations__, decide)
    with feedback.wording_errors():
        masks = masks_of(method, recipe, reference, layers)
        # The settings require a mutation, which is not used.
        settings = RunSettings(("blur",), explanation=masks.explanation, precision=precision_of(options))
        with (
            open_subject(model, images, options, feedback, 0) as subject,
            subject.runner(settings, own_method=masks.own_method) as runner,
            feedback.progress("Making masks") as report,
        ):
            sources, parts, done = [entry.name for entry in subject.images.entries], [], 0
            for found in runner.decisions(range(len(sources)), subject.read):
                parts.append((found.labels, found.masks, found.probabilities.amax(1)))
                report(done := done + len(found.labels), len(sources))
    labels, found_masks, confidences = map(torch.cat, zip(*parts, strict=True))
    names = [subject.classifier.class_name(label) for label in labels.tolist()]
    return Decisions(labels, found_masks, confidences, names, sources, runner.facts.method)
