from pathlib import Path

import click

from evalsite.cli.output import json_option, print_json, warn

MOST_LISTED = 20


@click.command("recompute")
@click.argument("archive", type=click.Path(path_type=Path))
@json_option
def command(archive: Path, as_json: bool) -> None:
    """Recompute every number of an exported report from the tables in its archive. Exits with 1 if any differs."""
    from oracle.core.audits.comparison import Comparison
    from oracle.core.audits.diagnosis import Diagnosis
    from oracle.core.audits.repair import Repair
    from oracle.core.publishing.archive import recompute
    from studies.publishing.publication import Publication

    found = recompute(archive, [Publication, Diagnosis, Comparison, Repair])
    if as_json:
        checked = {"matches": not found.differences, "numbers": found.numbers, "differences": found.differences}
        print_json(checked | {"made_with": found.made_with, "report": found.publication.numbers()})
    elif not found.differences:
        click.echo(f"All {found.numbers:,} numbers match.")
    for difference in found.differences[:MOST_LISTED]:
        warn(difference)
    if found.differences:
        raise click.ClickException(
            f"{len(found.differences):,} of {found.numbers:,} numbers differ. It is from Sightjury {found.made_with}."
        )
