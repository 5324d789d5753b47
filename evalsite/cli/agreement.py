from pathlib import Path

import click

from evalsite.cli.output import in_words, print_json, print_rows
from evalsite.cli.ratings_options import load_ratings, ratings_options
from studies.analysis.agreement import NO_PAIRS, measure_agreement
from studies.analysis.ratings_file import LAYOUTS


@click.command("agreement")
@click.option("--layout", type=click.Choice(LAYOUTS), help="Needed only where the file could be read in two ways.")
@click.option("--categories", default="", help="Every label that raters could choose, with commas between.")
@ratings_options
def command(file: Path, layout: str | None, categories: str, repeats: str, as_json: bool) -> None:
    """Measure how far raters agree, from a table of their answers.

    FILE is CSV, TSV or xlsx. A long table has the columns item, rater and label. A wide one has an item column
    and one for each rater; a table of counts has an item column and one for each category.
    """
    found = load_ratings(file, categories, layout=layout, repeats=repeats)
    result = measure_agreement(found.counts)
    if as_json:
        print_json(result.as_json() | {"categories": list(found.categories), "simulated": found.simulated})
        return
    raw = result.percent_agreement
    print_rows(
        {
            **({"Raters": "simulated"} if found.simulated else {}),
            "Items": f"{result.items:,}",
            "Ratings": f"{result.ratings:,}",
            "Categories": ", ".join(map(repr, found.categories[:12])) + ", ..." * (len(found.categories) > 12),
            "Raw agreement": f"undefined: {NO_PAIRS}" if raw is None else f"{raw:.1%}",
            "Fleiss' kappa": in_words(result.fleiss_kappa),
            "Krippendorff's alpha": in_words(result.krippendorff_alpha),
            "Gwet's AC1": in_words(result.gwet_ac1),
        }
    )
