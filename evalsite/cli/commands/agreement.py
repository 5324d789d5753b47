from typing import Any

import click

from evalsite.cli.output import in_words, print_json, print_rows
from evalsite.cli.ratings_options import load_ratings, ratings_options

MOST_LISTED = 12


@click.command("agreement")
@ratings_options
def command(as_json: bool, **options: Any) -> None:
    """Measure how far raters agree, from a file of their answers.

    FILE is CSV, TSV or xlsx, or an export of MTurk, Label Studio, Qualtrics or Google Forms. A long table has the
    columns item, rater and label. A wide table has a column, or a row, for each rater. A table of counts has a column
    for each category.
    """
    from studies.analysis.agreement import category_kappas, measure_agreement
    from studies.analysis.cohen import pairwise_kappas

    found, _ = load_ratings(options)
    result, kappas = (
        measure_agreement(found.counts, ordered=found.ordered),
        category_kappas(found.counts, found.categories),
    )
    is_two = found.ratings is not None and len(found.ratings.rater_names) == 2
    pairs = pairwise_kappas(found.ratings) if found.ratings is not None and (as_json or is_two) else []
    only_two = pairs[0].kappa if pairs and is_two else None
    if as_json:
        more = {
            "category_kappas": {name: kappa.as_json() for name, kappa in kappas.items()},
            **({"cohen_kappa": only_two.as_json()} if only_two else {}),
            "pairwise_cohen": [pair.as_json() for pair in pairs],
            "categories": list(found.categories),
            "simulated": found.simulated,
            "reading": found.as_read.as_json(),
        }
        print_json(result.as_json() | more)
        return
    print_rows(
        {
            **({"Raters": "simulated"} if found.simulated else {}),
            "Items": f"{result.items:,}",
            "Ratings": f"{result.ratings:,}",
            "Raw agreement": in_words(result.raw_agreement, ".1%"),
            "Fleiss' kappa": in_words(result.fleiss_kappa),
            **{f"  for {name[:30]!r}": in_words(kappa) for name, kappa in list(kappas.items())[:MOST_LISTED]},
            **({"Cohen's kappa": in_words(only_two)} if only_two else {}),
            "Krippendorff's alpha": in_words(result.krippendorff_alpha),
            "  ordinal": in_words(result.ordinal_alpha),
            "Gwet's AC1": in_words(result.gwet_ac1),
        }
    )
