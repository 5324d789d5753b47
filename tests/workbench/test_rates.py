import json
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from statsmodels.stats.contingency_tables import cochrans_q

from evalsite.cli import main
from oracle.core.workbench.experiments import classes_differ, cochran_q
from oracle.core.workbench.rates import RATES, measure


def attacks(classes):
    return st.lists(st.tuples(*[st.integers(0, classes - 1)] * 3), min_size=1, max_size=40)


def measured(rows, positive):
    return measure(*np.array(rows).T, np.arange(len(rows)), positive)


def by_the_papers_table(n, side):
    """`side` is P, N, or both."""
    kept, harmed, mended = (
        sum(n[case] for case in cases if case[0] in side)
        for cases in (("PPP", "PNN", "NNN", "NPP"), ("PPN", "NNP"), ("PNP", "NPN"))
    )
    total, changed = kept + harmed + mended, harmed + mended
    parts = [
        (kept, total),
        (changed, total),
        (harmed, total),
        (total - harmed, total),
        (harmed, changed),
        (mended, changed),
    ]
    return [above / below if below else None for above, below in parts]


@given(attacks(4))
def test_the_specific_forms_are_the_papers_for_one_class_against_the_rest(rows):
    found, n = measured(rows, 2), Counter("".join("P" if label == 2 else "N" for label in row) for row in rows)
    assert +Counter(found["cases"]) == n
    for form, side in (("positive", "P"), ("negative", "N")):
        assert [found[form][name] for name in RATES] == by_the_papers_table(n, side)
        assert ("reason" in found[form]) == (None in found[form].values())


@given(attacks(2))
def test_with_two_classes_the_general_form_is_the_papers(rows):
    n = Counter("".join("NP"[label] for label in row) for row in rows)
    assert [measured(rows, 1)["general"][name] for name in RATES] == by_the_papers_table(n, "PN")


def test_with_more_a_wrong_label_that_becomes_another_is_a_breach_without_impact():
    found = measured([(0, 1, 2), (0, 0, 1), (0, 1, 0), (0, 0, 0)], None)
    assert [found["general"][name] for name in RATES] == [1 / 4, 3 / 4, 1 / 4, 3 / 4, 1 / 3, 2 / 3]
    assert (found["corrected"], found["positive"]["breach"]) == (1, None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@given(attacks(4))
def test_accuracy_precision_recall_and_f1_are_scikit_learns(rows):
    truth, before, after = np.array(rows).T
    for when, said in (("before", before), ("after", after)):
        mean = precision_recall_fscore_support(truth, said, average="macro", zero_division=0)[:3]
        assert list(measured(rows, None)[when].values()) == pytest.approx([accuracy_score(truth, said), *mean])
        one = precision_recall_fscore_support(truth == 1, said == 1, average="binary", zero_division=np.nan)[:3]
        ours = [measured(rows, 1)[when][name] for name in ("precision", "recall", "f1")]
        assert np.array(ours, dtype=float) == pytest.approx(one, nan_ok=True)


def test_the_two_tests_of_an_experiment_agree_with_statsmodels_and_scipy():
    rng = np.random.default_rng(0)
    hits, groups = rng.random((900, 4)) < [0.2, 0.22, 0.25, 0.2], np.arange(900) % 5
    assert cochran_q(hits) == pytest.approx(cochrans_q(hits).pvalue)
    theirs = stats.chi2_contingency(stats.contingency.crosstab(groups, hits[:, 0]).count).pvalue
    assert classes_differ(hits[:, 0], groups, rng) == pytest.approx(theirs, abs=0.02)
    assert (cochran_q(hits[:, [0, 0]]), classes_differ(np.zeros(900, bool), groups, rng)) == (None, None)


def rates(tmp_path, text, *options, encoding="utf-8"):
    (tmp_path / "a.csv").write_text(text, encoding)
    return CliRunner().invoke(main, ["attack-rates", str(tmp_path / "a.csv"), *options])


def test_the_command_reads_a_file_however_it_was_saved(tmp_path):
    clean = rates(tmp_path, "image,truth,before,after\na,1,1,0\na,1,1,1\nb,0,1,0\n", "--json")
    saved = "My attacks\n\nAfter;Before;Truth;Image\r\n0.0; 1 ;1,0;a\r\n1;1;1;a\r\n0;1;0;b\r\n;;;\r\n"
    found = json.loads(clean.stdout)
    assert json.loads(rates(tmp_path, saved, "--json", encoding="utf-16").stdout)["general"] == found["general"]
    assert (found["positive_class"], found["images"], found["attacks"]) == ("1", 2, 3)
    assert [found[form]["impact"] for form in ("general", "positive", "negative")] == [1 / 3, 1 / 2, 0]
    mixed = rates(tmp_path, "truth,before,after\ncaf\u00e9,cafe\u0301,dog\ndog.,dog,dog\n", "--json")
    assert (json.loads(mixed.stdout)["general"]["impact"], "'dog' and 'dog.'" in mixed.stderr) == (0.5, True)
    printed = rates(tmp_path, "truth,before,after\ncat,dog,cow\n").stdout
    assert ("Attack breach" in printed, "%\n\nRates\nMeasure " in printed) == (True, True)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("truth,before\n1,1\n", [], "no column called 'after'"),
        ("truth,before,after\n1,1,1\n1,,1\n", [], "row 3: it has no before label"),
        ("truth,before,after\n", [], "no attacks"),
        ("truth,before,after\ncat,dog,cat\n", ["--positive", "dgo"], "no class called 'dgo'"),
        ("model,truth,before,after\na,1,1,1\nb,1,1,0\n", [], "Choose one with --model"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, text, options, cause):
    result = rates(tmp_path, text, *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)
