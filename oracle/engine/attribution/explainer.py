"""From images to decisions: a label, and the mask of what it rests on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from oracle.core.explanation import Explanation
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.deep_lift import Attribution, DeepLift, IncompleteAttributionError
from oracle.engine.attribution.diagnosis import operations_without_rule
from oracle.engine.attribution.masks import blurred, decision_masks
from oracle.engine.attribution.verification import verified_masks
from oracle.engine.models.classifier import Classifier

BLUR_SIGMA = 10 / 224


@dataclass(frozen=True)
class Decisions:
    labels: Tensor  # (N,)
    probabilities: Tensor  # (N, classes)
    masks: Tensor  # bool (N, H, W)


class Explainer:
    """`method` is the one in use. Where that is not the one asked for, `note` says why."""

    def __init__(self, classifier: Classifier, explanation: Explanation) -> None:
        self.fill = classifier.mean_image()
        self.model = FastModel(classifier, self.fill)
        self.method, self.note = explanation.method, ""
        self._explanation = explanation
        self._deep_lift: DeepLift | None = None
        if self.method == "deeplift" and (cause := self._prepare_deep_lift()):
            self.method = "integrated-gradients"
            self.note = f"DeepLIFT cannot explain this model: {cause}. Integrated Gradients was used instead."
        if self.method != "deeplift":
            from oracle.engine.attribution import captum_methods  # importing Captum takes a second

            self._captum = captum_methods.method_named(self.method, self.model, self.fill)

    def decide(self, images: Tensor) -> Decisions:
        found = self.attribute(images)
        labels = found.logits.argmax(1)
        if self._explanation.recipe == "verified":
            masks = verified_masks(self.predict, images, found.maps, labels, self.fill)
        else:
            masks = decision_masks(found.maps, self._explanation.recipe)
        return Decisions(labels, found.logits.softmax(1), masks)

    def attribute(self, images: Tensor) -> Attribution:
        if self._deep_lift:
            return self._deep_lift.attribute(images)
        references = self._references(images)
        if self.method == "deeplift":
            pairs = zip(images.split(1), references.split(1), strict=True)
            parts = [DeepLift(self.model, reference).attribute(image) for image, reference in pairs]
            return Attribution(torch.cat([part.maps for part in parts]), torch.cat([part.logits for part in parts]))
        logits = self.predict(images)
        with torch.enable_grad():
            return Attribution(self._captum(images, references, logits.argmax(1)), logits)

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        return self.model.logits(images)

    def _references(self, images: Tensor) -> Tensor:
        match self._explanation.reference:
            case "blur":
                return blurred(images, BLUR_SIGMA)
            case "image-mean":
                return images.mean((2, 3), keepdim=True).expand_as(images).contiguous()
            case "black":
                return torch.zeros_like(images)
        return self.fill.expand_as(images).contiguous()

    def _prepare_deep_lift(self) -> str | None:
        """Try it on a fixed image, so that every worker of a run comes to the same answer. Gives the obstacle."""
        probe = torch.rand(self.fill.shape, generator=torch.Generator().manual_seed(0)).to(self.fill)
        if names := operations_without_rule(self.model.module, probe):
            return f"it has no rule for {', '.join(names)}"
        deep_lift = DeepLift(self.model, self._references(probe))
        try:
            deep_lift.attribute(probe)
        except IncompleteAttributionError as error:
            return error.cause
        if self._explanation.reference in ("mean", "black"):  # the same for every image, so it is kept
            self._deep_lift = deep_lift
        return None
