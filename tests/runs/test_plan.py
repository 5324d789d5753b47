import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from oracle.core.mutations import MUTATIONS, expand_names
from oracle.core.runs.plan import blocks_of, plan_rounds
from oracle.core.runs.quota import Quota, parse_bins
from oracle.core.runs.settings import RunSettings


def cells(images, settings):
    tasks = [task for tasks in plan_rounds(images, settings) for task in tasks]
    assert [pair.number for task in tasks for pair in task.pairs] == list(
        range(1, sum(len(t.pairs) for t in tasks) + 1)
    )
    return [(task.source, pair.mutation, pair.repeat) for task in tasks for pair in task.pairs]


@given(st.integers(1, 12), st.integers(1, 9), st.integers(1, 250))
def test_pairs_are_distinct_and_spread_evenly(images, kinds, pairs):
    names = tuple(MUTATIONS)[:kinds]
    planned = cells(images, RunSettings(names, pairs))
    assert len(set(planned)) == len(planned) == pairs
    for column, everything in enumerate([range(images), names]):
        counts = Counter(cell[column] for cell in planned)
        assert max(counts.values()) - min(counts[each] for each in everything) <= 1


def test_without_a_number_there_is_one_pair_for_each_image_and_mutation():
    assert sorted(cells(2, RunSettings(("blur", "fog")))) == [
        (0, "blur", 0),
        (0, "fog", 0),
        (1, "blur", 0),
        (1, "fog", 0),
    ]


@given(st.integers(1, 12), st.integers(1, 250))
def test_quota_rounds_spend_the_budget_exactly(images, budget):
    planned = cells(images, RunSettings(("blur", "fog", "rain"), budget, quota=Quota(1)))
    assert len(set(planned)) == len(planned) == budget


def test_a_quota_counts_same_label_pairs_into_its_bins():
    pairs = [(True, 0.0), (True, 0.2), (True, 1.0), (False, 0.1), (True, None)]
    assert list(Quota(1, parse_bins("0-0.2, .8 to 1")).counts(pairs).values()) == [1, 1]
    assert Quota(2).counts(pairs) == {"Same label": 4, "Changed label": 1}
    assert not Quota(2).is_full(pairs)


def test_families_expand_and_a_typing_error_gets_a_hint():
    assert expand_names(["Pixel", " color", "style"]) == ("blur", "brightness", "contrast", "style", "colour")
    with pytest.raises(InputError, match="Did you mean 'rotation'"):
        expand_names(["rotate"])


def test_settings_survive_json():
    settings = RunSettings(("blur",), 9, quota=Quota(2, ((0, 0.2),)), strength=(0.1, 0.5))
    assert RunSettings.from_json(json.loads(json.dumps(settings.as_json()))) == settings


def test_blocks_nearly_fill_batches_where_each_image_has_one_mutation():
    settings = RunSettings(("blur", "brightness", "contrast", "rotation", "scale", "shear"), pairs=6000)
    [tasks] = plan_rounds(6000, settings)
    *blocks, rest = blocks_of(tasks, 128)
    sizes = [size for block in blocks for size in Counter(task.pairs[0].mutation for task in block).values()]
    assert [task for block in (*blocks, rest) for task in block] == tasks
    assert (max(sizes), sum(sizes) / len(sizes) > 105) == (128, True)
