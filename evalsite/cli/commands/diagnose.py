from pathlib import Path

import click

from evalsite.cli.output import Terminal, encoding_option, json_option, print_json, unused_seed_option, warn
from evalsite.cli.publishing import OUT, by_option, print_document, require_exportable, write_export

PATH = click.Path(path_type=Path)


@click.command("diagnose")
@click.argument("run", type=PATH)
@click.option("--out", **OUT)
@click.option("--objects", type=PATH, help="Where the objects lie: mask images, a table of boxes, COCO, VOC or YOLO.")
@click.option("--table", type=PATH, help="A table of the images, with more columns to slice by.")
@by_option
@encoding_option
@unused_seed_option
@json_option
def command(
    run: Path,
    out: tuple[Path, ...],
    objects: Path | None,
    table: Path | None,
    by: tuple[str, ...],
    encoding: str,
    as_json: bool,
) -> None:
    """Find where a run fails, and export its report for a paper.

    RUN is a folder from `sightjury oracle`.
    """
    from sightjury.diagnosing import diagnose

    require_exportable(out, runs=[run], inputs=(objects, table))
    found = diagnose(run, objects=objects, table=table, by=by, encoding=encoding, feedback=Terminal())
    for caution in found.cautions:
        warn(caution)
    for path in out:
        write_export(found.exporter, path)
    if as_json:
        print_json(found.as_json())
    else:
        print_document(
            found.document, [each.name for each in found.document.tables if not each.folded and each.name != "masks"]
        )
