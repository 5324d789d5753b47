"""This module holds a decision tree as plain arrays, so it is stored without pickle and run without scikit-learn."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oracle.core.imaging.images import Framing, Pixels
from oracle.core.numeric import Codes, Values
from oracle.core.workbench.features import KINDS, Features, Gradients, Images
from oracle.core.workbench.settings import FORMAT_VERSION

Judge = Callable[[Codes, Codes], Values]  # from pixel positions and colours to (n, classes) probabilities
ARRAYS = ("children", "feature", "threshold", "probabilities", "importances")


@dataclass(frozen=True)
class Tree:
    framing: Framing
    classes: tuple[str, ...]
    features: Features
    titles: tuple[str, ...]  # the features' names
    children: Codes  # (nodes, 2): the child for values up to the threshold, then above it. A leaf is its own child.
    feature: Codes  # (nodes,): the feature that each node tests
    threshold: Values
    probabilities: Values  # (nodes, classes)
    importances: Values  # (features,): each feature's share of the fall in impurity

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self.children[:, 0] == np.arange(len(self.children)))

    @cached_property
    def labels(self) -> Codes:
        return np.asarray(self.probabilities.argmax(1))

    @cached_property
    def parents(self) -> Codes:
        """Return each node's parent, as (nodes,). The root is its own parent."""
        parents, inner = np.zeros(len(self.children), np.intp), np.flatnonzero(~self.is_leaf)
        parents[self.children[inner]] = inner[:, None]
        return parents

    @cached_property
    def depth(self) -> int:
        nodes, depth = np.flatnonzero(self.is_leaf), 0
        while nodes.any():
            nodes, depth = self.parents[nodes], depth + 1
        return depth

    @property
    def is_linear(self) -> bool:
        return not isinstance(self.features, Gradients)

    def leaves(self, values: Values) -> Codes:
        """Return the leaf that each row of (n, features) values ends in, as (n,)."""
        flat, starts = values.ravel(), np.arange(len(values)) * values.shape[1]
        children, nodes = self.children.ravel(), np.zeros(len(values), np.intp)
        for _ in range(self.depth):
            nodes = children[2 * nodes + (flat[starts + self.feature[nodes]] > self.threshold[nodes])]
        return nodes

    def predict(self, images: Images) -> Values:
        return self.probabilities[self.leaves(self.features.of(images))]

    def judge(self, image: Pixels) -> Judge:
        before = self.features.of(image[None])[0]
        return lambda *change: self.probabilities[self.leaves(self.features.after(image, before, *change))]

    def as_file(self) -> bytes:
        kind = next(name for name, each in KINDS.items() if isinstance(self.features, each))
        about = {"framing": asdict(self.framing), "classes": self.classes, "titles": self.titles, "features": kind}
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ARRAYS}
        arrays |= {f"features.{name}": values for name, values in vars(self.features).items()}
        buffer = io.BytesIO()
        np.savez(buffer, about=json.dumps({"format_version": FORMAT_VERSION, **about}), **arrays)
        return buffer.getvalue()

    @classmethod
    def from_file(cls, data: bytes) -> Self:
        """Read a tree that `as_file` wrote."""
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            about = json.loads(str(file["about"]))
            parts = {name.partition(".")[2]: file[name] for name in file.files if name.startswith("features.")}
            return cls(
                Framing(**about["framing"]),
                tuple(about["classes"]),
                KINDS[about["features"]](**parts),
                tuple(about["titles"]),
                *(file[name] for name in ARRAYS),
            )


def double_thresholds(thresholds: Values) -> Values:
    """Return thresholds that give scikit-learn's answers for values in double precision.

    scikit-learn rounds a value to single precision before comparing it. These thresholds make that rounding needless.
    """
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf)).astype(float)) / 2
    return np.asarray(np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf)))
