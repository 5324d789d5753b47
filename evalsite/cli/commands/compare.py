from pathlib import Path

import click

from evalsite.cli.output import Terminal, json_option, print_json, unused_seed_option
from evalsite.cli.publishing import OUT, by_option, print_document, require_exportable, write_export
from sightjury.text import printable

SHARE = click.FloatRange(0, 1)
PRINTED = ("differences-1", "runs", "newly-failing", "newly-passing")


@click.command("compare")
@click.argument("before", type=click.Path(path_type=Path))
@click.argument("after", type=click.Path(path_type=Path))
@click.option("--out", **OUT)
@click.option("--threshold", type=SHARE, help="The IoU threshold for both runs. [default: the lower of their own]")
@by_option
@click.option("--fail-if-worse", is_flag=True, help="Exit with 1 if confirmed defects or failing pairs clearly rose.")
@click.option("--margin", type=SHARE, default=0.0, help="The rise that is tolerated, as a share such as 0.01.")
@unused_seed_option
@json_option
def command(
    before: Path,
    after: Path,
    out: tuple[Path, ...],
    threshold: float | None,
    by: tuple[str, ...],
    fail_if_worse: bool,
    margin: float,
    as_json: bool,
) -> None:
    """Tell whether one model is worse than another, from the pairs that their runs share.

    BEFORE and AFTER are folders from `sightjury oracle`, made with the same images, mutations, seed and masks.
    """
    from sightjury.comparing import compare

    require_exportable(out, runs=(before, after))
    found = compare(before, after, threshold=threshold, margin=margin, by=by, feedback=Terminal())
    for path in out:
        write_export(found.exporter, path)
    if as_json:
        print_json(found.as_json())
    else:
        print_document(found.document, (*PRINTED, *(f"by-{at}" for at in range(1, len(by) + 2))))
    if fail_if_worse and (breaches := found.exporter.publication.breaches):
        raise click.ClickException(printable(" ".join(breaches)))
