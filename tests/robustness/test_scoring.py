"""SARS and ARS against their definitions, and the files that they are read from."""

import io
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import bootstrap

from oracle.core.errors import InputError
from oracle.core.robustness.attacks_file import read_attacks
from oracle.core.robustness.attempts import within_limits
from oracle.core.robustness.features import read_features
from oracle.core.robustness.report import evaluation_document
from oracle.core.robustness.results import evaluation_of
from oracle.core.robustness.settings import parse_budget

TABLE = "id,width,Height,label,site\na,1.5,10,cat,x\nb,2.5,30,Cat,y\nc,3.5,20,dog,x\n"


def attacks(count=60, seed=0, rate=0.7, scale=1.0):
    rng = np.random.default_rng(seed)
    original = rng.uniform(2, 8, (count, 5))
    return {
        "original": original,
        "adversarial": original
        + scale * rng.uniform(0.1, 1, (count, 5)) * (rng.random((count, 5)) < [1, 0.5, 0.5, 0.5, 0.5]),
        "p_original": rng.uniform(0.7, 1, count),
        "p_adversarial": rng.uniform(0, 0.4, count),
        "success": rng.random(count) < rate,
        "ranges": np.array([10.0, 20, 10, 40, 10]),
    }


def scored(arrays, epsilon=None):
    np.savez(buffer := io.BytesIO(), **arrays)
    trial, warnings = read_attacks("a.npz", buffer.getvalue(), epsilon)
    result = evaluation_of(trial, 0, warnings=warnings)
    json.dumps(result, allow_nan=False)
    return result


def by_definition(arrays, rows):
    terms, distances = [], []
    for row in rows:
        pairs = list(zip(arrays["original"][row], arrays["adversarial"][row], arrays["ranges"], strict=True))
        distances.append(
            math.dist(arrays["original"][row], arrays["adversarial"][row]) if arrays["success"][row] else math.inf
        )
        if arrays["success"][row]:
            changed = sum(x != y for x, y, _ in pairs) / len(pairs)
            fall = arrays["p_original"][row] - arrays["p_adversarial"][row]
            terms.append(changed * math.sqrt(sum(((x - y) / r) ** 2 for x, y, r in pairs)) / fall)
    ars = np.mean(sorted(distances)[: math.ceil(len(rows) / 2)])
    return np.mean(terms) / (len(terms) / len(rows)) if terms else None, ars if ars < math.inf else None


@settings(max_examples=30)
@given(st.integers(1, 12), st.integers(0, 99), st.floats(0, 1))
def test_sars_and_ars_follow_their_definitions_or_say_why_there_is_none(count, seed, rate):
    arrays = attacks(count, seed, rate)
    found = scored(arrays)
    assert (found["sars"], found["ars"]) == pytest.approx(by_definition(arrays, range(count)))
    assert all(name in found["reasons"] for name, interval in found["ci"].items() if interval is None)
    assert "nan" not in evaluation_document("", found).finding


@pytest.mark.slow
def test_the_interval_agrees_with_scipys_bootstrap_and_repeats_of_an_input_do_not_narrow_it():
    arrays = attacks()
    theirs = bootstrap(
        [np.arange(60)], lambda rows: by_definition(arrays, rows)[0], n_resamples=1500, method="percentile", rng=0
    )
    assert scored(arrays)["ci"]["sars"] == pytest.approx(list(theirs.confidence_interval), rel=0.04)
    thrice = scored(
        {key: values if key == "ranges" else np.concatenate([values] * 3) for key, values in arrays.items()}
    )
    assert (thrice["inputs"], thrice["attacks"]) == (60, 180)
    assert thrice["ci"]["sars"] == pytest.approx(scored(arrays)["ci"]["sars"])


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_features_unit_does_not_change_the_score(has_ranges):
    arrays, unit = (
        {key: each for key, each in attacks().items() if has_ranges or key != "ranges"},
        [1, 1000, 1, 0.01, 1],
    )
    other = arrays | {key: arrays[key] * unit for key in ("original", "adversarial", "ranges") if key in arrays}
    assert scored(other)["sars"] == pytest.approx(scored(arrays)["sars"])


@pytest.mark.parametrize(("scale", "is_clear"), [(1.0, False), (3.0, True)])
def test_groups_are_ranked_and_the_weakest_is_tested_against_the_next(scale, is_clear):
    parts = {"safe": attacks(5, 3, rate=0), "harder": attacks(seed=1, scale=scale), "easy": attacks(seed=2, scale=0.95)}
    arrays = {key: np.concatenate([part[key] for part in parts.values()]) for key in parts["safe"] if key != "ranges"}
    found = scored(
        arrays | {"ranges": parts["safe"]["ranges"], "group": ["safe"] * 5 + ["harder"] * 60 + ["easy"] * 60}
    )
    assert (list(found["groups"])[-1], found["weakest"]["is_clear"]) == ("safe", is_clear)
    assert (found["groups"]["safe"]["sars"], found["groups"]["safe"]["reasons"]["sars"]) == (
        None,
        "no attack succeeded",
    )
    assert found["groups"]["easy"]["sars"] == pytest.approx(by_definition(parts["easy"], range(60))[0])


def test_bytes_do_not_wrap_and_doubtful_successes_are_named():
    original = np.full((3, 2, 2), 100, np.uint8)
    arrays = {"original": original, "adversarial": original - np.uint8([[[0]], [[51]], [[5]]]), "success": [1, 1, 1]}
    found = scored(arrays | {"p_original": [1, 1, 1], "p_adversarial": [0, 0, 0.9]}, epsilon=0.1)
    assert (found["successes"], found["l2"]) == (2, pytest.approx(5 / 255))
    assert [
        ("budget" in a, "change nothing" in b, "most of the probability" in c) for a, b, c in [found["warnings"]]
    ] == [(True,) * 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"success": None}, "no array called 'success'"),
        ({"adversarial": np.zeros((60, 4))}, r"\(60, 5\) and \(60, 4\)"),
        ({"p_original": np.full(60, 7.0)}, r"p_original\[0\] is no probability"),
        ({"p_original": np.ones((60, 10))}, "one value for each of 60"),
        ({"original": np.full((60, 5), np.nan)}, r"original\[0\] is not finite"),
        ({"ranges": np.zeros(5)}, r"ranges\[0\] is 0, but"),
        ({"group": np.array(["a"] * 60, dtype=object)}, "pickled objects are never loaded"),
    ],
)
def test_a_faulty_file_of_attacks_names_the_array(change, message):
    with pytest.raises(InputError, match=message):
        scored({key: each for key, each in (attacks() | change).items() if each is not None})


def test_the_recheck_catches_each_broken_limit():
    changed = np.array([[0.6, 0.95], [0.7, 0.95], [0.5, 1.02], [np.nan, 0.95]])
    original = np.tile([0.5, 0.95], (4, 1))
    assert within_limits(original, changed, np.array([True, True]), 0.1, by_rms=False).tolist() == [
        True,
        False,
        False,
        False,
    ]
    assert not within_limits(original, changed, np.array([False, True]), 0.1, by_rms=False)[0]


def test_a_feature_table_has_ranges_groups_and_fixed_features_however_it_is_saved():
    ranges = "r.csv", b"Feature;Min;Max;Fixed\nheight;0;100;yes\nwidth;0,5;;\n"
    for text in (TABLE.encode(), ("Sizes\n\n" + TABLE.replace(",", ";").replace(".", ",")).encode("utf-16")):
        found = read_features(("t.csv", text), group="site", ranges=ranges)
        assert (found.titles, found.labels, found.groups) == (
            ["width", "Height"],
            ["cat", "cat", "dog"],
            ["x", "y", "x"],
        )
        assert (found.low.tolist(), found.high.tolist(), found.movable.tolist()) == (
            [0.5, 0],
            [3.5, 100],
            [True, False],
        )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE.replace("2.5", ""), {}, "row 3: width is ''"),
        (TABLE.replace("dog", ""), {}, "row 4: the label is blank"),
        (TABLE, {"fixed": ["widht"]}, "Did you mean 'width'"),
        (TABLE, {"fixed": ["width", "height"]}, "No feature of t.csv may change"),
        (
            TABLE,
            {"ranges": ("r.csv", b"feature,low,high\nwidth,0,3")},
            "row 4: width is 3.5, outside its range of 0 to 3",
        ),
    ],
)
def test_a_faulty_feature_table_names_the_row(text, options, message):
    with pytest.raises(InputError, match=message):
        read_features(("t.csv", text.encode()), **options)


def test_a_budget_is_read_as_people_write_it():
    assert [parse_budget(text) for text in ("8/255", "0,05", "5%")] == [8 / 255, 0.05, 0.05]
    with pytest.raises(InputError, match="no budget"):
        parse_budget("8/0")


@pytest.mark.parametrize("side", ["original", "adversarial"])
@pytest.mark.parametrize("stored", [np.float32, np.float64])
def test_rounding_to_single_precision_is_no_change(side, stored):
    rounded = attacks() | {side: attacks()[side].astype(np.float32).astype(stored)}
    assert scored(rounded)["sars"] == pytest.approx(scored(attacks())["sars"], rel=1e-4)


def test_bytes_against_shares_are_refused():
    with pytest.raises(InputError, match="0 to 255"):
        scored(attacks() | {"original": np.full((60, 5), 200, np.uint8), "adversarial": np.full((60, 5), 0.8)})


def test_a_sars_of_zero_is_the_weakest_and_long_group_numbers_stay_apart():
    arrays = attacks(rate=1) | {"group": np.repeat([1000001.0, 1000002.0], 30)}
    arrays["adversarial"][30:] = arrays["original"][30:]
    assert list(scored(arrays)["groups"]) == ["1000002", "1000001"]


def test_a_feature_that_is_mostly_gaps_is_refused():
    with pytest.raises(InputError, match="b is ''"):
        read_features(("t.csv", b"a,b,label\n1,1,x\n2,,y\n3,,x\n4,,y\n"))
