"""This module trains CART trees on images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from sklearn.decomposition import PCA
from sklearn.tree import DecisionTreeClassifier

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate, share
from oracle.core.imaging.images import Framing, decode_image
from oracle.core.numeric import Codes, Values
from oracle.core.readers.classes import classes_to_learn, split, split_by_class
from oracle.core.workbench import hog
from oracle.core.workbench.features import Features, Gradients, Images, Projection
from oracle.core.workbench.settings import LARGEST_TREE_SIDE, TREE_RANGES, TreeSettings
from oracle.core.workbench.trees import Tree
from oracle.engine.definitions import function_of
from oracle.engine.trees.conversion import Keeper, converted, raw_pixels

HELD_OUT = 0.2
USUAL_SIDE, LOOKED_AT = 32, 50
MOST_VALUES = 200_000_000  # CIFAR-10's 60,000 images fit
IMAGES_AT_A_TIME = 2_000


def tree_split(labels: Sequence[str], *, by_class: bool = True) -> tuple[list[int], list[int]]:
    """Return the positions of the held-out images and of the training images.

    The split is the same for every tree on one set, so that any two can be compared on images that neither has seen.
    Without `by_class`, it is the split of release 1's trees, which ignores the classes.
    """
    return (split_by_class if by_class else split)(labels, 0, HELD_OUT)


@dataclass(frozen=True)
class TrainingFeatures:
    """Training features hold the values that a tree is fitted to. `keep` gives the way to compute them again."""

    values: NDArray[Any]  # (training images, columns)
    keep: Keeper
    always_kept: int = 0  # how many of the first columns the tree keeps even if no node tests them


@dataclass
class TrainingSet:
    """A training set holds an image set that is read once for any number of trees."""

    framing: Framing
    classes: tuple[str, ...]
    images: Images
    targets: Codes
    held_out: int  # the number of held-out images, which come first
    _projections: dict[int, Projection] = field(default_factory=dict)

    @property
    def training_images(self) -> Images:
        return self.images[self.held_out :]

    def train(self, settings: TreeSettings) -> Tree:
        features: TrainingFeatures = function_of(settings.feature_definition, "trees")(self, settings)
        values = features.values
        fitted = DecisionTreeClassifier(
            max_depth=settings.depth,
            min_samples_split=settings.min_split,
            max_features=settings.max_features and min(settings.max_features, values.shape[1]),
            random_state=settings.seed,
        ).fit(values, self.targets[self.held_out :])
        classes = [self.classes[number] for number in fitted.classes_]
        return converted(fitted, self.framing, classes, features.keep, all_of=features.always_kept)

    def accuracy(self, tree: Tree) -> Estimate:
        labels = np.concatenate([tree.predict(part).argmax(1) for part in _parts(self.images[: self.held_out])])
        truth = np.array(self.classes)[self.targets[: self.held_out]]
        return share(int((np.array(tree.classes)[labels] == truth).sum()), self.held_out)

    def projection(self, components: int) -> Projection:
        """Return the projection onto the training images' principal components. It is fitted once for each count."""
        if components not in self._projections:
            self._projections[components] = self._principal_components(components)
        return self._projections[components]

    def _principal_components(self, count: int) -> Projection:
        rows = self.training_images.reshape(len(self.training_images), -1)
        if count > min(rows.shape):
            raise InputError(f"These images allow at most {min(rows.shape)} components, not {count}.")
        found = PCA(count, svd_solver="randomized", random_state=0, copy=False).fit(rows / np.float32(255))
        components: Values = found.components_.astype(float)
        weights = np.ascontiguousarray(components.T / 255).reshape(-1, self.framing.channels, count)
        return Projection(weights, -components @ found.mean_)


def pca_features(training_set: TrainingSet, settings: TreeSettings) -> TrainingFeatures:
    projection = training_set.projection(settings.components)
    return TrainingFeatures(
        _values_of(projection, training_set.training_images),
        lambda columns: (projection, [f"PC{column + 1}" for column in columns]),
        always_kept=settings.components,
    )


def hog_features(training_set: TrainingSet, settings: TreeSettings) -> TrainingFeatures:
    return TrainingFeatures(
        _values_of(Gradients(np.arange(hog.COUNT)), training_set.training_images),
        lambda columns: (Gradients(columns), [hog.title_of(column) for column in columns.tolist()]),
    )


def raw_features(training_set: TrainingSet, settings: TreeSettings) -> TrainingFeatures:
    images = training_set.training_images
    return TrainingFeatures(
        images.reshape(len(images), -1),
        lambda columns: raw_pixels(training_set.framing, columns, np.ones(len(columns)), np.zeros(len(columns))),
    )


def _values_of(features: Features, images: Images) -> NDArray[np.float32]:
    return np.concatenate([features.of(part).astype(np.float32) for part in _parts(images)])


def read_training_set(
    labels: Sequence[str],
    read: Callable[[int], bytes],
    side: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    by_class: bool = True,
) -> TrainingSet:
    classes, (held, rest) = classes_to_learn(labels), tree_split(labels, by_class=by_class)
    framing, order = _framing([decode_image(read(at), needed_side=256) for at in rest[:LOOKED_AT]], side), held + rest
    shape = len(order), framing.height, framing.width, framing.channels
    if np.prod(shape) > MOST_VALUES:
        raise InputError(
            f"{len(order):,} images of {framing.width} × {framing.height} are too many. Set a smaller side."
        )
    images = np.empty(shape, np.uint8)
    for row, at in enumerate(order):
        images[row] = framing.frame(read(at))
        on_progress(row, len(order))
    numbers = {name: number for number, name in enumerate(classes)}
    return TrainingSet(framing, classes, images, np.array([numbers[labels[at]] for at in order]), len(held))


def _framing(some: Sequence[Image], side: int | None) -> Framing:
    channels, sizes = 1 if all(image.mode == "L" for image in some) else 3, {image.size for image in some}
    width, height = some[0].size
    if (
        side
        or len(sizes) > 1
        or not TREE_RANGES["side"][0] <= min(width, height) <= max(width, height) <= LARGEST_TREE_SIDE
    ):
        width = height = side or USUAL_SIDE
    return Framing(height, width, channels)


def _parts(images: Images) -> list[Images]:
    return [images[start : start + IMAGES_AT_A_TIME] for start in range(0, len(images), IMAGES_AT_A_TIME)]
