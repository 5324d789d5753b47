"""A target is a model with the data that it is attacked on, whether images or a feature table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from oracle.core.numeric import Codes, Flags, Values
from oracle.core.provenance import digest_of
from oracle.core.readers.classes import split_by_class, spread_over_groups
from oracle.core.robustness.features import Features
from oracle.engine.batching import Batcher
from oracle.engine.models import training
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.tables import unit_rows
from oracle.engine.precision import slowness_of
from oracle.engine.tensors import to_tensor

LARGEST_BATCH = 256
MOST_CLASSES_LISTED = 100
Progress = Callable[[str, int, int], None]


@dataclass
class Target:
    model: Classifier
    device: torch.device
    load: Callable[[Sequence[int]], Tensor]  # gives the inputs at these positions as (N, C, H, W), from 0 to 1
    names: Sequence[str]
    given_labels: Sequence[str]  # each input's label, blank where it has none
    given_groups: Sequence[str] | None = None  # each input's group; with None, the groups are the classes
    table: Features | None = None
    warnings: list[str] = field(default_factory=list)
    digest: str = ""  # of the data

    def __post_init__(self) -> None:
        self.model.to(self.device)

    def compute_in(self, precision: str) -> None:
        self.model.precision = precision
        if (warning := slowness_of(precision, self.device)) and warning not in self.warnings:
            self.warnings.append(warning)

    @property
    def size(self) -> int:
        framing = self.model.framing
        return framing.channels * framing.height * framing.width

    @cached_property
    def batcher(self) -> Batcher:
        return Batcher.fitting(self.model, self.load([0]), most=LARGEST_BATCH)

    @property
    def batch_size(self) -> int:
        return self.batcher.size

    @property
    def movable(self) -> Flags:
        return self.table.movable if self.table else np.ones(self.size, dtype=bool)

    @property
    def ranges(self) -> Values:
        return self.table.ranges if self.table else np.ones(1)

    @property
    def has_labels(self) -> bool:
        return any(self.given_labels)

    @cached_property
    def class_count(self) -> int:
        with torch.no_grad():
            return int(self.model(self.load([0])).shape[1])

    @cached_property
    def labels(self) -> Codes:
        """Return each input's class as the model numbers it, matched by name or else by number, and -1 if unknown."""
        if not self.has_labels:
            self.warnings.append("The data has no labels, so the model's own predictions stand in for them.")
            return self.predict(self.model, range(len(self.names)))
        labels, warnings = self.model.match(self.given_labels, self.class_count)
        self.warnings += warnings
        return labels

    @cached_property
    def groups(self) -> Sequence[str]:
        return self.given_groups or [self.model.class_name(max(label, 0)) for label in self.labels.tolist()]

    @property
    def all_groups(self) -> tuple[str, ...]:
        """Return every group, even one that a sample lacks, so that a report can say that it is empty.

        With more than MOST_CLASSES_LISTED groups, return none.
        """
        few = self.model.classes if len(self.model.classes) <= MOST_CLASSES_LISTED else ()
        found = tuple(dict.fromkeys(self.given_groups or few))
        return found if len(found) <= MOST_CLASSES_LISTED else ()

    @property
    def was_trained_on_this(self) -> bool:
        return training.seed_of_split(self.model, self.given_labels) is not None

    def split(self, seed: int) -> tuple[list[int], list[int]]:
        """Return the held-out and the training inputs. A model that was trained on this data keeps its own split."""
        held, rest = training.own_split(self.model, self.given_labels) or split_by_class(self.given_labels, seed)
        return [at for at in held if self.labels[at] >= 0], [at for at in rest if self.labels[at] >= 0]

    def spread_over_groups(self, pool: Sequence[int], most: int, seed: int) -> list[int]:
        return spread_over_groups(pool, self.groups, most, seed)

    def predict(self, model: Classifier, inputs: Sequence[int]) -> Codes:
        with torch.no_grad():
            found = self.batcher.map(lambda batch: model(self.load(batch)).argmax(1).cpu().numpy(), inputs)
        return np.concatenate([np.zeros(0, np.intp), *found])

    def compact(self, values: Tensor) -> Tensor:
        """Return values as they are kept for training: on the host, and as bytes if they are images."""
        return (values if self.table else (values * 255).round().byte()).cpu()

    def loaded(self, inputs: Sequence[int]) -> Tensor:
        return torch.cat([self.compact(self.load(batch)) for batch in self.batches(inputs)])

    def batches(self, inputs: Sequence[int]) -> list[Sequence[int]]:
        return list(self.batcher.split(inputs))


def image_target(
    model: Classifier,
    device: torch.device,
    names: Sequence[str],
    labels: Sequence[str],
    read: Callable[[int], bytes],
    groups: Sequence[str] | None = None,
    digest: str = "",
) -> Target:
    def load(inputs: Sequence[int]) -> Tensor:
        return to_tensor([model.framing.frame(read(at)) for at in inputs], device)

    return Target(model, device, load, names, labels, groups, digest=digest)


def table_target(model: Classifier, device: torch.device, table: Features) -> Target:
    rows = unit_rows(table)
    return Target(
        model,
        device,
        lambda inputs: rows[list(inputs)].to(device),
        table.names,
        table.labels,
        table.groups,
        table,
        list(table.warnings),
        digest_of([table.values.tobytes(), repr(table.labels).encode()]),
    )
