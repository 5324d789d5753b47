"""A survey holds a model's predictions and features for the untouched images. The workbench page starts from it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from oracle.core.errors import InputError
from oracle.core.estimate import share
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Values
from oracle.core.readers.classes import FEWEST_IMAGES, match_labels, spread_over_groups
from oracle.core.workbench.attacking import TreeVictim, Victim
from oracle.core.workbench.settings import FORMAT_VERSION
from oracle.core.workbench.trees import Tree

MOST_ROWS, MOST_SHOWN = 10_000, 15
VALUES_AT_A_TIME = 1_000_000
NO_BETTER_THAN_CHANCE = (
    "This model does no better than always naming the commonest class, so attacks on it say little. "
    "If it was trained elsewhere, check the scale and order of its pixels, and its classes."
)


@dataclass(frozen=True)
class DrawableTree:
    """`titles` and `importances` are indexed by feature, and the other lists by node. A leaf is its own child."""

    titles: list[str]
    children: list[tuple[int, int]]
    feature: list[int]
    threshold: list[float]
    label: list[int]
    importances: list[float]


@dataclass(frozen=True)
class Rows(JsonResult):
    """`features` has one list for each of `titles`. A network has no `leaf` and no `tree`."""

    format_version: int
    classes: list[str]
    titles: list[str]
    image: list[int]
    name: list[str]
    truth: list[int]
    predicted: list[int]
    features: list[list[float]]
    leaf: list[int] | None
    tree: DrawableTree | None


@dataclass(frozen=True)
class Survey:
    facts: dict[str, Any]
    rows: dict[str, Any]  # `Rows` as JSON


def survey(
    victim: Victim,
    names: Sequence[str],
    labels: Sequence[str],
    pool: Sequence[int],
    read: Callable[[int], bytes],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Survey:
    """Classify the images in `pool`. Where there are no labels, the model's own predictions stand in for them."""
    known, warnings = None, ["The images have no labels, so the model's own predictions stand in for them."]
    if any(labels):
        known, warnings = match_labels(labels, victim.classes, len(victim.classes), getattr(victim, "aliases", ()))
        pool = [at for at in pool if known[at] >= 0]
    if not pool:
        raise InputError("No image is left that has a label which the model knows.")
    positions, framing = spread_over_groups(pool, labels, MOST_ROWS, 0), victim.framing
    tree = victim.tree if isinstance(victim, TreeVictim) else None
    columns = np.sort(np.argsort(-tree.importances, kind="stable")[:MOST_SHOWN]) if tree else slice(None)
    batch = max(1, VALUES_AT_A_TIME // (framing.height * framing.width * framing.channels))
    predicted: list[int] = []
    leaves: list[int] = []
    parts = []
    for start in range(0, len(positions), batch):
        on_progress(start, len(positions))
        look = victim.look(np.stack([framing.frame(read(at)) for at in positions[start : start + batch]]))
        predicted += look.probabilities.argmax(1).tolist()
        parts.append(look.features[:, columns])
        leaves += [] if look.leaves is None else look.leaves.tolist()
    values = np.concatenate(parts)
    if not tree:  # a network shows the scores of the classes that it predicts most often
        columns = np.sort(np.argsort(-np.bincount(predicted, minlength=values.shape[1]), kind="stable")[:MOST_SHOWN])
        values = values[:, columns]
    truth, shown = predicted if known is None else known[positions].tolist(), np.asarray(columns).tolist()
    accuracy, commonest = (
        share(int(np.equal(truth, predicted).sum()), len(truth)),
        np.bincount(truth).max() / len(truth),
    )
    if known is not None and len(truth) >= FEWEST_IMAGES and accuracy.ci and accuracy.ci[0] <= commonest < 1:
        warnings = [NO_BETTER_THAN_CHANCE, *warnings]
    facts = {
        "framing": asdict(framing),
        "images": len(positions),
        "accuracy": None if known is None else accuracy.as_json(),
        "classes": len(victim.classes),
        "shown": shown,
        "has_exact_search": bool(tree and tree.is_linear),
        "warnings": warnings,
    }
    rows = Rows(
        format_version=FORMAT_VERSION,
        classes=list(victim.classes),
        titles=[(tree.titles if tree else victim.classes)[column].partition(", ")[0] for column in shown],
        image=positions,
        name=[names[at] for at in positions],
        truth=truth,
        predicted=predicted,
        features=[brief(column) for column in values.T],
        leaf=leaves or None,
        tree=_drawable(tree) if tree else None,
    )
    return Survey(facts, rows.as_json())


def brief(values: Values) -> list[float]:
    """Round values to five significant digits, which is enough to draw them."""
    return [float(f"{value:.5g}") for value in values.tolist()]


def _drawable(tree: Tree) -> DrawableTree:
    return DrawableTree(
        titles=list(tree.titles),
        children=tree.children.tolist(),
        feature=tree.feature.tolist(),
        threshold=brief(tree.threshold),
        label=tree.labels.tolist(),
        importances=brief(tree.importances),
    )
