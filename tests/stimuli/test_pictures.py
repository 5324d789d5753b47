import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from oracle.core.imaging.images import decode_pixels
from oracle.core.imaging.overlays import HIDDEN_GREY, chequer, decision_only, enlarged
from oracle.core.iou import iou
from oracle.platform import storage
from studies.design.check_masks import blobs, disjoint_regions, nested_regions, redrawn
from studies.stimuli.pictures import pictures_for
from tests.support.rows import a_rater, an_open_study

pytestmark = pytest.mark.django_db


def sides(study, trial):
    """The original's side, then the other."""
    left, right = (decode_pixels(pictures_for(study.design, trial)[slot]) for slot in ("left", "right"))
    return (right, left) if trial.swapped else (left, right)


def shown(picture):
    return (picture != chequer(*picture.shape[:2])).any(2)


def test_identical_is_one_picture_twice_disjoint_shares_nothing_and_a_repeat_swaps_the_sides():
    study = an_open_study()
    trials = a_rater(study).trials
    assert np.array_equal(*sides(study, trials.get(kind="identical")))
    first, second = map(shown, sides(study, trials.get(kind="disjoint")))
    assert (first.mean() > 0.03, second.mean() > 0.03, (first & second).any()) == (True, True, False)
    repeat = trials.get(kind="repeat")
    earlier = trials.get(kind="pair", item=repeat.item)
    assert repeat.swapped != earlier.swapped
    assert np.array_equal(sides(study, repeat), sides(study, earlier))


@given(arrays(bool, st.tuples(st.integers(16, 40), st.integers(16, 40))), st.integers(0, 99))
def test_any_mask_gives_two_visible_regions_with_a_gap_between(mask, seed):
    first, second = disjoint_regions(mask, np.random.default_rng(seed))
    assert min(first.mean(), second.mean()) >= 0.04
    assert not (ndimage.binary_dilation(first) & second).any()


@pytest.mark.parametrize("drawn_on", ["mutated", "original"])
def test_the_mutated_decision_is_drawn_on_the_image_that_the_design_names(drawn_on):
    study = an_open_study(drawn_on=drawn_on)
    trial = a_rater(study).trials.filter(kind="pair").first()
    pair, (_, decision) = trial.item.pair, sides(study, trial)
    image = enlarged(decode_pixels(storage.read(pair.image if drawn_on == "mutated" else pair.original.image)))
    assert shown(decision).mean() == pytest.approx(pair.iou * 1000 / 1024, abs=0.002)
    assert np.array_equal(decision[shown(decision)], image[shown(decision)])


@pytest.mark.parametrize("question", ["same_object", "which_altered"])
def test_the_other_questions_show_the_whole_images_and_checks_that_differ_plainly(question):
    study = an_open_study(question=question)
    trials = a_rater(study).trials
    trial = trials.filter(kind="pair").first()
    stored = [
        enlarged(decode_pixels(storage.read(key))) for key in (trial.item.pair.original.image, trial.item.pair.image)
    ]
    assert np.array_equal(sides(study, trial), stored)
    untouched, other = sides(study, trials.filter(kind__in=("disjoint", "obvious")).first())
    assert np.array_equal(untouched, stored[0])
    assert (untouched != other).any(2).mean() > 0.15


def longest_straight_edge(mask):
    """In pixels, along a row or a column, apart from the image's own border."""
    runs = [ndimage.label(np.diff(each, axis=0), [[0, 0, 0], [1, 1, 1], [0, 0, 0]])[0] for each in (mask, mask.T)]
    return max(np.bincount(each.ravel())[1:].max(initial=0) for each in runs)


def regions_in(mask):
    return ndimage.label(mask, np.ones((3, 3)))[1]


@pytest.mark.parametrize("seed", range(5))
def test_checks_made_from_regions_are_regions_with_no_straight_edge(seed):
    rng = np.random.default_rng(seed)
    mask = np.hypot(*(np.indices((224, 224)) - rng.uniform(90, 130, (2, 1, 1)))) < 70
    first, second = disjoint_regions(mask, rng)
    assert np.array_equal(first, mask)
    assert (regions_in(second) <= 6, longest_straight_edge(second) < 70) == (True, True)
    outer, inner = nested_regions(mask, rng)
    assert ((inner & ~outer).any(), iou(inner, outer)) == (False, pytest.approx(0.15, abs=0.01))
    assert 0.85 < iou(mask, redrawn(mask, rng)) < 1


@pytest.mark.parametrize("area", [0.02, 0.15])
def test_checks_made_from_speckle_are_speckle(area):
    rng = np.random.default_rng(0)
    speckle = ndimage.gaussian_filter(rng.random((224, 224)), 2)
    speckle = (speckle > np.quantile(speckle, 1 - 2 * area)) & blobs((224, 224), 0.5, rng)
    assert all(regions_in(each) > 15 for each in disjoint_regions(speckle, rng))


def test_a_grey_region_stands_out_from_the_chequer_but_not_from_plain_grey():
    grey, mask = np.full((28, 28, 1), HIDDEN_GREY, np.uint8), np.eye(28, dtype=bool)
    assert np.ptp(decision_only(grey, mask)) == 0
    difference = np.abs(decision_only(grey, mask, chequered=True).astype(int) - HIDDEN_GREY).max(2)
    assert np.array_equal(difference < 20, enlarged(mask[..., None])[..., 0])


@pytest.mark.parametrize(("explain_nested", "nested"), [(True, 1), (False, 0)])
def test_practice_teaches_that_a_small_part_of_a_decision_is_another_decision(explain_nested, nested):
    study = an_open_study(practice_trials=6, explain_nested=explain_nested)
    practice = a_rater(study).trials.filter(practice=True)
    assert (practice.filter(kind="nested").count(), practice.filter(expected="no").count()) == (nested, 3)
    for trial in practice.filter(kind="nested"):
        outer, inner = map(shown, sides(study, trial))
        assert (trial.expected, (inner & ~outer).any(), 0.1 < inner.sum() / outer.sum() < 0.2) == ("no", False, True)
