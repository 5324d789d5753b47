import json

import pytest

import sightjury
from oracle.core.explanation import Explanation
from tests.support.commands import run
from tests.support.drawn_runs import blur_fails, drawn_run


@pytest.fixture
def good(tmp_path):
    return drawn_run(tmp_path / "good", blur_fails(2), columns=lambda source: {"Site": "ab"[source < 10]})


@pytest.fixture
def bad(tmp_path):
    return drawn_run(tmp_path / "bad", lambda source, mutation: blur_fails(14)(source, mutation) if source else "fine")


def test_the_difference_is_after_less_before_and_lists_the_pairs_with_their_masks(good, bad):
    found = json.loads(run("compare", good, bad, "--json", "--by", "site").stdout)
    assert found["difference"]["value"] == pytest.approx((13 - 2) / 40)
    assert (found["difference"]["ci"][0] > 0, found["p"] < 0.01, found["is_worse"]) == (True, True, True)
    assert (found["newly_failing"], found["newly_passing"]) == (12, 1)
    assert found["changes"]["iou"]["difference"]["value"] == pytest.approx(-11 / 40)
    assert found["slices"]["mutation"]["Contrast"]["changes"]["confirmed_defect_rate"]["difference"]["value"] == 0
    assert found["slices"]["Site"]["a"]["changes"]["confirmed_defect_rate"]["difference"]["value"] == pytest.approx(
        4 / 20
    )
    assert [(each["mask_area"], each["chance_iou"]) for each in found["runs"]] == [(0.19, 0.125)] * 2
    passing = found["changed_pairs"][-1]
    assert (passing["change"], passing["source"], passing["before"], passing["after"]) == (
        "newly passing",
        "0.png",
        "confirmed defect",
        "consistent",
    )
    assert (good / passing["before_mask"]).read_bytes() != (bad / passing["after_mask"]).read_bytes()


@pytest.mark.parametrize(
    ("before", "after", "options", "code"),
    [
        (blur_fails(2), blur_fails(14), [], 1),
        (blur_fails(14), blur_fails(2), [], 0),
        (blur_fails(2), blur_fails(2), [], 0),
        (blur_fails(2), blur_fails(3), [], 0),
        (blur_fails(2), blur_fails(14), ["--margin", 0.25], 0),
        (blur_fails(2), blur_fails(14, "unconfirmed"), [], 0),
        (blur_fails(2), blur_fails(14, "flip"), [], 1),
        (blur_fails(2), lambda source, mutation: "flip", [], 1),
        (blur_fails(2), blur_fails(2, "weak"), ["--threshold", 0.6], 1),
    ],
    ids=["worse", "better", "same", "luck", "margin", "unconfirmed", "flips", "no rate", "not asked"],
)
def test_the_gate_fails_on_a_clear_rise_or_where_it_cannot_tell(tmp_path, before, after, options, code):
    folders = drawn_run(tmp_path / "a", before), drawn_run(tmp_path / "b", after)
    assert run("compare", *folders, "--fail-if-worse", *options).exit_code == code
    assert run("compare", *folders, *options).exit_code == 0


def test_an_unfinished_run_does_not_pass_the_gate(good, tmp_path):
    table = drawn_run(tmp_path / "cut", blur_fails(2)) / "pairs.csv"
    table.write_text("".join(table.read_text().splitlines(True)[:21]))
    result = run("compare", good, table.parent, "--fail-if-worse")
    assert (result.exit_code, "“cut” is unfinished" in result.stderr, "20 pairs of “good”" in result.stderr) == (
        1,
        True,
        True,
    )


def test_one_threshold_judges_both_runs(tmp_path):
    strict, lax = (drawn_run(tmp_path / str(at), blur_fails(9, "weak"), threshold=at) for at in (0.6, 0.4))
    with pytest.warns(sightjury.SightjuryWarning, match="Every verdict here is at 0.4"):
        found = sightjury.compare(strict, lax)
    assert found.changes.loc["hidden_defect_rate", ["before", "after"]].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ({"explanation": Explanation()}, [], "made in different ways"),
        ({"first": 100}, [], "share no pair"),  # the same names, on other images
        ({}, ["--by", "Sites"], "Did you mean 'Site'"),
        ({}, ["--out", "report.doc"], "has to end in"),
    ],
)
def test_what_cannot_be_compared_is_refused(good, tmp_path, other, options, message):
    result = run("compare", good, drawn_run(tmp_path / "other", **other), *options)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_an_export_never_replaces_a_runs_own_table(good, bad):
    assert "would overwrite" in run("compare", good, bad, "--out", bad / "pairs.csv").stderr


def test_the_library_gives_the_commands_numbers_and_names_the_worst_pairs(good, bad):
    found = sightjury.compare(sightjury.load_run(good), bad)
    assert found.as_json() == json.loads(run("compare", good, bad, "--json").stdout)
    assert (found.newly_failing, len(found.changed_pairs), found.label_changes.difference.value) == (12, 13, 0)
    assert found.slices.loc[("mutation", "Blur", "confirmed_defect_rate"), "after"] == 13 / 20
    with pytest.raises(AssertionError, match=r"(?s)rose from 5.0% to 32.5%.*pair 5: 2.png, blur: confirmed defect"):
        found.assert_not_worse()
    sightjury.compare(bad, good).assert_not_worse()
