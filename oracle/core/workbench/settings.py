"""This module holds the settings for training a tree and for attacking an image."""

from dataclasses import dataclass, field

import numpy as np

from oracle.core.errors import InputError, require_choice
from oracle.core.numeric import Codes
from oracle.core.reporting.words import counted


@dataclass(frozen=True)
class FeatureDefinition:
    """A kind of features is what a tree is trained on. `function` names its code in `oracle.engine.trees`.

    The engine calls `function(training_set, settings)`, which returns `TrainingFeatures`.
    """

    name: str
    title: str
    function: str
    has_components: bool = False  # whether the `components` setting applies


FORMAT_VERSION = 1
FEATURE_DEFINITIONS = {
    kind.name: kind
    for kind in (
        FeatureDefinition("pca", "PCA", "training.pca_features", has_components=True),
        FeatureDefinition("hog", "HOG", "training.hog_features"),
        FeatureDefinition("raw", "Raw pixels", "training.raw_features"),
    )
}
FEATURES = {name: kind.title for name, kind in FEATURE_DEFINITIONS.items()}
SWEEPS = {
    "depth": "Depth",
    "min_split": "Minimum split",
    "max_features": "Maximum features",
    "components": "Components",
}
WHITES = {1: "0 to 1", 255: "0 to 255", 16: "0 to 16, as in scikit-learn's digits"}  # imported trees' pixel ranges
LARGEST_TREE_SIDE = 64
TREE_RANGES = {
    "components": (1, 200),
    "depth": (1, 40),
    "min_split": (2, 100_000),
    "max_features": (1, 100_000),
    "side": (8, LARGEST_TREE_SIDE),
}
SEARCH_RANGES = {"population": (4, 2_000), "iterations": (1, 1_000), "pixels": (1, 10), "attacks": (1, 100)}
AXES = ("x", "y", "grey", "red", "green", "blue")
MOST_ATTACKS = 10_000  # in one attack batch, or on one model of an experiment


@dataclass(frozen=True)
class TreeSettings:
    features: str = "pca"
    components: int = 15
    depth: int | None = 8
    min_split: int = 2
    max_features: int | None = None  # how many features each split tries
    side: int | None = None  # the image side; None keeps the size of small images that share one, or else takes 32
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("kind of features", self.features, FEATURE_DEFINITIONS)
        _require_within(self, TREE_RANGES)

    def __str__(self) -> str:
        kind = self.feature_definition
        parts = [
            f"{self.components} {kind.title} components" if kind.has_components else kind.title,
            f"depth {self.depth or 'unlimited'}",
        ]
        if self.min_split > 2:
            parts.append(f"minimum split {self.min_split}")
        if self.max_features:
            parts.append(f"{self.max_features} features a split")
        return ", ".join(parts)

    @property
    def feature_definition(self) -> FeatureDefinition:
        return FEATURE_DEFINITIONS[self.features]


@dataclass(frozen=True)
class SearchSettings:
    population: int = 400
    iterations: int = 75
    pixels: int = 1
    attacks: int = 1  # the number of attacks on each image
    target: int | None = None  # a class to reach; without one, any other label is a success
    bounds: dict[str, list[int]] = field(default_factory=dict)  # each axis's range, both ends included
    stop_early: bool = False
    exact: bool = True  # whether to also try every one-pixel change, where the model allows it
    seed: int = 0

    def __post_init__(self) -> None:
        _require_within(self, SEARCH_RANGES)

    def __str__(self) -> str:
        return (
            f"{counted(self.pixels, 'pixel{s}')}, population {self.population}, "
            f"{counted(self.iterations, 'iteration{s}')}, seed {self.seed}"
        )

    def box(self, shape: tuple[int, ...]) -> tuple[Codes, Codes]:
        """Return the lowest and the highest x, y and colour values that the search may try on an (H, W, C) image."""
        whole = axes_of(shape)
        for axis, (low, high) in self.bounds.items():
            if not 0 <= low <= high <= whole[require_choice("axis", axis, whole)]:
                raise InputError(f"The bounds for {axis} must lie between 0 and {whole[axis]}, the lower one first.")
        low_ends, high_ends = np.array([self.bounds.get(axis, (0, most)) for axis, most in whole.items()]).T
        return low_ends, high_ends


def axes_of(shape: tuple[int, ...]) -> dict[str, int]:
    """Return the axes of a pixel change in an (H, W, C) image, each with its highest value."""
    height, width, channels = shape
    return {"x": width - 1, "y": height - 1} | dict.fromkeys(
        ["grey"] if channels == 1 else ["red", "green", "blue"], 255
    )


def require_few_enough(images: int, settings: SearchSettings) -> None:
    if images * settings.attacks > MOST_ATTACKS:
        raise InputError(f"That is {images * settings.attacks:,} attacks; the limit at one time is {MOST_ATTACKS:,}.")


def _require_within(settings: object, ranges: dict[str, tuple[int, int]]) -> None:
    for name, (low, high) in ranges.items():
        value = getattr(settings, name)
        if value is not None and not low <= value <= high:
            raise InputError(
                f"The {name.replace('_', ' ')} must lie between {low} and {high:,}, which {value} does not."
            )
