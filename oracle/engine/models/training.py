"""This module trains the networks for small images, and holds the training loop that table networks share."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oracle.core.errors import InputError, require_choice
from oracle.core.estimate import Estimate, share
from oracle.core.precision import FULL, PRECISIONS
from oracle.core.readers.classes import classes_to_learn, split, split_by_class
from oracle.engine.batching import Batcher
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.models.weights import write_weights
from oracle.engine.precision import full_precision

BATCH = 64
FINE_TUNING_EPOCHS = 3
MOST_TRAINING_BYTES = 2**31
Loss = Callable[[Tensor, Tensor], Tensor]  # gives the mean loss of inputs and their classes


class Objective(NamedTuple):
    loss: Loss
    learning_rate: float  # at its peak
    at_once: int  # the most inputs to give the loss in one call


@dataclass(frozen=True)
class Trained:
    weights: bytes  # safetensors, naming the architecture, classes and normalising
    classes: tuple[str, ...]
    training_images: int
    held_out_images: int
    accuracy: Estimate  # on the held-out images

    def as_json(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "training_images": self.training_images,
            "held_out_images": self.held_out_images,
            "accuracy": self.accuracy.as_json(),
        }


def train(
    architecture: str,
    labels: Sequence[str],
    read: Callable[[int], bytes],
    *,
    epochs: int,
    seed: int,
    device: torch.device,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    precision: str = FULL,
) -> Trained:
    """Train a network from scratch, holding out a tenth of each class to measure its accuracy.

    `read` returns the image file for a position in `labels`. Images with a blank label are left out.
    """
    blueprint = ARCHITECTURES[require_choice("trainable network", architecture, ARCHITECTURES)]
    classes = classes_to_learn(labels)
    held, rest = split_by_class(labels, seed)
    order, held_out, steps = [*held, *rest], len(held), epochs * math.ceil(len(rest) / BATCH)

    pixels = []
    for at in order:
        pixels.append(blueprint.framing.frame(read(at)))
        on_progress(0, steps)
    images = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2)
    numbers = {name: number for number, name in enumerate(classes)}
    targets = torch.tensor([numbers[labels[at]] for at in order])

    sample = images[held_out : held_out + 10_000] / 255
    mean, std = sample.mean((0, 2, 3)).tolist(), sample.std((0, 2, 3)).clamp(min=0.01).tolist()
    with seeded(seed):
        network = blueprint.build(len(classes))
        classifier = Classifier(network, Preprocessing(blueprint.framing, tuple(mean), tuple(std)), classes).to(device)
        classifier.precision = require_choice("precision", precision, PRECISIONS)
        fit(classifier, images[held_out:], targets[held_out:], epochs, on_progress)
    classifier.about = {"architecture": architecture, "training": recipe(labels, epochs, seed)}
    return measured(classifier, images[:held_out], targets[:held_out], len(rest))


def recipe(labels: Sequence[str], epochs: int, seed: int) -> dict[str, Any]:
    """Return enough about a training run to recognise its data, repeat its split and train in the same way."""
    digest = hashlib.sha256("\n".join(labels).encode()).hexdigest()
    return {"epochs": epochs, "seed": seed, "labels": digest, "split_by_class": True}


def seed_of_split(classifier: Classifier, labels: Sequence[str]) -> int | None:
    """Return the seed of the held-out split, or None unless the weights say that they were trained on this data."""
    stored = classifier.about.get("training") or {}
    return int(stored["seed"]) if stored.get("labels") == recipe(labels, 0, 0)["labels"] else None


def own_split(classifier: Classifier, labels: Sequence[str]) -> tuple[list[int], list[int]] | None:
    """Return the model's held-out and training inputs, or None unless it was trained on this data.

    Weights whose recipe does not say `split_by_class` were trained on a split that ignores the classes.
    """
    if (seed := seed_of_split(classifier, labels)) is None:
        return None
    return (split_by_class if classifier.about["training"].get("split_by_class") else split)(labels, seed)


def require_trainable(classifier: Classifier, verb: str) -> None:
    """Refuse a model of which no changed copy could be trained and saved. `verb` is "hardened" or "repaired"."""
    if not list(classifier.parameters()):
        raise InputError("The model has no weights that can be trained, as a black box or a frozen module has not.")
    if classifier.cannot_harden:
        raise InputError(f"The model cannot be {verb}, because {classifier.cannot_harden}.")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's generators for the block, and leave the caller's as they were."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def measured(classifier: Classifier, held_out: Tensor, targets: Tensor, trained_on: int) -> Trained:
    with torch.no_grad(), full_precision():
        predicted = Batcher(BATCH).joined(lambda batch: classifier(_unit(batch, classifier)).argmax(1), held_out)
    accuracy = share(int((predicted.cpu() == targets.cpu()).sum()), len(targets))
    return Trained(write_weights(classifier), classifier.classes, trained_on, len(targets), accuracy)


@full_precision()
def fit(
    classifier: Classifier,
    images: Tensor,
    targets: Tensor,
    epochs: int,
    on_progress: Callable[[int, int], None],
    *,
    gently: bool = False,
    alter: Callable[[Tensor, Tensor], Tensor] = lambda batch, chosen: batch,
    objective: Objective | None = None,
) -> None:
    """Train the classifier in place on `images`, which are bytes or values from 0 to 1, and may be on the host.

    `gently` lowers the learning rate, for a network that is trained already. `alter` may change each batch, given the
    positions that the batch was taken from. An `objective` replaces the cross-entropy, and the mirroring and shifting
    of photographs. Batch norm then keeps its statistics.
    """
    steps_per_epoch = math.ceil(len(images) / BATCH)
    is_photograph = classifier.framing.channels == 3
    peak = (1e-3 if is_photograph else 5e-3) / (10 if gently else 1)
    plain = Objective(lambda batch, truth: F.cross_entropy(classifier(batch), truth), peak, BATCH)
    loss, peak, at_once = objective or plain
    optimiser = torch.optim.AdamW(classifier.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak, total_steps=epochs * steps_per_epoch + 1)
    classifier.train(not objective).to(memory_format=torch.channels_last)
    batcher = Batcher(at_once)
    for epoch in range(epochs):
        # The batches are of equal size, as batch norm cannot learn from a last batch of one image.
        for step, chosen in enumerate(torch.randperm(len(images)).tensor_split(steps_per_epoch), 1):
            batch = alter(_unit(images[chosen], classifier), chosen)
            batch = _jittered(batch) if is_photograph and not objective else batch
            _set_gradients(classifier, loss, batch, targets[chosen].to(batch.device), batcher)
            optimiser.step()
            schedule.step()
            on_progress(epoch * steps_per_epoch + step, epochs * steps_per_epoch)
    classifier.eval()


def _set_gradients(classifier: Classifier, loss_of: Loss, batch: Tensor, targets: Tensor, batcher: Batcher) -> None:
    """Give each weight the gradient of the batch's mean loss. A batch that does not fit in memory goes in parts."""
    weights = [each for each in classifier.parameters() if each.requires_grad]
    classifier.zero_grad()

    def add(rows: range) -> None:
        part = slice(rows.start, rows.stop)
        loss = loss_of(batch[part], targets[part]) * (len(rows) / len(batch))
        # `backward` would leave some of the gradients changed if memory ran out.
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights, allow_unused=True), strict=True):
            if gradient is not None:
                weight.grad = gradient if weight.grad is None else weight.grad + gradient

    batcher.map(add, range(len(batch)))


def _unit(values: Tensor, classifier: Classifier) -> Tensor:
    values = values.to(classifier.mean.device)
    return values if values.is_floating_point() else values / 255


def _jittered(images: Tensor, reach: int = 4) -> Tensor:
    """Mirror half of the images at random, and shift the whole batch by up to `reach` pixels."""
    mirrored = torch.where(torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5, images.flip(3), images)
    top, left = torch.randint(2 * reach + 1, (2,)).tolist()
    height, width = images.shape[2:]
    return F.pad(mirrored, [reach] * 4, mode="reflect")[..., top : top + height, left : left + width]
