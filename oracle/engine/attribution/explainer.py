"""This module turns images into decisions: a label, and a mask of the pixels that the label rests on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from oracle.core.explanation import METHOD_DEFINITIONS, AttributionMethod, Explanation
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.deep_lift import Attribution, IncompleteAttributionError
from oracle.engine.attribution.masks import apply_recipe
from oracle.engine.attribution.references import References
from oracle.engine.definitions import function_of
from oracle.engine.models.classifier import Classifier


@dataclass(frozen=True)
class Decisions:
    labels: Tensor  # (N,)
    probabilities: Tensor  # (N, classes)
    masks: Tensor  # bool (N, H, W)


class Explainer:
    """An explainer predicts each image's label and makes its mask.

    `method` names the attribution method in use. Where that is not the one that was asked for, `note` says why.
    """

    def __init__(self, classifier: Classifier, explanation: Explanation) -> None:
        self.fill = classifier.mean_image()
        self.model = FastModel(classifier, self.fill)
        self._recipe = explanation.recipe_definition
        self._references = References(explanation.reference_definition, self.fill)
        method = explanation.method_definition
        self.method, self.note = method.name, ""
        try:
            self._attribute = self._prepare(method)
        except IncompleteAttributionError as error:
            if not method.fallback:
                raise
            fallback = METHOD_DEFINITIONS[method.fallback]
            self.method = fallback.name
            self.note = f"{method.title} cannot explain this model: {error.cause}. {fallback.title} was used instead."
            self._attribute = self._prepare(fallback)

    def decide(self, images: Tensor) -> Decisions:
        found = self.attribute(images)
        labels = found.logits.argmax(1)
        masks = apply_recipe(
            self._recipe, found.maps, predict=self.predict, images=images, labels=labels, fill=self.fill
        )
        return Decisions(labels, found.logits.softmax(1), masks)

    def attribute(self, images: Tensor) -> Attribution:
        """Return the logits of (N, C, H, W) images, and the attribution maps of their predicted classes."""
        return self._attribute(images)

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        return self.model.logits(images)

    def _prepare(self, method: AttributionMethod) -> Callable[[Tensor], Attribution]:
        available = {"example": self.fill, "references": self._references}
        prepared = function_of(method, "attribution")(self.model, **{need: available[need] for need in method.needs})
        return prepared if method.gives_logits else partial(_with_logits, prepared, self.model, self._references)


def _with_logits(
    maps_of: Callable[[Tensor, Tensor, Tensor], Tensor], model: FastModel, references: References, images: Tensor
) -> Attribution:
    """Predict each image's class, and explain it with a method that has to be given its targets."""
    with torch.no_grad():
        logits = model.logits(images)
    with torch.enable_grad():
        return Attribution(maps_of(images, references(images), logits.argmax(1)), logits)
