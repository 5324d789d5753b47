"""Small trees, each beside the scikit-learn pipeline that it came from."""

from functools import cache

import numpy as np
import skops.io
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from oracle.engine.trees.importing import SavedTree

STEPS = {"pca": lambda: [PCA(8, random_state=0)], "raw": list, "scaled": lambda: [StandardScaler()]}


@cache
def digits(channels=1):
    """In colour, the three channels are three different digits, and the label is the first one's."""
    found = load_digits()
    grey = np.rint(found.images * 255 / 16).astype(np.uint8)
    return np.stack([np.roll(grey, shift, 0) for shift in range(channels)], 3), found.target


@cache
def both(kind="pca", channels=1, depth=6):
    images, labels = digits(channels)
    pipeline = make_pipeline(*STEPS[kind](), DecisionTreeClassifier(max_depth=depth, random_state=0))
    pipeline.fit(rows(images[:1400]), labels[:1400])
    return SavedTree("tree.skops", skops.io.dumps(pipeline)).as_tree(white=1), pipeline


def rows(images):
    return images.reshape(len(images), -1) / 255
