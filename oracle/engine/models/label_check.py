"""This module measures a model's accuracy on a sample of labelled images, before a run spends its time on them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from oracle.core.errors import InputError
from oracle.core.runs.accuracy import LabelCheck
from oracle.engine.batching import Batcher
from oracle.engine.models.classifier import Classifier
from oracle.engine.precision import full_precision
from oracle.engine.tensors import to_tensor

MOST_CHECKED, BATCH = 60, 4


def check_labels(
    classifier: Classifier,
    labels: Sequence[str],
    read: Callable[[int], bytes],
    seed: int,
    model: Callable[[Tensor], Tensor] | None = None,
) -> LabelCheck | None:
    """Return the check on up to MOST_CHECKED images, drawn at random, or None if no image has a label.

    `model` is a faster form of the classifier.
    """
    logits_of = model or classifier

    def predict(batch: list[int]) -> Tensor:
        pixels = [classifier.framing.frame(read(labelled[at])) for at in batch]
        return logits_of(to_tensor(pixels, classifier.mean.device)).argmax(1).cpu()

    if not (labelled := [at for at, label in enumerate(labels) if label]):
        return None
    with torch.no_grad(), full_precision():
        count = logits_of(classifier.mean_image()).shape[1]
        try:
            truth, notes = classifier.match([labels[at] for at in labelled], count)
        except InputError as error:  # the oracle needs no labels, so it goes on
            return LabelCheck(0, 0, 1 / count, [f"The model's accuracy is not known. {error}"])
        chosen = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(truth >= 0))[:MOST_CHECKED])
        predicted = [label for part in Batcher(BATCH).map(predict, chosen.tolist()) for label in part.tolist()]
    return LabelCheck.of(truth[chosen], np.array(predicted), count, [f"For the accuracy: {note}" for note in notes])


def true_classes(classifier: Classifier, labels: Iterable[str], count: int) -> dict[str, int]:
    """Return the class of each label that a model with `count` classes knows."""
    distinct = [label for label in dict.fromkeys(labels) if label]
    try:
        numbers = classifier.match(distinct, count)[0].tolist() if distinct else []
    except InputError:  # `check_labels` reports it
        return {}
    return {label: number for label, number in zip(distinct, numbers, strict=True) if number >= 0}
