"""This module lets the workbench attack a network, by its scores alone."""

from collections.abc import Sequence

import numpy as np
import torch

from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.imaging.images import Mask, Pixels
from oracle.core.numeric import Codes, Values
from oracle.core.provenance import Provenance
from oracle.core.workbench.attacking import Look
from oracle.core.workbench.features import Images, with_changes
from oracle.core.workbench.trees import Judge
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.batching import Batcher
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.training import own_split
from oracle.engine.precision import full_precision
from oracle.engine.provenance import provenance_of
from oracle.engine.tensors import to_tensor


class NetworkVictim:
    def __init__(self, classifier: Classifier, device: torch.device) -> None:
        self.framing, self._classifier, self._device = classifier.framing, classifier, device
        with full_precision():
            self._explainer = Explainer(classifier.to(device), DEFAULT_EXPLANATION)
            count = self._explainer.predict(self._explainer.fill).shape[1]
        self.classes = [classifier.class_name(label) for label in range(count)]
        self.aliases = classifier.aliases
        self._batcher = Batcher.fitting(classifier, self._explainer.fill)

    def provenance(self, data: str) -> Provenance:
        return provenance_of(self._classifier, self._device, data)

    def held_out(self, labels: Sequence[str]) -> list[int] | None:
        """Return the held-out images' positions, or None unless the network was trained or hardened on this set."""
        parts = own_split(self._classifier, labels)
        return parts[0] if parts else None

    def look(self, images: Images) -> Look:
        with full_precision():
            parts = self._batcher.map(lambda part: self._explainer.predict(to_tensor(list(part), self._device)), images)
        # In single precision a confident model gives exactly 1, so the evolution could not rank its candidates.
        scores = torch.cat(parts).cpu().double()
        return Look(scores.softmax(1).numpy(), scores.numpy())

    def judge(self, image: Pixels) -> Judge:
        def probabilities(places: Codes, colours: Codes) -> Values:
            batches = self._batcher.split(np.arange(len(places)))
            return np.concatenate(
                [self.look(with_changes(image, places[at], colours[at])).probabilities for at in batches]
            )

        return probabilities

    def mask(self, image: Pixels) -> Mask:
        with full_precision():
            return np.asarray(self._explainer.decide(to_tensor([image], self._device)).masks[0].cpu().numpy())
