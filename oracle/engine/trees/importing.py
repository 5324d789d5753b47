"""This module reads a scikit-learn tree from a skops file. Nothing in the file is run."""

import io
import math
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import skops.io
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing
from oracle.core.numeric import Codes, Values
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes
from oracle.core.workbench.features import Features, Projection
from oracle.core.workbench.settings import LARGEST_TREE_SIDE, TREE_RANGES
from oracle.core.workbench.trees import Tree
from oracle.engine.trees.conversion import converted, raw_pixels

# skops distrusts this type because scikit-learn follows its indices unchecked.
# We check them, and never call its methods.
NODE_TABLE = "sklearn.tree._tree.Tree"
SCALERS, PROJECTIONS = (StandardScaler, MinMaxScaler, MaxAbsScaler), (PCA, IncrementalPCA, TruncatedSVD)
VALUES_AT_A_TIME = 512


class SavedTree:
    def __init__(self, name: str, data: bytes) -> None:
        self._name = name
        *self._steps, self._fitted = _steps(name, data)

    def as_tree(
        self,
        *,
        white: float,
        channels_first: bool = False,
        width: int | None = None,
        classes: Sequence[str] | None = None,
    ) -> Tree:
        """Convert the saved pipeline to a `Tree`.

        `white` is the value that the model takes for a full pixel. Its images are square unless `width` is given.
        """
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # scikit-learn warns about column names, which pixels do not have
                tree = _as_ours(self._steps, self._fitted, white, channels_first, width)
            if classes and len(classes) != len(tree.classes):
                raise InputError(f"it has {len(tree.classes)} classes, but {len(classes)} names were given.")
            return replace(tree, classes=tuple(classes)) if classes else tree
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from error
        except (AttributeError, TypeError, ValueError, IndexError) as error:
            raise InputError(f"{self._name} holds a model that is not fitted, or is damaged: {error}") from error


def _steps(name: str, data: bytes) -> list[Any]:
    if not data.startswith(b"PK"):
        raise InputError(f"{name} is no skops file. Save the model with skops.io.dump; a pickle is never opened.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {gigabytes(MAX_FILE_BYTES)}")
        strange = sorted(set(skops.io.get_untrusted_types(data=data)) - {NODE_TABLE, "numpy.dtype"})
        model = None if strange else skops.io.loads(data, trusted=[NODE_TABLE, "numpy.dtype"])
    except Exception as error:  # skops lets the errors of its zip, JSON and array readers through
        raise InputError(f"{name} is not a readable skops file: {error}") from error
    if strange:
        raise InputError(f"{name} holds {', '.join(strange[:3])}, which could run code, so it is not opened.")
    steps = (
        [step for _, step in model.steps if step not in (None, "passthrough")]
        if isinstance(model, Pipeline)
        else [model]
    )
    if not steps or not isinstance(steps[-1], DecisionTreeClassifier):
        raise InputError(f"{name} holds a {type((steps or [model])[-1]).__name__}, not a DecisionTreeClassifier.")
    for step in steps[:-1]:
        if type(step) not in (*SCALERS, *PROJECTIONS) or getattr(step, "clip", False):
            allowed = ", ".join(kind.__name__ for kind in (*SCALERS, *PROJECTIONS))
            raise InputError(f"{name} has a {type(step).__name__} before its tree. These work, unclipped: {allowed}.")
    return steps


def _as_ours(steps: list[Any], fitted: Any, white: float, channels_first: bool, width: int | None) -> Tree:
    if fitted.n_outputs_ != 1 or len(fitted.classes_) < 2:
        raise InputError("the tree has to predict one label, from two or more classes.")
    count = int([*steps, fitted][0].n_features_in_)
    framing = _framing(count, width)
    # For each of the model's inputs, its position in our (H, W, C) order.
    order = np.arange(count).reshape(-1, framing.channels).T.ravel() if channels_first else np.arange(count)

    def through(rows: Values) -> Values:
        for step in steps:
            rows = step.transform(rows)
        if rows.shape[1] != fitted.n_features_in_ or not np.isfinite(rows).all():
            raise InputError("its steps do not give the values that its tree takes.")
        return np.asarray(rows, dtype=float)

    def keep(columns: Codes) -> tuple[Features, Sequence[str]]:
        offsets = through(np.zeros((1, count)))[0, columns]
        if not is_projected:
            gains = (through(np.full((1, count), float(white)))[0, columns] - offsets) / 255
            return raw_pixels(framing, order[columns], gains, offsets)
        weights = np.empty((count, len(columns)))
        for start in range(0, count, VALUES_AT_A_TIME):
            lit = white * np.eye(min(VALUES_AT_A_TIME, count - start), count, start)
            weights[order[start : start + len(lit)]] = (through(lit)[:, columns] - offsets) / 255
        titles = [f"PC{column + 1}" for column in columns]
        return Projection(weights.reshape(-1, framing.channels, len(columns)), offsets), titles

    is_projected = any(isinstance(step, PROJECTIONS) for step in steps)
    classes = [
        str(each).removesuffix(".0") if isinstance(each, float) else str(each) for each in fitted.classes_.tolist()
    ]
    return converted(fitted, framing, classes, keep, all_of=TREE_RANGES["components"][1] if is_projected else 0)


def _framing(count: int, width: int | None) -> Framing:
    """Infer the image shape from the number of inputs. If both grey and colour fit, take the squarer image."""
    fits = []
    for channels in (1, 3):
        across = width or math.isqrt(count // channels)
        down, rest = divmod(count, max(1, across * channels))
        if not rest and (width or down == across) and 1 < min(down, across) <= max(down, across) <= LARGEST_TREE_SIDE:
            fits.append(Framing(down, across, channels))
    if not fits:
        raise InputError(
            f"it takes {count:,} values, which make no {f'image {width} wide' if width else 'square image'} of up to "
            f"{LARGEST_TREE_SIDE} × {LARGEST_TREE_SIDE} pixels. Save the whole pipeline, from the pixels on."
        )
    return min(fits, key=lambda framing: abs(framing.height - framing.width))
