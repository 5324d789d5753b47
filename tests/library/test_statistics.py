"""`agreement`, `calibrate` and `sars` give for arrays and DataFrames what the commands give for files."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa, to_table
from torch import nn

import sightjury
from sightjury import InputError
from tests.support.commands import run as command
from tests.support.spots import NAMES, SpotNet

pytestmark = pytest.mark.filterwarnings("ignore::sightjury.SightjuryWarning")
RNG = np.random.default_rng(0)
WIDE = np.where(RNG.random((30, 4)) < 0.7, RNG.integers(1, 4, (30, 1)), RNG.integers(1, 4, (30, 4)))
LONG = pd.DataFrame(
    [(item, f"r{rater}", label) for (item, rater), label in np.ndenumerate(WIDE)], columns=["item", "rater", "label"]
)
COUNTS = aggregate_raters(WIDE)[0]
PIVOT = LONG.pivot(index="item", columns="rater", values="label")


@pytest.mark.parametrize(
    ("ratings", "options"),
    [
        (LONG, {}),
        (LONG.sample(frac=1, random_state=0), {}),
        (LONG.set_index(["item", "rater"]), {}),
        (LONG.set_axis(["task", "worker", "label"], axis=1).astype({"label": "category"}), {}),
        (LONG.set_axis(["a", "b", "c"], axis=1), {"item": "a", "rater": "b", "label": "c"}),
        (LONG.to_dict("list"), {}),
        (LONG.to_numpy(), {}),
        (LONG.assign(rater=LONG.rater.str[1].astype(int)).to_numpy(), {"layout": "long"}),
        (PIVOT, {}),
        (PIVOT.reset_index(drop=True), {}),
        (PIVOT.T, {}),
        (LONG.pivot(index="item", columns="rater"), {}),
        (WIDE, {}),
        (WIDE.astype(float), {"categories": [1, 2, 3]}),
        (WIDE.T, {"raters_in_rows": True}),
        (WIDE.tolist(), {}),
        (torch.from_numpy(WIDE), {}),
        (COUNTS, {"layout": "counts"}),
        (pd.crosstab(LONG["item"], LONG.label), {"layout": "counts"}),
    ],
)
def test_every_layout_gives_statsmodels_kappa(ratings, options):
    found = sightjury.agreement(ratings, **options)
    assert (found.items, found.ratings, found.fleiss_kappa.value) == (30, 120, pytest.approx(fleiss_kappa(COUNTS)))


@given(st.integers(3, 12), st.integers(2, 6), st.integers(0, 99))
def test_no_column_of_an_array_is_lost_and_nan_is_no_answer(items, raters, seed):
    rng = np.random.default_rng(seed)
    labels = np.where(rng.random((items, raters)) < 0.2, np.nan, rng.integers(0, 5, (items, raters)))
    labels[:, 0] = np.arange(items) % 5
    assert sightjury.agreement(labels, layout="wide").ratings == np.isfinite(labels).sum()


@pytest.mark.parametrize(
    ("ratings", "cause"),
    [
        (COUNTS, 'layout="counts"'),
        (np.zeros((2, 2, 2)), "two axes"),
        (5, "two axes"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(ratings, cause):
    with pytest.raises(InputError, match=cause):
        sightjury.agreement(ratings)


def test_agreement_has_tables_and_the_commands_json(tmp_path):
    two = LONG[LONG.rater < "r2"]
    two.to_csv(tmp_path / "ratings.csv", index=False)
    found = sightjury.agreement(two)
    assert json.loads(json.dumps(found.as_json())) == json.loads(
        command("agreement", tmp_path / "ratings.csv", "--json").stdout
    )
    expected = cohens_kappa(to_table(WIDE[:, :2])[0]).kappa
    assert [found.cohen_kappa.value, found.pairwise.kappa[0]] == pytest.approx([expected] * 2)
    assert found.table.loc["fleiss_kappa", "low"] == found.fleiss_kappa.ci[0]


@pytest.mark.slow
def test_calibrate_finds_a_known_threshold_and_judges_an_audit(audit, tmp_path):
    ious = np.linspace(0, 1, 200)
    answers = np.where(np.random.default_rng(0).random((200, 8)) < 1 / (1 + np.exp(12 * (0.45 - ious[:, None]))), 1, -1)
    found = sightjury.calibrate(answers, metric=ious, recipe="regions")
    assert found.thresholds["neutral"].value == pytest.approx(0.45, abs=0.02)
    rows = [(item, rater, label, ious[item]) for (item, rater), label in np.ndenumerate(answers)]
    long = sightjury.calibrate(pd.DataFrame(rows, columns=["item", "rater", "label", "iou"]))
    pd.testing.assert_frame_equal(long.curve, found.curve)
    for calibration in (found, found.save(tmp_path / "calibration.json")):
        assert audit("blur", pairs=1, calibration=calibration).threshold == found.thresholds["different"].value
    with pytest.raises(InputError, match="does not say how its masks were made"):
        audit("blur", calibration=long)


def test_sars_on_tensors_is_the_commands_on_files(folder, spots, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    options = "--attack", "fgsm", "--epsilon", "0.5", "--classes", tmp_path / "names.txt", "--json"
    printed = json.loads(command("sars", folder, "--model", "tests.support.spots:SpotNet", *options).stdout)
    with torch.no_grad():
        found = sightjury.sars(SpotNet(), *spots[:2], attack="fgsm", epsilon=0.5, classes=NAMES)
    assert found.success_rate.value == printed["success_rate"] > 0
    assert found.sars.value == pytest.approx(printed["sars"])
    assert (set(found.groups.index), len(found.attacks)) == (set(NAMES), 6)


@pytest.mark.parametrize("form", ["array", "frame", "column"])
def test_sars_on_a_table_fools_a_linear_model_just_where_it_must(form):
    values = np.column_stack([np.arange(101.0), np.arange(101) % 2])
    labels, model = (values[:, 0] > 50.5).astype(int), nn.Linear(2, 1)
    model.weight.data, model.bias.data = torch.tensor([[0.1, 0]]), torch.tensor([-5.05])
    frame = pd.DataFrame(values, columns=["age", "sex"])
    data = {"array": (values, labels), "frame": (frame, pd.Series(labels)), "column": (frame.assign(y=labels), "y")}[
        form
    ]
    options = {"columns": ["age", "sex"]} if form == "column" else {}
    found = sightjury.sars(
        model, *data, attack="fgsm", epsilon=0.1, groups=np.where(values[:, 1], "odd", "even"), **options
    )
    assert found.success_rate.value == pytest.approx(20 / 101)
    assert set(found.groups.index) == {"odd", "even"}


def test_sars_scores_another_tools_arrays():
    attacks = {"original": [[0, 0], [1, 1]], "adversarial": [[0.5, 0], [1, 1]], "success": [True, False]}
    found = sightjury.sars(attacks=attacks | {"p_original": torch.tensor([0.75, 0.9]), "p_adversarial": [0.25, 0.9]})
    assert (found.sars.value, found.success_rate.value) == (1, 0.5)  # one term, 0.5 * 0.5 / 0.5, over that rate


def test_sars_refuses_labels_of_another_length(spots):
    with pytest.raises(InputError, match="There are 5 labels for 6 images"):
        sightjury.sars(SpotNet(), spots[0], spots[1][:5])


def test_an_array_with_more_raters_than_items_gives_a_warning():
    answers = np.random.default_rng(0).integers(1, 4, (4, 30))
    with pytest.warns(sightjury.SightjuryWarning, match="read as 4 items and 30 raters"):
        sightjury.agreement(answers)
    assert sightjury.agreement(answers, raters_in_rows=True).items == 30
