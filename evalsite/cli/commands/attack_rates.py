from pathlib import Path
from typing import Any

import click

from evalsite.cli.output import encoding_option, json_option, print_json, print_reading, print_rows, print_table, warn


@click.command("attack-rates")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--positive", metavar="CLASS", help="The class to set against all others. Of two, one is chosen for you.")
@click.option("--model", help="Which model's rows to take, where the file has a model column.")
@encoding_option
@json_option
def command(file: Path, positive: str | None, model: str | None, encoding: str, as_json: bool) -> None:
    """Compute the six attack rates from any tool's results.

    FILE is CSV, TSV or xlsx with one row for each attack. Its columns are truth, before, after and optionally image.
    """
    from oracle.core.readers.tables import read_file
    from oracle.core.reporting.document import ReportTable
    from oracle.core.reporting.words import counted
    from oracle.core.workbench.rates import CASES, RATES, SCORES
    from oracle.core.workbench.rates_file import read_outcomes

    outcomes = read_outcomes(str(file), read_file(file), model, encoding)
    print_reading(file, outcomes.as_read)
    for doubt in outcomes.doubts():
        warn(doubt)
    chosen = outcomes.positive_class(positive)
    if positive is None:
        warn(
            f"Taking {chosen!r} as the positive class."
            if chosen
            else "Name a class with --positive to get its own rates."
        )
    found = outcomes.measures(chosen)
    if as_json:
        print_json({**found, "reading": outcomes.as_read.as_json()})
        return

    def table(heading: str, parts: list[str], titles: dict[str, str]) -> ReportTable:
        notes = (f"{part.capitalize()}: {found[part]['reason']}." for part in parts if "reason" in found[part])
        made = ReportTable(heading, heading, ["Measure", *map(str.capitalize, parts)], " ".join(notes))
        for name, title in titles.items():
            made.add(title, *(_shown(found[part][name]) for part in parts))
        return made

    cases = {"Cases": "  ".join(f"{name} {found['cases'][name]:,}" for name in CASES)} if chosen else {}
    print_rows({"Attacks": f"{found['attacks']:,}, on {counted(found['images'], 'image{s}')}", **cases})
    print_table(table(f"For {chosen!r}" if chosen else "Mean over classes", ["before", "after"], SCORES))
    rate_parts = ["general", "positive", "negative"] if chosen else ["general"]
    print_table(table("Rates", rate_parts, RATES | {"images": "Images", "attacks": "Attacks"}))


def _shown(value: Any) -> object:
    return f"{value:.1%}" if isinstance(value, float) else value
