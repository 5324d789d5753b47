from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.histogram import Histogram
from studies.design.checks import CheckScore
from studies.design.sampling import sample_evenly
from studies.design.task_sets import Kind, lay_out

ious = st.lists(st.floats(0, 1), min_size=1, max_size=80)


@given(ious, st.integers(1, 90), st.integers(0, 99))
def test_a_sample_is_as_even_as_the_run_allows(values, count, seed):
    chosen = sample_evenly(values, count, seed)
    assert len(set(chosen)) == len(chosen) == min(count, len(values))
    assert chosen == sample_evenly(values, count, seed)
    there, taken = Histogram.of(values, 10).counts, Histogram.of([values[at] for at in chosen], 10).counts
    assert all(got == had or got >= max(taken) - 1 for had, got in zip(there, taken, strict=True))


@given(ious, st.integers(0, 12), st.integers(0, 12), st.integers(0, 99))
def test_a_set_holds_each_pair_once_and_each_repeat_after_its_original(values, identical, repeats, seed):
    slots = lay_out(values, identical=identical, repeats=repeats, rng=np.random.default_rng(seed))
    assert Counter(slot.kind for slot in slots) == Counter(
        pair=len(values), identical=identical, repeat=min(repeats, len(values))
    )
    first_seen = {slot.pair: at for at, slot in enumerate(slots) if slot.kind == Kind.PAIR}
    assert len(first_seen) == len(values)
    gaps = [at - first_seen[slot.pair] for at, slot in enumerate(slots) if slot.kind == Kind.REPEAT]
    assert all(gap > (5 if len(values) >= 10 + repeats else 0) for gap in gaps)


def test_checks_are_spread_out_and_repeat_the_clearest_pairs():
    values = [0.02, 0.97, 0.1, *np.linspace(0.4, 0.6, 27)]
    for seed in range(20):
        slots = lay_out(values, identical=3, repeats=3, rng=np.random.default_rng(seed))
        assert {slot.pair for slot in slots if slot.kind == Kind.REPEAT} == {0, 1, 2}
        places = [at for at, slot in enumerate(slots) if slot.kind == Kind.IDENTICAL]
        assert all(12 * third - 2 <= at < 12 * third + 14 for third, at in enumerate(places))


def test_the_pass_mark_is_met_exactly_and_unseen_checks_count_as_passed():
    assert not CheckScore(19, 20).fails(95)
    assert CheckScore(18, 19).fails(95)
    assert not CheckScore(0, 1).fails(80, to_come=5)
    assert not CheckScore(0, 0).fails(100)
