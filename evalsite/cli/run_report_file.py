"""This module writes a run folder's self-contained HTML report, with the run page's templates but no database."""

from collections.abc import Sequence
from pathlib import Path

from django.template.loader import render_to_string

from evalsite.cli.publishing import use_templates
from oracle.core.errors import InputError
from oracle.core.mutations import described
from oracle.core.runs.comparison import PairKey, compare, keyed
from oracle.core.runs.run_folder import StoredPair, replace_file
from oracle.core.runs.summary import Outcome
from sightjury.runs import Run

SHOWN_LOWEST, SHOWN_OTHERS = 48, 48
Compared = tuple[str, dict[PairKey, Outcome]]


def load_for_comparison(folder: Path) -> Compared:
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} is not the --out folder of an earlier run.")
    return _compared(Run(folder))


def write(run: Run, others: Sequence[Compared]) -> None:
    use_templates()
    context = {
        "report": run.report,
        "threshold": run.threshold,
        "calibration": run.report.settings.calibration,
        "skipped": run.as_json()["skipped"],
        "cards": [_card(run, stored) for stored in _sample(run)],
        "comparison": compare([_compared(run), *others], run.threshold) if others else None,
    }
    replace_file(run.folder / "report.html", render_to_string("runs/report_file.html", context).encode())


def _compared(run: Run) -> Compared:
    pairs = ((each.source, each.pair.parameters, Outcome.of(each.pair)) for each in run.records)
    return f"{run.description.model} ({run.folder.name})", keyed(pairs)


def _sample(run: Run) -> list[StoredPair]:
    """Choose the pairs to show: the likeliest defects, and others spread evenly over the run.

    Showing every pair of a large run would make the report too big to open.
    """
    ranked, count = run.likeliest_defects(), len(run.records)
    if count <= SHOWN_LOWEST + SHOWN_OTHERS:
        return ranked
    spread = {run.records[step * count // SHOWN_OTHERS].pair.number for step in range(SHOWN_OTHERS)}
    lowest = [each.pair.number for each in ranked if each.pair.number not in spread][:SHOWN_LOWEST]
    shown = spread.union(lowest)
    return [each for each in ranked if each.pair.number in shown]


def _card(run: Run, stored: StoredPair) -> dict[str, object]:
    """Return a pair as a dict with the attribute names that the gallery's card template reads from a database row."""
    pair = stored.pair
    return {
        **vars(pair),
        "same_label": pair.same_label,
        "label_name": pair.prediction.name,
        "original": {"name": stored.source, "label_name": pair.original.prediction.name},
        "mutation_title": described(pair.mutation).title,
        "get_verdict_display": pair.verdict.label,
        "picture_urls": run.pictures_of(pair).card_urls(),
    }
