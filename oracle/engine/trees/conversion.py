"""This module converts a fitted scikit-learn tree to the workbench's own `Tree`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing
from oracle.core.numeric import Codes, Values
from oracle.core.workbench.features import Features, RawPixels
from oracle.core.workbench.trees import Tree, double_thresholds

MOST_NODES, MOST_LEVELS, MOST_SCORES = 200_000, 200, 20_000_000
Keeper = Callable[[Codes], tuple[Features, Sequence[str]]]  # from scikit-learn's columns to features and their titles


def converted(fitted: Any, framing: Framing, classes: Sequence[str], keep: Keeper, *, all_of: int = 0) -> Tree:
    """Convert a fitted tree, keeping its first `all_of` columns and any other column that a node tests."""
    nodes = fitted.tree_
    left, right, column = (np.array(each) for each in (nodes.children_left, nodes.children_right, nodes.feature))
    inner = np.flatnonzero(left >= 0)
    _require_sound(left, right, column[inner], nodes, fitted.n_features_in_, len(classes))
    kept = np.union1d(column[inner], np.arange(min(max(all_of, 2), fitted.n_features_in_)))
    children, feature = np.repeat(np.arange(len(left))[:, None], 2, axis=1), np.zeros(len(left), np.intp)
    children[inner], feature[inner] = np.c_[left, right][inner], np.searchsorted(kept, column[inner])

    impurity = nodes.impurity * nodes.weighted_n_node_samples
    falls = np.bincount(feature[inner], np.nan_to_num(impurity[inner] - impurity[children[inner]].sum(1)), len(kept))
    counts = np.array(nodes.value[:, 0], dtype=float)
    features, titles = keep(kept)
    tree = Tree(
        framing,
        tuple(classes),
        features,
        tuple(titles),
        children,
        feature,
        double_thresholds(np.clip(nodes.threshold, -1e38, 1e38)),
        counts / counts.sum(1, keepdims=True),
        np.asarray(falls / (falls.sum() or 1)),
    )
    if tree.depth > MOST_LEVELS:
        raise InputError(f"The tree is {tree.depth} levels deep; the limit is {MOST_LEVELS}.")
    return tree


def raw_pixels(framing: Framing, values: Codes, gains: Values, offsets: Values) -> tuple[RawPixels, list[str]]:
    """Return raw pixel features and their titles. `values` are their positions in the flattened (H, W, C) image."""
    places, channels = np.divmod(values, framing.channels)
    titles = [
        f"{place % framing.width},{place // framing.width}{' ' + 'RGB'[channel] if framing.channels > 1 else ''}"
        for place, channel in zip(places.tolist(), channels.tolist(), strict=True)
    ]
    return RawPixels(places, channels, np.eye(framing.channels)[channels] * gains[:, None], offsets), titles


def _require_sound(left: Codes, right: Codes, columns: Codes, nodes: Any, features: int, classes: int) -> None:
    """Refuse a tree that is too large or inconsistent. An upload can hold any numbers, and scikit-learn checks none."""
    inner = np.flatnonzero(left >= 0)
    if len(left) > MOST_NODES or len(left) * classes > MOST_SCORES:
        raise InputError(
            f"The tree has {len(left):,} nodes for {classes:,} classes, which is too many. Limit its depth."
        )
    children = np.concatenate([left[inner], right[inner]])
    is_sound = (
        np.array_equal(np.sort(children), np.arange(1, len(left)))
        and (children > np.tile(inner, 2)).all()
        and ((columns >= 0) & (columns < features)).all()
        and nodes.value.shape == (len(left), 1, classes)
        and np.isfinite(nodes.value).all()
        and (nodes.value >= 0).all()
        and (nodes.value.sum(2) > 0).all()
        and not np.isnan(nodes.threshold).any()
    )
    if not len(left) or not is_sound:
        raise InputError("The tree's nodes do not fit together. The file is damaged.")
