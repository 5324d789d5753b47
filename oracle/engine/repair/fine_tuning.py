"""This module trains the two copies of a model that a repair compares."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import torch
from torch import Tensor

from oracle.core.audits.repair_settings import RepairSettings
from oracle.core.errors import InputError
from oracle.core.readers.samples import built_in_styles
from oracle.engine.attribution.layer_search import Layer, choose_layers, named_layers, readable_layers
from oracle.engine.batching import Batcher
from oracle.engine.models import training
from oracle.engine.models.classifier import Classifier
from oracle.engine.mutations import Mutator
from oracle.engine.mutations.own import Own
from oracle.engine.mutations.style import Styles
from oracle.engine.repair.objectives import Augmentation, SteadyEvidence

# A network has to move far to give up a shortcut. A large one then forgets the classes that it sees few images of.
SMALL_WEIGHTS, ENOUGH_IN_A_CLASS = 2_000_000, 50
SMALL_RATE, LARGE_RATE, CAUTIOUS_RATE = 2e-3, 5e-4, 1e-5
CAUTION = (
    f"With under {ENOUGH_IN_A_CLASS} images for each class, a large model would forget what it knows, so its learning "
    "rate was kept low, and it changed little. Give more images, or a learning rate of your own."
)
SMALL_STEPS, MOST_USUAL_EPOCHS = 300, 60
TINY_IMAGE = 32 * 32  # values; on such images threads gain nothing, and wait long for each other on a busy machine


@dataclass(frozen=True)
class FineTuner:
    """A fine-tuner gives every copy the same images, order, mutations and steps, so that only the loss differs."""

    model: Classifier
    images: Tensor
    labels: Tensor
    mutations: tuple[str, ...]
    own: Mapping[str, Own]
    settings: RepairSettings

    @cached_property
    def layers(self) -> list[Layer]:
        example, network = self.model.mean_image(), self.model.network
        readable, names = readable_layers(self.model, example, network), self.settings.run.explanation.layer_names
        return named_layers(names, network, readable, "") if names else choose_layers(readable, example)

    @property
    def learning_rate(self) -> float:
        return self.settings.learning_rate or (
            SMALL_RATE if self._is_small else CAUTIOUS_RATE if self.caution else LARGE_RATE
        )

    @property
    def caution(self) -> str:
        """Return a warning if there are too few images for the usual learning rate, or else a blank."""
        has_enough = len(self.images) >= ENOUGH_IN_A_CLASS * self.model.outputs
        return "" if self.settings.learning_rate or self._is_small or has_enough else CAUTION

    @property
    def epochs(self) -> int:
        usual = min(MOST_USUAL_EPOCHS, ceil(SMALL_STEPS / ceil(len(self.images) / training.BATCH)))
        return self.settings.epochs or (usual if self._is_small else training.FINE_TUNING_EPOCHS)

    def trained(self, on_progress: Callable[[int, int], None], *, holds_evidence: bool) -> Classifier:
        model, run, fill = copy.deepcopy(self.model), self.settings.run, self.model.mean_image()
        mutator = Mutator(model, fill, Styles(built_in_styles(), model.framing, fill.device))
        augmentation = Augmentation(model, mutator, self.own, self.mutations, run.strength, run.seed)
        loss = SteadyEvidence(model, self.model, augmentation, self.layers) if holds_evidence else augmentation
        at_once = max(
            1, Batcher.fitting(model, fill, most=2 * training.BATCH).size // 2
        )  # each image brings its mutation
        with training.seeded(run.seed), _threads(1 if self._is_small and fill.numel() <= TINY_IMAGE else None):
            objective = training.Objective(loss, self.learning_rate, at_once)
            training.fit(
                model.requires_grad_(True), self.images, self.labels, self.epochs, on_progress, objective=objective
            )
        if not all(weight.isfinite().all() for weight in model.parameters()):
            raise InputError(f"Training diverged at a learning rate of {self.learning_rate:g}. Give a lower one.")
        model.zero_grad()
        if stored := model.about.get("training"):  # so that hardening does not start from scratch, and lose the repair
            model.about["training"] = stored | {"hardened": True}
        return model.requires_grad_(False)

    @property
    def _is_small(self) -> bool:
        return sum(weight.numel() for weight in self.model.parameters()) < SMALL_WEIGHTS


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
