"""A release's files open in today's commands, and its command lines print the same JSON."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from evalsite.cli import main
from tests.release.comparing import csv_rows, differences
from tests.support.api import get, made


@pytest.fixture(autouse=True)
def _in_the_release_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output_of(command):
    result = CliRunner().invoke(main, [*command.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.slow
def test_its_commands_without_a_site_print_the_same_json(recorded):
    commands = [each for each in recorded["commands"] if not each["needs_site"]]
    assert len(commands) >= 10
    for each in commands:
        assert differences(each["output"], output_of(each["command"]), values=each["is_exact"]) == [], each["command"]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["run", "calibrated-run"])
def test_its_weights_and_calibration_file_give_the_pairs_of_its_run_folders(recorded, tmp_path, folder):
    [released] = (each for each in recorded["commands"] if each["command"].endswith(f"--out {folder}"))
    shutil.move(folder, "released")
    assert output_of(f"{released['command']} --compare released")["threshold"] == released["output"]["threshold"]
    old, new = (csv_rows((tmp_path / each / "pairs.csv").read_text()) for each in ("released", folder))
    exact = "pair source family mutation parameters strength label image mask"
    assert differences([{name: row[name] for name in exact.split()} for row in old], new) == []
    assert differences(old, new, values=False) == []
    # Another processor rounds differently, which moves a few pixels of a mask.
    assert [float(row["iou"] or 0) for row in new] == pytest.approx([float(row["iou"] or 0) for row in old], abs=0.05)
    assert f"On {len(old)} shared pairs" in (tmp_path / folder / "report.html").read_text()


@pytest.mark.parametrize("folder", ["run", "calibrated-run"])
def test_its_run_folders_are_imported_whole(recorded, researcher, tmp_path, folder):
    with Path(shutil.make_archive("zipped", "zip", folder)).open("rb") as archive:
        run = made(researcher, "runs/import/", {"archive": archive}, files=True)
    findings = json.loads((tmp_path / folder / "run.json").read_text())["findings"]
    del findings["skipped"]
    assert differences(findings, get(researcher, f"runs/{run['id']}/report/")) == []
    listed = csv_rows(get(researcher, f"runs/{run['id']}/pairs.csv").getvalue().decode())
    stored = csv_rows((tmp_path / folder / "pairs.csv").read_text())
    assert [row["iou"] for row in listed] == [row["iou"] for row in stored]


def test_its_report_archive_recomputes(recorded):
    [released] = (each["output"] for each in recorded["commands"] if each["command"] == "recompute report.zip")
    assert output_of("recompute report.zip")["numbers"] >= released["numbers"] > 100
