"""This module finds a model's labels and decision masks, without any mutation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack

import torch
from torch import Tensor

from oracle.core.imaging.images import Pixels
from oracle.core.imaging.overlays import MISSING_COLOUR, highlighted
from oracle.core.reporting.words import counted
from oracle.core.runs.settings import RunSettings
from sightjury.choices import Method, masks_of
from sightjury.options import Images, Model, ModelOptions, feedback_of, precision_of
from sightjury.subjects import open_subject
from sightjury.text import table_as_text

if TYPE_CHECKING:
    from oracle.core.reporting.document import ReportTable

MOST_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Decisions:
    """Decisions hold what a model predicts for each image, and what it relied on. The tensors are on the CPU."""

    labels: Tensor  # (N,) class numbers
    masks: Tensor  # bool (N, H, W), over the model's input
    confidences: Tensor  # (N,), each label's probability
    label_names: list[str]
    sources: list[str]  # each image's file name, or its position as in `#0`
    method: str  # the attribution method that was used
    _first_images: Sequence[Pixels] = field(default=(), compare=False)  # as the model saw them, for a notebook

    def __repr__(self) -> str:
        return table_as_text(self._table(MOST_SHOWN))

    def _repr_html_(self) -> str:
        from sightjury.display import decisions_as_html

        shown = zip(self._first_images, self.masks, strict=False)
        pictures = [highlighted(image, mask.numpy(), MISSING_COLOUR) for image, mask in shown]
        return decisions_as_html(self._table(len(pictures)), pictures)

    def _table(self, shown: int) -> "ReportTable":
        from oracle.core.reporting.document import ReportTable, percent

        title, columns = f"Decisions on {counted(len(self.sources), 'image{s}')}", ["Label", "Confidence", "Mask area"]
        which = f"These are the first {shown}. " if shown < len(self.sources) else ""
        table = ReportTable("decisions", title, ["Image", *columns], f"{which}The masks' method is “{self.method}”.")
        for at, source in enumerate(self.sources[:shown]):
            shares = self.confidences[at].item(), self.masks[at].float().mean().item()
            table.add(source, self.label_names[at], *map(percent, shares))
        return table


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
            first = [subject.classifier.framing.frame(subject.read(at)) for at in range(len(sources))[:MOST_SHOWN]]
    labels, found_masks, confidences = map(torch.cat, zip(*parts, strict=True))
    names = [subject.classifier.class_name(label) for label in labels.tolist()]
    return Decisions(labels, found_masks, confidences, names, sources, runner.facts.method, first)
