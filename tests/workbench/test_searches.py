from itertools import product

import numpy as np
import pytest

from oracle.core.errors import InputError
from oracle.core.workbench.attacking import TreeVictim, attack_image, changed
from oracle.core.workbench.evolution import Goal
from oracle.core.workbench.exact import search_exactly
from oracle.core.workbench.features import with_changes
from oracle.core.workbench.settings import SearchSettings
from tests.support.trees import both, digits, rows


def by_brute_force(pipeline, image, goal, settings):
    """The size of the smallest change that works at each weak place, from scikit-learn's own predictions."""
    low, high = settings.box(image.shape)
    colours = np.array(list(product(*map(range, low[2:], high[2:] + 1))))
    found = {}
    for y, x in product(range(low[1], high[1] + 1), range(low[0], high[0] + 1)):
        tried = with_changes(image, np.full((len(colours), 1), 8 * y + x), colours[:, None])
        if (met := goal.is_met(pipeline.predict(rows(tried)))).any():
            found[8 * y + x] = np.abs(colours[met] - image[y, x]).max(1).min()
    return found


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pca", "raw", "scaled"])
def test_in_grey_the_exact_search_finds_the_pixels_and_the_smallest_changes_that_brute_force_does(kind):
    (tree, pipeline), outcomes = both(kind), []
    for turn, image in enumerate(digits()[0][1400:1424]):
        before = int(pipeline.predict(rows(image[None]))[0])
        goal = Goal(before, (before + 1 + turn) % 10 if turn % 3 == 1 and turn % 10 != 9 else None)
        settings = SearchSettings(bounds={"x": [2, 5], "grey": [40, 200]} if turn % 3 == 2 else {})
        found = search_exactly(tree, image, goal, settings)
        assert dict(zip(found.places, found.sizes, strict=True)) == by_brute_force(pipeline, image, goal, settings)
        outcomes.append(found.is_safe)
    assert set(outcomes) == {True, False}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pca", "raw"])
def test_in_colour_it_finds_the_pixels_that_brute_force_does_and_each_colour_works(kind):
    (tree, pipeline), weak = both(kind, 3, depth=12), []
    settings = SearchSettings(bounds={"red": [100, 255], "green": [0, 11], "blue": [250, 255], "x": [3, 4]})
    for image in digits(3)[0][1400:1416]:
        goal = Goal(int(pipeline.predict(rows(image[None]))[0]))
        found = search_exactly(tree, image, goal, settings)
        assert list(found.places) == list(by_brute_force(pipeline, image, goal, settings))
        if not found.is_safe:
            assert goal.is_met(
                pipeline.predict(rows(with_changes(image, found.places[:, None], found.colours[:, None])))
            ).all()
        weak.append(len(found.places))
    assert 0 in weak
    assert any(0 < count < 16 for count in weak)


def test_in_colour_a_thin_wedge_inside_the_whole_cube_is_told_from_one_that_holds_no_colour():
    """Only halving can settle these: no corner or middle of the box lies between the two planes."""
    from oracle.core.imaging.images import Framing
    from oracle.core.workbench.features import Projection
    from oracle.core.workbench.trees import Tree

    def safe(low, high):
        features = Projection(np.array([[[2.0], [4.0], [-6.0]]]), np.zeros(1))
        children, scores = np.array([[1, 2], [1, 1], [3, 4], [3, 3], [4, 4]]), np.eye(2)[[0, 0, 0, 1, 0]]
        thresholds = np.array([low, 0, high, 0, 0])
        tree = Tree(
            Framing(1, 1), ("a", "b"), features, ("f",), children, np.zeros(5, int), thresholds, scores, np.ones(1)
        )
        return search_exactly(tree, np.zeros((1, 1, 3), np.uint8), Goal(0), SearchSettings()).is_safe

    assert (safe(701.5, 702.5), safe(700.5, 701.5)) == (False, True)  # every colour gives an even number


def test_the_evolution_keeps_to_its_bounds_and_never_beats_the_proof_and_seldom_misses():
    (tree, pipeline), settings = both(), SearchSettings(bounds={"y": [1, 6], "grey": [10, 245]}, iterations=30)
    weak = missed = 0
    for position, image in enumerate(digits()[0][1400:1460]):
        [found] = attack_image(TreeVictim(tree), image, position, settings)
        assert all(1 <= best.pixels[0][1] <= 6 and 10 <= best.pixels[0][2] <= 245 for best in found.path)
        assert found.after == pipeline.predict(rows(changed(image, found.path[-1].pixels)[None]))[0]
        assert found.success == (found.after != found.before) <= (found.weak_pixels > 0)
        weak, missed = weak + (found.weak_pixels > 0), missed + (found.weak_pixels > 0 and not found.success)
    assert weak > 15
    assert missed <= 1


def test_a_targeted_attack_succeeds_only_on_reaching_its_target():
    victim, settings = TreeVictim(both("raw")[0]), SearchSettings(100, 10, pixels=2, target=8)
    found = [next(attack_image(victim, image, 0, settings)) for image in digits()[0][1400:1440]]
    assert all(each.success == (each.after == 8) for each in found)
    assert any(each.after not in (8, each.before) for each in found)
    assert any(each.success and each.before != 8 for each in found)


def test_an_attack_is_the_same_whatever_is_attacked_beside_it_and_can_stop_early():
    victim, image = TreeVictim(both("raw")[0]), digits()[0][1400]
    first, second = attack_image(victim, image, 5, SearchSettings(attacks=2))
    [again] = attack_image(victim, image, 5, SearchSettings(attacks=9), [1])
    [short] = attack_image(victim, image, 5, SearchSettings(stop_early=True))
    assert again.path == second.path != first.path
    assert (len(first.path), short.path) == (76, first.path[: first.first_success + 1])


@pytest.mark.parametrize("bounds", [{"x": [0, 8]}, {"y": [5, 2]}, {"red": [0, 9]}])
def test_bounds_outside_the_image_are_refused(bounds):
    with pytest.raises(InputError, match=r"bounds for|no axis"):
        SearchSettings(bounds=bounds).box((8, 8, 1))
