"""This module times analysis and exports, on simulated answers.

Usage: python -m benchmarks.reports --json

Every figure but `report_seconds` is for a whole command in a fresh process, imports included.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from evalsite.cli.output import json_option, print_json, print_rows, seed_option
from evalsite.cli.publishing import use_templates
from oracle.core.mutations import FAMILIES
from studies.analysis.ratings_file import Reading, read_ratings
from studies.design.questions.answers import CHOICES
from studies.design.simulation import Crowd
from studies.design.spec import Design

# The baseline is a script that a researcher might write. It computes the kappa alone, without an interval.
BASELINE = """
import sys, pandas
from statsmodels.stats.inter_rater import fleiss_kappa
table = pandas.read_csv(sys.argv[1])
print(fleiss_kappa(table.groupby(["item", "label"]).size().unstack(fill_value=0).to_numpy()))
"""


def write_answers(path: Path, pairs: int, each: int, raters: int, seed: int) -> None:
    rng, crowd, families = np.random.default_rng(seed), Crowd(), list(FAMILIES)
    ious = rng.random(pairs)
    looks, who = crowd.looks(ious, rng), (rng.integers(raters, size=(pairs, 1)) + np.arange(each)) % raters
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["item", "rater", "label", "iou", "model", "family", "swapped", "response_ms", "simulated"])
        for rater in range(raters):
            mine = np.flatnonzero((who == rater).any(1))
            sides = rng.integers(2, size=len(mine))
            codes = crowd.rater(rng).answers(Design().question, looks[mine], sides, rng)
            for pair, code, side in zip(mine.tolist(), codes.tolist(), sides.tolist(), strict=True):
                about = f"{ious[pair]:.6f}", f"model {pair % 5}", families[pair // 5 % 5]
                table.writerow([pair, f"SIM{rater:03}", CHOICES[code], *about, side, 900 + pair % 3000, "yes"])


def write_many_labels(path: Path, items: int, labels: int, seed: int) -> None:
    """Write three ratings for each item, from 20 raters who give its true label 70% of the time."""
    rng = np.random.default_rng(seed)
    given = np.where(
        rng.random((items, 3)) < 0.7, rng.integers(labels, size=(items, 1)), rng.integers(labels, size=(items, 3))
    )
    raters = rng.random((items, 20)).argsort(1)[:, :3]
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["item", "rater", "label", "simulated"])
        table.writerows(
            (item, f"SIM{raters[item, at]:03}", f"c{given[item, at]}", "yes") for item, at in np.ndindex(items, 3)
        )


def report_in_process(path: Path) -> float:
    """Return the seconds taken to turn a ratings file into the full HTML report, in process as on a running site."""
    from oracle.platform.documents import as_html
    from studies.publishing import outside
    from studies.publishing.publication import exporter_of

    began, reading = time.perf_counter(), Reading(metric="iou")
    found = read_ratings(path, reading, whole=True)
    exporter_of(outside.as_report_data(outside.describe(path.stem, found, reading), found)).export(
        "report.html", as_html
    )
    return time.perf_counter() - began


def measure(*arguments: object) -> tuple[float, float]:
    """Run Python with these arguments, and return the seconds taken and the peak memory in megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"This failed: {arguments}")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


@click.command()
@click.option("--repeats", default=3, help="The median of so many runs is given.")
@seed_option
@json_option
def main(repeats: int, seed: int, as_json: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        paper, million = Path(name, "paper.csv"), Path(name, "million.csv")
        write_answers(paper, 2_500, 3, 15, seed)
        write_answers(million, 200_000, 5, 2_000, seed)
        many, most = Path(name, "many.csv"), Path(name, "most.csv")
        write_many_labels(many, 2_500, 1_000, seed)
        write_many_labels(most, 25_000, 2_000, seed)
        report = "-m", "evalsite", "report", paper, "--metric", "iou"
        commands = {
            "report_numbers": (*report, "--json"),
            "report_html": (*report, "--out", Path(name, "report.html")),
            "report_archive": (*report, "--out", Path(name, "report.zip")),
            "million_agreement": ("-m", "evalsite", "agreement", million, "--json"),
            "million_baseline": ("-c", BASELINE, million),
            "many_labels_report": ("-m", "evalsite", "report", many, "--json"),
            "most_labels_report": ("-m", "evalsite", "report", most, "--json"),
            "most_labels_baseline": ("-c", BASELINE, most),
        }
        found: dict[str, float] = {}
        for key, command in commands.items():
            seconds, megabytes = np.median([measure(*command) for _ in range(repeats)], axis=0)
            found |= {f"{key}_seconds": round(float(seconds), 2), f"{key}_mb": round(float(megabytes))}
        use_templates()
        seconds = np.median([report_in_process(paper) for _ in range(repeats + 1)][1:])
        found = {"report_seconds": round(float(seconds), 2)} | found
    print_json(found) if as_json else print_rows(dict(found))


if __name__ == "__main__":
    main()
