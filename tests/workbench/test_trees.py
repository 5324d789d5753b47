import pickle

import numpy as np
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import hog as their_hog
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.tree import DecisionTreeClassifier

from oracle.core.errors import InputError
from oracle.core.imaging.images import encode_png
from oracle.core.workbench.features import with_changes
from oracle.core.workbench.hog import hog
from oracle.core.workbench.settings import TreeSettings
from oracle.core.workbench.trees import Tree, double_thresholds
from oracle.engine.trees.importing import SavedTree
from oracle.engine.trees.training import read_training_set
from tests.support.trees import both, digits, rows


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", ["pca", "raw", "scaled"])
def test_a_tree_gives_scikit_learns_probabilities_before_and_after_changes_and_a_trip_through_its_file(kind, channels):
    tree, pipeline = both(kind, channels)
    tree, images, rng = Tree.from_file(tree.as_file()), digits(channels)[0], np.random.default_rng(0)
    assert tree.predict(images) == pytest.approx(pipeline.predict_proba(rows(images)))
    places, colours = rng.integers(16, 40, (500, 4)), rng.integers(256, size=(500, 4, channels))  # places repeat
    changed = with_changes(images[1500], places, colours)
    assert tree.judge(images[1500])(places, colours) == pytest.approx(pipeline.predict_proba(rows(changed)))
    assert np.sort(tree.importances)[-2:] == pytest.approx(np.sort(pipeline[-1].feature_importances_)[-2:])


@given(st.floats(-1e6, 1e6), st.integers(-3, 3))
def test_a_threshold_decides_as_single_precision_would_right_at_its_edge(threshold, steps):
    value = double = double_thresholds(np.array([threshold]))[0]
    for _ in range(abs(steps)):
        value = np.nextafter(value, steps * np.inf)
    assert (value <= double) == (float(np.float32(value)) <= threshold)


@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3), (9, 14, 1)])
def test_hog_equals_scikit_images(shape):
    images = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    cell = shape[0] // 4, shape[1] // 4
    theirs = [their_hog(each.astype(float), 9, cell, (2, 2), channel_axis=2) for each in images]
    assert hog(images) == pytest.approx(np.array(theirs), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("features", "least"), [("pca", 0.7), ("raw", 0.7), ("hog", 0.5)])
def test_training_learns_the_digits_and_keeps_to_its_settings(features, least):
    images, labels = digits()
    lessons = read_training_set(list(map(str, labels)), lambda at: encode_png(images[at]))
    tree = lessons.train(TreeSettings(features, depth=7, max_features=1_000))
    assert (tree.depth, tree.framing.channels, tree.framing.width, lessons.held_out) == (7, 1, 8, 359)
    assert lessons.accuracy(tree).value > least
    assert len(lessons.train(TreeSettings(features, depth=7, min_split=200)).children) < len(tree.children)


def test_channels_first_and_pixels_up_to_255_are_read_as_such():
    images, labels = digits(3)
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    for steps in ([], [PCA(5, random_state=0)]):
        pipeline = make_pipeline(*steps, DecisionTreeClassifier(max_depth=6)).fit(planes, labels)
        tree = SavedTree("t", skops.io.dumps(pipeline)).as_tree(white=255, channels_first=True)
        assert (tree.predict(images).argmax(1) == pipeline.predict(planes)).all()


def _fitted(*steps, columns=64):
    images, labels = digits()
    return make_pipeline(*steps).fit(rows(images)[:200, :columns], labels[:200])


def _with_a_loop():
    pipeline = _fitted(DecisionTreeClassifier(max_depth=3))
    pipeline[-1].tree_.children_left[1] = 0
    return skops.io.dumps(pipeline)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pickle.dumps(_fitted(DecisionTreeClassifier())), "a pickle is never opened"),
        (lambda: skops.io.dumps(_fitted(FunctionTransformer(np.copy), DecisionTreeClassifier())), "could run code"),
        (lambda: skops.io.dumps(_fitted(Normalizer(), DecisionTreeClassifier())), "a Normalizer before its tree"),
        (lambda: skops.io.dumps(_fitted(LogisticRegression(max_iter=500))), "not a DecisionTreeClassifier"),
        (lambda: skops.io.dumps(_fitted(DecisionTreeClassifier(), columns=15)), "Save the whole pipeline"),
        (lambda: skops.io.dumps(DecisionTreeClassifier()), "not fitted"),
        (lambda: skops.io.dumps(_fitted(DecisionTreeClassifier()))[:900], "not a readable skops file"),
        (_with_a_loop, "do not fit together"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        SavedTree("tree.skops", make()).as_tree(white=1)
