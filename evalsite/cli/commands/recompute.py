from pathlib import Path

import click

from evalsite.cli.output import json_option, print_json, warn
from evalsite.cli.publishing import use_templates

MOST_LISTED = 20


@click.command("recompute")
@click.argument("archive", type=click.Path(path_type=Path))
@json_option
def command(archive: Path, as_json: bool) -> None:
    """Recompute every number of an exported report from the answers in its archive. Exits with 1 if any differs."""
    use_templates()
    from studies.publishing.archive import recompute

    found = recompute(archive)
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
