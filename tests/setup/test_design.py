from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from oracle.core.runs.histogram import Histogram
from studies.design.blocks import lay_out, plan_practice
from studies.design.checks import CheckScore, ExclusionRule, Kind
from studies.design.planning import make_plan
from studies.design.presets import preset
from studies.design.questions import QUESTIONS
from studies.design.rehearsal import is_excluded
from studies.design.sampling import Candidate, sample_pairs
from studies.design.simulation import CARELESS, Crowd
from studies.design.spec import Design
from tests.support.rows import a_design

ious = st.lists(st.floats(0, 1), min_size=1, max_size=80)
EVEN = np.linspace(0, 1, 400)


@given(ious, st.integers(1, 90), st.integers(0, 99))
def test_a_sample_is_as_even_as_the_run_allows(values, count, seed):
    candidates, design = [Candidate("m", "pixel", value) for value in values], a_design(pairs=count, seed=seed)
    sampled = sample_pairs(candidates, design)
    assert len(set(sampled.chosen)) == len(sampled.chosen) == min(count, len(values))
    assert sampled == sample_pairs(candidates, design)
    there, taken = Histogram.of(values, 10).counts, Histogram.of([values[at] for at in sampled.chosen], 10).counts
    assert all(got == had or got >= max(taken) - 1 for had, got in zip(there, taken, strict=True))
    assert [(each.available, each.taken) for each in sampled.strata] == list(zip(there, taken, strict=True))


def test_the_papers_sample_has_500_for_each_model_and_a_thin_family_is_made_up_within_its_model():
    families = preset("paper").sample.families
    sizes = {(model, family): 300 for model in "abcde" for family in families} | {("a", "style"): 20}
    candidates = [Candidate(*cell, 0.5) for cell, size in sizes.items() for _ in range(size)]
    sampled = sample_pairs(candidates, preset("paper"))
    taken = Counter(candidates[at][:2] for at in sampled.chosen)
    assert taken == {cell: 20 if size == 20 else 120 if cell[0] == "a" else 100 for cell, size in sizes.items()}
    assert [(each.model, each.family, each.short) for each in sampled.strata if each.short] == [("a", "style", 80)]


def test_a_metric_that_spans_orders_of_magnitude_is_binned_by_them():
    candidates = [Candidate("m", "adversarial", value) for value in np.logspace(-3, 2, 500)]
    sampled = sample_pairs(candidates, a_design(pairs=50, bins=5, metric="sars_term"))
    assert sampled.edges == pytest.approx([0.001, 0.01, 0.1, 1, 10, 100])
    assert [each.taken for each in sampled.strata] == [10] * 5


@given(ious, st.integers(0, 12), st.integers(0, 12), st.integers(0, 12), st.integers(0, 99))
def test_a_block_holds_each_pair_once_and_each_repeat_well_after_its_original(values, known, told, repeats, seed):
    repeats = min(repeats, len(values))
    design = a_design(block_size=len(values), identical=known, disjoint=known, instructed=told, repeat=repeats)
    slots = lay_out(design, values, np.random.default_rng(seed))
    expected = Counter(pair=len(values), identical=known, disjoint=known, instructed=told, repeat=repeats)
    assert Counter(slot.kind for slot in slots) == expected
    first_seen = {slot.pair: at for at, slot in enumerate(slots) if slot.kind == Kind.PAIR}
    assert len(first_seen) == len(values)
    gaps = [at - first_seen[slot.pair] for at, slot in enumerate(slots) if slot.kind == Kind.REPEAT]
    assert all(gap > (5 if len(values) >= 10 + repeats else 0) for gap in gaps)


@pytest.mark.parametrize("seed", range(10))
def test_the_recommended_block_has_20_checks_spread_through_100_trials_and_repeats_the_clearest_pairs(seed):
    values = [0.02, 0.97, 0.1, 0.9, 0.15, 0.85, *np.linspace(0.4, 0.6, 74)]
    slots = lay_out(Design(), values, np.random.default_rng(seed))
    checks = [at for at, slot in enumerate(slots) if slot.kind != Kind.PAIR]
    assert (len(slots), len(checks)) == (100, 20)
    assert np.diff([-1, *checks, 100]).max() <= 16
    assert {slot.pair for slot in slots if slot.kind == Kind.REPEAT} == set(range(6))


@pytest.mark.parametrize("question", QUESTIONS)
def test_no_single_answer_passes_practice(question):
    design = a_design(question=question, practice_trials=6)
    slots = plan_practice(design, np.random.default_rng(0))
    responses = design.question.responses or [slot.expected for slot in slots]
    passed = [sum(design.question.passes(slot.kind, slot.expected, each) for slot in slots) for each in responses]
    assert (len(slots), 0 < max(passed) <= 3) == (6, True)


def test_a_mark_is_met_exactly_and_checks_to_come_count_as_passed():
    paper, recommended = ExclusionRule.of(preset("paper").checks), ExclusionRule.of(Design().checks)
    assert not paper.excludes({Kind.REPEAT: CheckScore(19, 20)})
    assert paper.excludes({Kind.REPEAT: CheckScore(18, 19)})
    assert not paper.excludes({Kind.REPEAT: CheckScore(18, 19)}, {Kind.IDENTICAL: 1})
    assert not recommended.excludes({})
    assert recommended.excludes({Kind.IDENTICAL: CheckScore(18, 18), Kind.DISJOINT: CheckScore(0, 2)})


def test_the_chance_of_catching_a_coin_tosser_agrees_with_the_binomial_distribution():
    design, rng = Design().changed(checks={"rule": "mark", "pass_mark": 60}), np.random.default_rng(0)
    caught = [is_excluded(design, EVEN, CARELESS["random yes or no"], Crowd(), rng) for _ in range(1500)]
    assert np.mean(caught) == pytest.approx(binom.cdf(11, 20, 0.5), abs=0.035)


def test_the_simulated_crowd_has_the_threshold_that_it_states():
    crowd, rng = Crowd(), np.random.default_rng(0)
    at, question = np.full(100, crowd.threshold(-0.75)), Design().question
    codes = [crowd.rater(rng).answers(question, crowd.looks(at, rng), at * 0, rng) for _ in range(2000)]
    assert np.mean(codes) - 1 == pytest.approx(-0.75, abs=0.012)


@pytest.mark.slow
def test_the_plan_adds_up_and_shows_what_the_papers_rule_costs():
    plan = make_plan(Design().changed(pay={"hourly_rate": 10, "fee_percent": 50}), EVEN)
    assert (plan.answers, plan.raters) == (1200, 15)
    assert plan.trials == pytest.approx(15 * 106, rel=0.01)
    assert plan.cost == pytest.approx(15 * (106 * 5 + 150) / 3600 * 15, rel=0.01)
    assert (plan.attentive_excluded.value <= 0.02, plan.uncaught) == (True, {})
    paper = make_plan(preset("paper"), np.linspace(0, 1, 2500))
    assert (paper.answers, list(paper.uncaught)) == (7500, ["always yes"])
    assert paper.attentive_excluded.value > 0.3
    assert paper.width.value < plan.width.value
