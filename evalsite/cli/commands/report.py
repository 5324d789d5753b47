from pathlib import Path
from typing import Any

import click

from evalsite.cli.publishing import OUT, print_report, require_exportable, write_export
from evalsite.cli.ratings_options import load_ratings, mask_options, ratings_options
from oracle.core.errors import InputError
from sightjury.folders import require_writable


@click.command("report")
@click.option("--out", **OUT)
@click.option("--metric", help="A numeric column to set the answers against. Without one, it is agreement alone.")
@click.option("--by", multiple=True, help="A column to split by, besides model and family.")
@click.option("--compare", default="", help="A column with two conditions to test against each other.")
@click.option("--key", type=click.Path(dir_okay=False, path_type=Path), help="Write which rater has which pseudonym.")
@mask_options
@ratings_options
def command(out: tuple[Path, ...], compare: str, key: Path | None, as_json: bool, **options: Any) -> None:
    """Make a full study report from a file of ratings. Raters get pseudonyms."""
    from studies.analysis.ratings_file import MASK_COLUMNS
    from studies.publishing import outside
    from studies.publishing.publication import exporter_of

    file = options["file"]
    if key and key.resolve() == file.resolve():
        raise InputError(f"That would overwrite {file}. Write to another name.")
    if (file / "run.json").is_file():
        raise InputError(f"{file} is a run, and not a file of ratings. `sightjury diagnose` writes a run's report.")
    require_exportable(out, inputs=[file])
    require_writable(key)
    found, reading = load_ratings(options | {"by": [*options["by"], *filter(None, [compare])]}, whole=True)
    try:
        explanation = outside.explanation_for(found, {name: options[name] for name in MASK_COLUMNS})
        dataset = outside.as_report_data(
            outside.describe(file.stem, found, reading, compare=compare, explanation=explanation), found
        )
        exporter = exporter_of(dataset)
        publication = exporter.publication
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    for path in out:
        write_export(exporter, path)
    if key:
        key.parent.mkdir(parents=True, exist_ok=True)
        key.write_bytes(b"".join(outside.rater_key(found).csv()))
    print_report(publication, as_json=as_json, reading=outside.without_names(found).as_json())
