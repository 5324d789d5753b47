"""This module measures a model's accuracy on a sample of labelled images, before a run spends its time on them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from oracle.core.errors import InputError
from oracle.core.runs.accuracy import LabelCheck
from oracle.engine.devices import full_precision
from oracle.engine.models.classifier import Classifier
from oracle.engine.tensors import to_tensor

MOST_CHECKED, BATCH = 60, 4


def check_labels(
    classifier: Classifier, labels: Sequence[str], read: Callable[[int], bytes], seed: int
) -> LabelCheck | None:
    """Return the check on up to MOST_CHECKED images, drawn at random, or None if no image has a label."""
    if not (labelled := [at for at, label in enumerate(labels) if label]):
        return None
    with torch.no_grad(), full_precision():
        count = classifier(classifier.mean_image()).shape[1]
        try:
            truth, notes = classifier.match([labels[at] for at in labelled], count)
        except InputError as error:  # the oracle needs no labels, so it goes on
            return LabelCheck(0, 0, 1 / count, [f"The model's accuracy is not known. {error}"])
        chosen = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(truth >= 0))[:MOST_CHECKED])
        predicted: list[int] = []
        for start in range(0, len(chosen), BATCH):
            pixels = [classifier.framing.frame(read(labelled[at])) for at in chosen[start : start + BATCH]]
            predicted += classifier(to_tensor(pixels, classifier.mean.device)).argmax(1).tolist()
    return LabelCheck.of(truth[chosen], np.array(predicted), count, [f"For the accuracy: {note}" for note in notes])
