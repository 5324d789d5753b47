"""A run's tables, pictures, assertion and folder."""

import gc
import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import sightjury
from sightjury import InputError, Mutation
from tests.support.commands import python
from tests.support.commands import run as command
from tests.support.spots import NAMES, SpotNet, darken, move_the_spot, spot_images


@pytest.fixture(scope="module")
def run():
    mutations, names = ["rotation", darken, move_the_spot], ["<b>red</b>", "=green", "$blue"]
    return sightjury.audit(SpotNet(), spot_images()[0], mutations=mutations, classes=names, controls=0)


def test_the_library_and_the_command_make_the_same_run(folder, tmp_path):
    options = "--model", "tests.support.spots:SpotNet", "--mutations", "noise,scale", "--seed", 3, "--json"
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    options += "--classes", tmp_path / "names.txt"
    printed = json.loads(command("oracle", folder, *options, "--out", tmp_path / "command").stdout)
    run = sightjury.audit(SpotNet(), folder, mutations=["scale", "noise"], seed=3, classes=NAMES)
    assert json.loads(json.dumps(run.as_json())) == printed | {"model": "SpotNet"}
    saved = run.save(tmp_path / "library")
    names = [{str(path.relative_to(each)) for path in each.rglob("*")} for each in (saved, tmp_path / "command")]
    assert names[0] == names[1]
    stored = pd.read_csv(tmp_path / "command/pairs.csv").drop(columns="model")
    pd.testing.assert_frame_equal(run.pairs.drop(columns="model").astype(stored.dtypes), stored, check_dtype=False)


def test_a_saved_run_loads_as_it_was(run, tmp_path):
    loaded = sightjury.load_run(run.save(tmp_path / "new" / "run"))
    pd.testing.assert_frame_equal(loaded.pairs, run.pairs)
    assert loaded.confirmed_defect_rate == run.confirmed_defect_rate
    assert (loaded.confirmed_defect_rate.value, loaded.complete) == (pytest.approx(1 / 3), True)


def test_saving_replaces_a_run_but_no_other_files(run, audit, tmp_path):
    earlier = sightjury.load_run(run.save(tmp_path / "run"))
    audit("blur", pairs=2).save(tmp_path / "run")
    assert len(list(tmp_path.glob("run/images/pair-*"))) == 2
    with pytest.raises(InputError, match="was replaced or removed"):
        earlier.plot_pair()
    (tmp_path / "images").mkdir()
    with pytest.raises(InputError, match="is not from an earlier run"):
        run.save(tmp_path)


def test_a_table_may_not_name_files_outside_its_folder(run, tmp_path):
    table = run.save(tmp_path) / "pairs.csv"
    table.write_text(table.read_text().replace("images/pair-000001", "../elsewhere"))
    with pytest.raises(InputError, match="lies outside the run's folder"):
        sightjury.load_run(tmp_path)


def test_an_unsaved_runs_folder_goes_with_it(audit):
    run = audit("blur", pairs=1)
    folder = run.folder
    assert folder.exists()
    del run
    gc.collect()
    assert not folder.exists()


def test_the_assertion_names_the_worst_pairs(run):
    run.assert_passes(confirmed=0.34, label_changes=0)
    with pytest.raises(AssertionError, match=r"confirmed defect rate, 33.3%, is above 0.0%") as failure:
        run.assert_passes()
    named = re.findall(r"pair (\d+): #\d, move_the_spot: still .* at IoU 0.00, confirmed", str(failure.value))
    assert list(map(int, named)) == list(run.worst(5).pair)


def test_the_assertion_can_limit_label_changes_and_never_passes_on_nothing(audit):
    run = audit(Mutation(lambda images: images.roll(1, 1), "recolour"), classes=NAMES)
    with pytest.raises(AssertionError, match="rate is undefined: no pair kept its label"):
        run.assert_passes(confirmed=1)
    with pytest.raises(AssertionError, match=r"label change rate, 100.0%(.|\n)*recolour: red became green"):
        run.assert_passes(confirmed=None, label_changes=0.5)
    for limit in (None, 5):
        with pytest.raises(InputError, match=r"could never fail|a share from 0 to 1"):
            run.assert_passes(confirmed=limit)


@pytest.mark.slow
def test_rates_by_strength_follow_a_mutation_whose_effect_is_known(audit):
    def staged(images, strength):
        return images.roll(1, 1) if strength > 0.8 else move_the_spot(images) if strength > 0.4 else images * 0.9

    run = audit(Mutation(staged, geometric=False), move_the_spot, images=spot_images(40)[0])
    bands = run.by_strength
    assert set(bands.mutation) == {"staged"}
    assert list(bands.label_change_rate) == [0, 0, 0, 0, 1]
    assert list(bands.confirmed_defect_rate.fillna(-1)) == [0, 0, 1, 1, -1]
    strengths = run.pairs.query("mutation == 'staged'").strength
    assert list(bands.pairs) == list(pd.cut(strengths, [at / 5 for at in range(6)]).value_counts(sort=False))
    assert bands.label_change_rate_high[0] == pytest.approx(proportion_confint(0, bands.pairs[0], method="beta")[1])


@pytest.mark.slow
def test_a_run_shows_itself_and_keeps_names_as_text(run):
    html = run._repr_html_()
    assert "&lt;b&gt;red&lt;/b&gt;" in html
    assert "<b>red" not in html
    assert html.count('src="data:image') == 10
    bars = run.plot_histogram().axes[0].patches
    assert [bars[0].get_height(), sum(bar.get_height() for bar in bars)] == [6, 18]
    assert [axes.get_title() for axes in run.plot_strength().axes] == ["Rotation", "darken"]
    assert run.plot_pair(9)._repr_png_().startswith(b"\x89PNG")
    assert run.plot_pair(9).get_suptitle() == "Pair 9, #2: confirmed defect"
    with pytest.raises(InputError, match="has no pair 19"):
        run.plot_pair(19)


def test_importing_the_library_loads_nothing_heavy():
    code = "import sys, sightjury; print(*{'torch', 'numpy', 'django', 'pandas'} & set(sys.modules), end='.')"
    assert python(code).stdout == "."


@pytest.mark.slow
def test_the_library_works_without_django(tmp_path):
    code = f"""
import sys
sys.modules["django"] = None
import sightjury
from tests.support.spots import *
assert all(hasattr(sightjury, name) for name in sightjury.__all__)
sightjury.audit(SpotNet(), spot_images(2)[0], mutations="blur").save({str(tmp_path)!r})
"""
    result = python(code)
    assert result.returncode == 0, result.stderr
    assert "Oracle run of SpotNet" in (tmp_path / "report.html").read_text()


def test_a_users_file_called_oracle_is_named_as_the_cause(tmp_path):
    (tmp_path / "oracle.py").touch()
    arguments = [sys.executable, "-c", "import sightjury; sightjury.audit"]
    assert "Rename that file" in subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True).stderr


def test_a_misspelt_argument_is_corrected(audit):
    with pytest.raises(TypeError, match="Did you mean 'mutations'"):
        audit(mutation="blur")
