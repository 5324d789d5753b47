"""A network as the workbench attacks it: by its scores alone."""

from functools import cached_property

import numpy as np
import torch

from oracle.core.explanation import Explanation
from oracle.core.images import Mask, Pixels
from oracle.core.workbench.attacking import Look
from oracle.core.workbench.features import Images, with_changes
from oracle.core.workbench.settings import Codes, Values
from oracle.core.workbench.trees import Judge
from oracle.engine.devices import full_precision
from oracle.engine.explainer import Explainer
from oracle.engine.models.classifier import Classifier
from oracle.engine.tensors import to_tensor

VALUES_IN_A_BATCH, GPU_FACTOR = 1_200_000, 16


class NetworkVictim:
    def __init__(self, classifier: Classifier, device: torch.device) -> None:
        self.framing, self._device = classifier.framing, device
        with full_precision():
            self._explainer = Explainer(classifier.to(device), Explanation())
            count = self._explainer.predict(self._explainer.fill).shape[1]
        self.classes = [classifier.class_name(label) for label in range(count)]

    @cached_property
    def _batch(self) -> int:
        return max(1, VALUES_IN_A_BATCH // self._explainer.fill.numel()) * (
            GPU_FACTOR if self._device.type == "cuda" else 1
        )

    def look(self, images: Images) -> Look:
        with full_precision():
            parts = (images[start : start + self._batch] for start in range(0, len(images), self._batch))
            scores = torch.cat([self._explainer.predict(to_tensor(list(part), self._device)) for part in parts])
        # In single precision a confident model gives exactly 1, which would leave the evolution nothing to go by.
        scores = scores.cpu().double()
        return Look(scores.softmax(1).numpy(), scores.numpy())

    def judge(self, image: Pixels) -> Judge:
        def probabilities(places: Codes, colours: Codes) -> Values:
            batches = (slice(start, start + self._batch) for start in range(0, len(places), self._batch))
            return np.concatenate(
                [self.look(with_changes(image, places[at], colours[at])).probabilities for at in batches]
            )

        return probabilities

    def mask(self, image: Pixels) -> Mask:
        with full_precision():
            return np.asarray(self._explainer.decide(to_tensor([image], self._device)).masks[0].cpu().numpy())
