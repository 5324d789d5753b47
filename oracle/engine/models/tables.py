"""This module builds classifiers for feature tables. They take each row as an image one pixel high, from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oracle.core.errors import InputError, require_choice
from oracle.core.imaging.images import Framing
from oracle.core.model_spec import TABLE_NETWORK_DEFINITIONS, TABLE_NETWORKS, ModelSpec
from oracle.core.precision import FULL
from oracle.core.readers.classes import FEWEST_IMAGES, class_order, split_by_class
from oracle.core.readers.tables import column_key
from oracle.core.robustness.features import Features
from oracle.engine.definitions import function_of
from oracle.engine.models import training
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.loading import from_factory
from oracle.engine.models.probing import DoesNotRunError, probe
from oracle.engine.models.weights import misfit, read_weights


class TableNetwork(nn.Module):
    """A table network rescales values from any table's ranges to the scale that its core was trained on."""

    offset: Tensor
    gain: Tensor

    def __init__(self, core: nn.Module, table: Features, mean: Any, spread: Any, order: list[int]) -> None:
        super().__init__()
        self.core, self.order = core, order
        scaling = {"offset": (table.low[order] - np.asarray(mean)) / spread, "gain": table.ranges[order] / spread}
        for name, values in scaling.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, rows: Tensor) -> Any:
        return self.core(self.offset + self.gain * rows.flatten(1)[:, self.order])


def build_core(architecture: str, features: int, classes: int) -> nn.Module:
    """Build the named network with random weights. It takes (N, features) standardised values."""
    require_choice("network for tables", architecture, TABLE_NETWORK_DEFINITIONS)
    core: nn.Module = function_of(TABLE_NETWORK_DEFINITIONS[architecture], "models")(features, classes)
    return core


def mlp(features: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, classes))


def square_cnn(features: int, classes: int) -> nn.Module:
    side = math.ceil(features**0.5)
    return nn.Sequential(
        *(nn.ConstantPad1d((0, side**2 - features), 0), nn.Unflatten(1, (1, side, side))),
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(32 * math.ceil(side / 2) ** 2, classes)),
    )


def unit_rows(table: Features) -> Tensor:
    return torch.tensor((table.values - table.low) / table.ranges, dtype=torch.float32)[:, None, None]


def train_on_table(
    architecture: str,
    table: Features,
    *,
    epochs: int,
    seed: int,
    device: torch.device,
    on_progress: Callable[[int, int], None],
    precision: str = FULL,
) -> training.Trained:
    classes = class_order(table.labels)
    if not 2 <= len(classes) <= len(table.labels) / 2 or len(table.labels) < FEWEST_IMAGES:
        raise InputError(
            f"Training needs at least {FEWEST_IMAGES} rows, in two or more classes of several rows each; "
            f"there are {len(table.labels):,} in {len(classes):,}."
        )
    held, rest = split_by_class(table.labels, seed)
    mean, spread = table.values[rest].mean(0), table.values[rest].std(0)
    spread = np.where(np.ptp(table.values[rest], axis=0) > 0, spread, table.ranges)
    rows, targets = unit_rows(table), torch.tensor([classes.index(each) for each in table.labels])
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        core = build_core(architecture, len(table.titles), len(classes))
        classifier = _wrapped(
            TableNetwork(core, table, mean, spread, list(range(len(table.titles)))), table, classes
        ).to(device)
        classifier.precision = precision
        training.fit(classifier, rows[rest], targets[rest], epochs, on_progress)
    features = {"titles": table.titles, "mean": mean.tolist(), "spread": spread.tolist()}
    classifier.about = {
        "architecture": architecture,
        "features": features,
        "training": training.recipe(table.labels, epochs, seed),
    }
    return training.measured(classifier, rows[held], targets[held], len(rest))


def load_table_model(
    spec: ModelSpec, table: Features, *, allow_code: bool = False, live: nn.Module | None = None
) -> Classifier:
    """Load a table model that was trained here, or one from a factory, or wrap a `live` one.

    The last two take (N, features) in the table's own units and order.
    """
    weights, count = read_weights(spec.weights, spec.weights_key) if spec.weights else None, len(table.titles)
    if live is not None or (spec.is_factory and allow_code):
        own = weights and replace(
            weights, tensors={key.removeprefix("core."): value for key, value in weights.tensors.items()}
        )
        core = from_factory(spec.name, own) if live is None else live
        network = TableNetwork(core.float(), table, 0, 1, list(range(count)))
        about: dict[str, Any] = {"architecture": spec.name}
        classes = spec.classes or ()
    elif weights and "features" in weights.about:
        about, classes = (
            {key: weights.about.get(key) for key in ("architecture", "features", "training")},
            weights.about["classes"],
        )
        known, keys = about["features"], [column_key(title) for title in table.titles]
        if missing := [title for title in known["titles"] if column_key(title) not in keys]:
            raise InputError(
                f"{weights.name} needs the feature {missing[0]!r}, which the table does not have. "
                "If it was left out, name it in --columns."
            )
        order = [keys.index(column_key(title)) for title in known["titles"]]
        network = TableNetwork(
            build_core(about["architecture"], len(order), len(classes)), table, known["mean"], known["spread"], order
        )
        if cause := misfit(network, weights):
            raise InputError(f"{weights.name} does not fit {about['architecture']}: {cause}.")
    else:
        raise InputError(
            f"{spec.title} is no model for a table. Give {', '.join(TABLE_NETWORKS)}, weights of one, or a factory."
        )
    classifier = _wrapped(network, table, classes).eval().requires_grad_(False)
    classifier.about = about
    try:
        probe(classifier, spec.title, output=spec.output, class_count=len(classes))
    except DoesNotRunError as error:
        raise InputError(f"{spec.title} does not run on a row of {count} features. ({error})") from error
    return classifier


def _wrapped(network: TableNetwork, table: Features, classes: Any) -> Classifier:
    return Classifier(network, Preprocessing(Framing(1, len(table.titles), 1)), classes)
