import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from oracle.core.imaging.images import decode_pixels
from oracle.core.imaging.overlays import HIDDEN_GREY, enlarged
from oracle.platform import storage
from studies.design.stimuli import disjoint_regions
from studies.stimuli.pictures import pictures_for
from tests.support.rows import a_rater, an_open_study

pytestmark = pytest.mark.django_db


def sides(study, trial):
    """The original's side, then the other."""
    left, right = (decode_pixels(pictures_for(study.design, trial)[slot]) for slot in ("left", "right"))
    return (right, left) if trial.swapped else (left, right)


def shown(picture):
    return (picture != HIDDEN_GREY).any(2)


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
    assert first.sum() == second.sum() >= 0.04 * mask.size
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
