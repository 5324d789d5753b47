from typing import Any

import click

from evalsite.cli.output import print_json, print_rows
from evalsite.cli.ratings_options import ratings_options, reading_options

MOST_LISTED = 12


@click.command("agreement")
@ratings_options
def command(as_json: bool, **options: Any) -> None:
    """Measure how far raters agree, from a file of their answers.

    FILE is CSV, TSV or xlsx, or an export of MTurk, Label Studio, Qualtrics or Google Forms. A long table has the
    columns item, rater and label. A wide table has a column, or a row, for each rater. A table of counts has a column
    for each category.
    """
    from sightjury.ratings import agreement
    from studies.analysis.agreement import NO_ORDER

    result = agreement(options["file"], **reading_options(options))
    if as_json:
        print_json(result.as_json())
        return
    kappas = result.category_kappas
    print_rows(
        {
            **({"Raters": "simulated"} if result.simulated else {}),
            "Items": f"{result.items:,}",
            "Ratings": f"{result.ratings:,}",
            "Raw agreement": result.raw_agreement.in_words(".1%"),
            "Fleiss' kappa": result.fleiss_kappa.in_words(),
            **{f"  for {name[:30]!r}": kappa.in_words() for name, kappa in list(kappas.items())[:MOST_LISTED]},
            **({"Cohen's kappa": result.cohen_kappa.in_words()} if result.has_two_raters else {}),
            **{f"  with {name} weights": each.in_words() for name, each in result.weighted_cohen_kappas.items()},
            "Krippendorff's alpha": result.krippendorff_alpha.in_words(),
            "  ordinal": result.ordinal_alpha.in_words().replace(NO_ORDER, f"{NO_ORDER}, with --categories"),
            "Gwet's AC1": result.gwet_ac1.in_words(),
            **{
                title: each.in_words()
                for title, each in (result.reliability.titled() if result.reliability else {}).items()
            },
        }
    )
