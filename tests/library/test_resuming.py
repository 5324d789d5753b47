"""A stopped run says how far it got, and finishes with the results of one that was never stopped."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sightjury
from oracle.core.readers.tables import csv_lines
from oracle.core.runs.progress import Unfinished
from oracle.core.runs.run_folder import RunDescription, RunWriter, whole_rows
from sightjury import InputError, SightjuryWarning
from tests.support.commands import run as command
from tests.support.server import ROOT, until
from tests.support.spots import SpotNet, darken, move_the_spot

MUTATIONS = "noise", "rotation", "fgsm", darken, move_the_spot


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stopped(audit, tmp_path, monkeypatch):
    def stop_after(count, *mutations, **options):
        add, done = RunWriter.add, []

        def add_or_stop(writer, stored):
            if len(done) == count:
                raise KeyboardInterrupt
            done.append(add(writer, stored))

        with monkeypatch.context() as patch:
            patch.setattr(RunWriter, "add", add_or_stop)
            with pytest.raises(KeyboardInterrupt, match=f"The run stopped at {count} of") as stop:
                audit(*mutations, **{"out": tmp_path / "stopped"} | options)
        return Path(re.search(r"pairs\. (\S+) holds", stop.value.__notes__[0])[1])

    return stop_after


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "options"), [(0, {}), (13, {"controls": 2}), (22, {"quota": 20, "bins": "0.5-1", "pairs": 90})]
)
def test_resuming_gives_the_same_files_as_never_stopping(audit, stopped, tmp_path, count, options):
    folder = stopped(count, *MUTATIONS, **options)
    audit(*MUTATIONS, out=folder, resume=True, **options)
    audit(*MUTATIONS, out=tmp_path / "whole", resume=True, **options)
    assert contents(folder) == contents(tmp_path / "whole")


def test_a_stopped_run_has_a_report_and_cannot_pass_for_a_whole_one(stopped):
    folder = stopped(4, "blur", out=None)
    assert "This run is unfinished: it has 4 of 6 pairs" in (folder / "report.html").read_text()
    with pytest.warns(SightjuryWarning, match="it has 4 of 6 pairs"):
        run = sightjury.load_run(folder)
    assert (run.complete, run.as_json()["unfinished"], len(run.pairs)) == (False, {"planned_pairs": 6}, 4)
    with pytest.raises(AssertionError, match="unfinished"):
        run.assert_passes(confirmed=1)
    shutil.rmtree(folder)


@pytest.mark.slow
def test_what_a_power_cut_damaged_is_made_again(audit, stopped, tmp_path):
    folder = stopped(9, "blur", darken)
    (folder / "pairs.csv").write_bytes((folder / "pairs.csv").read_bytes()[:-40])
    (folder / "masks/pair-000006-mutated.png").write_bytes(b"")
    audit("blur", darken, out=folder, resume=True)
    audit("blur", darken, out=tmp_path / "whole")
    assert contents(folder) == contents(tmp_path / "whole")


@given(st.lists(st.lists(st.text('a,"\n\r', max_size=4), min_size=2, max_size=2), max_size=4), st.integers(0, 60))
def test_a_table_cut_anywhere_keeps_just_its_whole_rows(rows, length):
    lines, description = (
        [line.encode() for line in csv_lines(rows)],
        RunDescription("", None, None, unfinished=Unfinished(9)),
    )
    whole = [b"".join(lines[:count]) for count in range(len(lines) + 1)]
    assert whole_rows(whole[-1][:length], description) == [each for each in whole if len(each) <= length][-1]


def test_resuming_with_anything_else_is_refused_and_loses_nothing(audit, stopped, spots):
    folder, other = stopped(5, "blur", darken), SpotNet()
    before = contents(folder)
    other.head.bias.data += torch.tensor([0.0, 1.0, 0.0])
    for mutation, options, cause in (
        (darken, {"seed": 1}, "has seed 0, and not 1"),
        (darken, {"images": spots[0].flip(0)}, "other images"),
        (darken, {"model": other}, "other weights"),
        (darken, {"mean": 0.1}, "other preprocessing"),
        (sightjury.Mutation(lambda images: images * 0.5, "darken"), {}, "the mutation darken has changed"),
    ):
        with pytest.raises(InputError, match=cause):
            audit("blur", mutation, out=folder, resume=True, **options)
    assert contents(folder) == before


def test_resuming_notices_that_a_function_model_has_changed(audit, stopped):
    folder = stopped(1, "blur", model=lambda images: SpotNet()(images), pairs=2)
    with pytest.raises(InputError, match="the model has changed"):
        audit("blur", model=lambda images: SpotNet()(images) / 4, pairs=2, out=folder, resume=True)


def test_a_folder_that_lost_rows_or_that_version_1_left_unfinished_is_not_complete(audit, tmp_path):
    audit("blur", out=tmp_path)
    stored, lines = (
        json.loads((tmp_path / "run.json").read_text()),
        (tmp_path / "pairs.csv").read_text().splitlines(True),
    )
    (tmp_path / "pairs.csv").write_text("".join(lines[:4]))
    with pytest.warns(SightjuryWarning, match="it has 3 of 6 pairs"):
        sightjury.load_run(tmp_path)
    old = {key: stored[key] for key in ("model", "settings", "facts", "controls")} | {"format_version": 1}
    (tmp_path / "run.json").write_text(json.dumps(old))
    with pytest.warns(SightjuryWarning, match="it has 3 pairs"):
        sightjury.load_run(tmp_path)


@pytest.mark.slow
def test_the_command_survives_signals_and_being_killed(folder, tmp_path):
    options = [
        "oracle",
        folder,
        "--model",
        "tests.support.spots:SpotNet",
        "--mutations",
        "noise,scale",
        "--pairs",
        "400",
    ]
    table = tmp_path / "out/pairs.csv"

    def rows():
        return table.read_bytes().count(b"\n") if table.exists() else 0

    for stop in (signal.SIGTERM, signal.SIGKILL):
        arguments, before = [sys.executable, "-m", "evalsite", *options, "--out", table.parent, "--resume"], rows()
        with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
            until(lambda before=before: rows() > before + 10)
            process.send_signal(stop)
            assert ("pairs. " in process.stderr.read()) == (stop == signal.SIGTERM)
        assert "This run is unfinished" in (table.parent / "report.html").read_text()
    assert command(*options, "--out", table.parent, "--resume").exit_code == 0
    command(*options, "--out", tmp_path / "whole")
    assert contents(table.parent) == contents(tmp_path / "whole")


def test_resuming_a_finished_run_does_not_pass_off_the_results_of_other_code(audit, tmp_path):
    first = audit(darken, out=tmp_path).pairs
    assert audit(darken, out=tmp_path, resume=True).pairs.equals(first)
    with pytest.raises(InputError, match="the mutation darken has changed"):
        audit(sightjury.Mutation(lambda images: images / 2, "darken"), out=tmp_path, resume=True)
