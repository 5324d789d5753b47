"""This module load-tests a real `sightjury start` with simulated raters, over HTTP on loopback.

Usage: python -m benchmarks.raters --json

A cycle is what the page does for one trial: it sends the answer, and receives the pictures of the trial to come.
The pairs are a real ResNet-18 run's, repeated to the size of the study. The first crowd arrives as soon as its study
opens, while the worker is still filling the picture cache. All other figures are measured with the cache full.
"""

import asyncio
import sqlite3
import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.large_data import repeat_pairs
from benchmarks.live_site import LiveSite, live_site, start_run_on_photographs
from benchmarks.machine import machine_conditions
from benchmarks.researcher import beside_a_researcher
from benchmarks.simulated_clients import Measured, crowd, one_client
from evalsite.cli.output import json_option, print_json, print_rows, seed_option, warn

SIZES = (2_500, 25_000)
SLOWEST_P95_MS, STEP, RAMP_SECONDS, MOST_RATERS = 200, 150, 20, 2_000
# Blocks are short, so that breaks and assignments fall inside the measured minute. A fifth of the trials are checks.
DESIGN = {
    "task": {"block_size": 12, "blocks_per_rater": 100, "practice_trials": 0, "drawn_on": "mutated"},
    "checks": {"identical": 1, "disjoint": 1, "repeat": 1, "rule": "off"},
}


def open_study(run: Any, pairs: int, *, at_once: bool = False, seats: int = 3) -> Any:
    from oracle.models import Job
    from studies.design.spec import Design
    from studies.models import Study
    from studies.setup import lifecycle
    from studies.setup.drafting import save_draft

    repeat_pairs(run, pairs)
    design = Design.of(DESIGN, {"sample": {"pairs": pairs}, "task": {"raters_per_pair": seats}})
    study = save_draft(Study(), design, runs=[run])
    lifecycle.move(study, Study.State.OPEN)
    while not at_once and Job.objects.filter(state__in=Job.ACTIVE).exists():
        time.sleep(0.2)
    return study


def audited(study: Any, found: Measured) -> dict[str, Any]:
    """Summarise the latencies, and check the database for lost answers and for items with too many."""
    from studies.models import Trial
    from studies.results.tallies import counted_trials

    answered = Trial.objects.filter(rater__study=study, state=Trial.State.ANSWERED)
    stored = set(answered.values_list("rater__token", "number", "response"))
    counts = Counter(counted_trials(study).values_list("item", flat=True))
    return {
        "cycles": len(found.cycles),
        "p50_ms": _percentile(found.cycles, 50),
        "p95_ms": _percentile(found.cycles, 95),
        "errors": found.errors,
        "answers_lost": len(found.acknowledged - stored),
        "items_overfilled": sum(count > study.design.task.raters_per_pair for count in counts.values()),
    }


def commit_ms(folder: Path) -> float:
    """Time a durable SQLite commit, which is the least that storing an answer can cost on this disk."""
    with closing(sqlite3.connect(folder / "floor.sqlite3", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE answers (answer)")
        times = []
        for answer in range(200):
            began = time.perf_counter()
            database.execute("INSERT INTO answers VALUES (?)", [answer])
            times.append(time.perf_counter() - began)
    return _percentile(times, 50)


def measure(site: LiveSite, run: Any, raters: int, seconds: float, seed: int, *, find_limit: bool) -> dict[str, Any]:
    def under_load(count: int, seconds: float, *, watched: bool = False, at_once: bool = False) -> dict[str, Any]:
        warn(f"{count} raters, and a researcher watching" if watched else f"{count} raters")
        study = open_study(run, SIZES[-1], at_once=at_once)
        watcher = (site.cookies, study.pk) if watched else None
        with machine_conditions() as machine:
            found = asyncio.run(crowd(site.url, study.link, count, seconds, seed, watcher))
        return {"raters": count, **audited(study, found), "web_process_mb": site.peak_web_mb(), **machine}

    at_once, alone = under_load(raters, seconds, at_once=True), {}
    for size in SIZES:
        warn(f"One client, {size:,} pairs")
        study = open_study(run, size)
        found = asyncio.run(one_client(site.url, study.link, 600, seed))
        alone[size] = audited(study, found) | {
            "answer_p50_ms": _percentile(found.answers, 50),
            "empty_request_ms": _percentile(found.empty, 50),
        }
    loads = [under_load(raters, seconds)]
    watched = under_load(raters, seconds, watched=True)
    while (
        find_limit
        and loads[-1]["p95_ms"] <= SLOWEST_P95_MS
        and not loads[-1]["errors"]
        and loads[-1]["raters"] < MOST_RATERS
    ):
        loads.append(under_load(loads[-1]["raters"] + STEP, RAMP_SECONDS))
    while find_limit and min(each["p95_ms"] for each in loads) > SLOWEST_P95_MS and loads[-1]["raters"] > STEP / 2:
        # A small crowd arrives quickly, so a short run would end before anyone's first block does.
        loads.append(under_load(loads[-1]["raters"] - STEP // 2, seconds))
    every = [*alone.values(), *loads, watched, at_once]
    return {
        "cycle_p50_ms": max(each["p50_ms"] for each in alone.values()),
        "raters": raters,
        "loaded_p95_ms": loads[0]["p95_ms"],
        **{name: sum(each[name] for each in every) for name in ("errors", "answers_lost", "items_overfilled")},
        "web_process_mb": loads[0]["web_process_mb"],
        "keeps_up_with": max((each["raters"] for each in loads if each["p95_ms"] <= SLOWEST_P95_MS), default=None)
        if find_limit
        else None,
        "baseline": {
            "empty_request_ms": alone[SIZES[0]]["empty_request_ms"],
            "durable_commit_ms": commit_ms(site.folder),
        },
        "one_client": alone,
        "loads": loads,
        "watched": watched,
        "at_once": at_once,
    }


def _percentile(seconds: list[float], share: int) -> float:
    return round(1000 * float(np.percentile(seconds, share)), 2)


@click.command()
@click.option(
    "--images", type=click.Path(exists=True, path_type=Path), help="Photographs in place of the built-in ones."
)
@click.option("--raters", default=600, help="Each answers every three seconds.")
@click.option("--seconds", default=60.0)
@click.option("--web-processes", default=2)
@click.option("--database-url", default="", help="An empty PostgreSQL database, in place of SQLite.")
@click.option(
    "--find-limit", is_flag=True, help="Change the number of raters until the 95th percentile crosses 200 ms."
)
@click.option(
    "--beside",
    type=click.FloatRange(0.001, 1),
    help="In place of a crowd, time a few raters beside a researcher's operations, at this share of the limits.",
)
@seed_option
@json_option
def main(
    images: Path | None,
    raters: int,
    seconds: float,
    web_processes: int,
    database_url: str,
    find_limit: bool,
    beside: float | None,
    seed: int,
    as_json: bool,
) -> None:
    with live_site(web_processes, database_url) as site:
        run = site.wait_for(start_run_on_photographs(site, images, pairs=112))
        if beside:
            large, small = (site.wait_for(start_run_on_photographs(site, images, pairs=112)) for _ in range(2))
            study = open_study(run, SIZES[0], seats=30)
            result = beside_a_researcher(site, large, small, study.link, beside, seed, partial(audited, study))
        else:
            result = measure(site, run, raters, seconds, seed, find_limit=find_limit)
    print_json(result) if as_json else print_rows(result)


if __name__ == "__main__":
    main()
