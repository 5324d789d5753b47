"""This module turns images into decisions: a label, and a mask of the pixels that the label rests on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from oracle.core.errors import InputError
from oracle.core.explanation import METHOD_DEFINITIONS, AttributionMethod, Explanation
from oracle.core.precision import FULL
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution import own
from oracle.engine.attribution.masks import apply_recipe
from oracle.engine.attribution.redoing import Attribution, IncompleteAttributionError, completed
from oracle.engine.attribution.references import References
from oracle.engine.definitions import function_of
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.copies import in_double, own_copy

WITHOUT_GRADIENTS = METHOD_DEFINITIONS["occlusion"]


@dataclass(frozen=True)
class Decisions:
    labels: Tensor  # (N,)
    probabilities: Tensor  # (N, classes)
    masks: Tensor  # bool (N, H, W)


class Explainer:
    """An explainer predicts each image's label and makes its mask.

    `method` names the attribution method in use. Where that is not the one that was asked for, `note` says why.
    `layers` names the inner layers that it reads, if it reads any. `own_method` is the user's function or Captum
    method, where the explanation names one.

    The model computes in the classifier's precision. An image whose evidence fails to add up there is explained again
    in 32 bits, and then in 64.
    """

    def __init__(self, classifier: Classifier, explanation: Explanation, own_method: Any = None) -> None:
        self.fill = classifier.mean_image()
        self._classifier, self._explanation, self._lock = classifier, explanation, threading.Lock()
        # What a method can explain is settled in full precision, where rounding cannot pass for a missing rule.
        self._finer: Explainer | None = (
            None if classifier.precision == FULL else Explainer(_in_full(classifier), explanation, own_method)
        )
        method, causes = METHOD_DEFINITIONS.get(getattr(self._finer, "method", ""), explanation.method_definition), []
        if explanation.is_own and own_method is None:
            raise InputError(f"These masks are made by {method.name}, which is not built in. Give it as --method.")
        if method.needs_gradients and not classifier.gives_gradients:
            causes.append(f"The model gives no gradient for its input, which {method.title} needs.")
            if not method.fallback or explanation.layers:
                raise InputError(f"{causes[0]} Use occlusion, or look for a detach or no_grad.")
            method = WITHOUT_GRADIENTS
        hooks_it = method.reads_layers and not explanation.is_own
        self.model = FastModel(own_copy(classifier, classifier) if hooks_it else classifier, self.fill)
        self._own = own.prepare(own_method, classifier, explanation.layer_names) if explanation.is_own else None
        self._recipe = explanation.recipe_definition
        self._references = References(explanation.reference_definition, self.fill)
        self._named_layers = explanation.layer_names
        while True:
            try:
                self._attribute = self._prepare(method)
                break
            except IncompleteAttributionError as error:
                if self._finer:
                    self._attribute = self._finer.attribute
                    causes.append(f"In {classifier.precision}, {error.cause}, so the masks were made in {FULL}.")
                    break
                if not method.fallback or self._named_layers:
                    raise
                causes.append(f"{method.title} cannot explain this model: {error.cause}.")
                method = METHOD_DEFINITIONS[method.fallback]
        self.method: str = method.name
        self.note: str = " ".join([*causes, f"{method.title} was used instead."]) if causes else ""
        self.layers: list[str] = getattr(self._attribute, "layers", [])
        if self._finer:
            self.note, self.layers = " ".join([self._finer.note, *causes]).strip(), self._finer.layers

    def decide(self, images: Tensor) -> Decisions:
        found = self.attribute(images)
        labels = found.logits.argmax(1)
        masks = apply_recipe(
            self._recipe, found.maps, predict=self.predict, images=images, labels=labels, fill=self.fill
        )
        return Decisions(labels, found.logits.softmax(1), masks)

    def attribute(self, images: Tensor) -> Attribution:
        """Return the logits of (N, C, H, W) images, and the attribution maps of their predicted classes."""
        if self.fill.dtype == torch.float64:
            return self._attribute(images)
        return completed(self._attribute, self._attribute_finely, images)

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        return self.model.logits(images)

    def _attribute_finely(self, image: Tensor) -> Attribution:
        with self._lock:
            self._finer = self._finer or Explainer(
                in_double(self._classifier), replace(self._explanation, method=self.method)
            )
        return self._finer.attribute(image.to(self._finer.fill.device).to(self._finer.fill.dtype))

    def _prepare(self, method: AttributionMethod) -> Callable[[Tensor], Attribution]:
        if self._own:
            return partial(_with_logits, self._own, self.model, self._references)
        available = {"example": self.fill, "references": self._references, "layers": self._named_layers}
        prepared = function_of(method, "attribution")(self.model, **{need: available[need] for need in method.needs})
        return prepared if method.gives_logits else partial(_with_logits, prepared, self.model, self._references)


def _in_full(classifier: Classifier) -> Classifier:
    copy = own_copy(classifier, classifier)
    copy.precision = FULL
    return copy


def _with_logits(
    maps_of: Callable[[Tensor, Tensor, Tensor], Tensor], model: FastModel, references: References, images: Tensor
) -> Attribution:
    """Predict each image's class, and explain it with a method that has to be given its targets."""
    with torch.no_grad():
        logits = model.logits(images)
    with torch.enable_grad():
        return Attribution(maps_of(images, references(images), logits.argmax(1)), logits)
