"""This module writes a run folder's self-contained HTML report, with the run page's templates but no database."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from django.template.loader import render_to_string

from evalsite.cli.publishing import use_templates
from oracle.core.audits.comparison import compare_audits
from oracle.core.errors import InputError
from oracle.core.mutations import described
from oracle.core.runs.run_folder import StoredPair, replace_file
from sightjury.comparing import titles_of
from sightjury.diagnosing import diagnose
from sightjury.runs import Run

SHOWN_LOWEST, SHOWN_OTHERS = 48, 48


def load_for_comparison(folder: Path) -> Run:
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} is not the --out folder of an earlier run.")
    return Run(folder)


def write(run: Run, earlier: Sequence[Run], warn: Callable[[str], None]) -> None:
    use_templates()
    context = {
        "report": run.report,
        "threshold": run.threshold,
        "calibration": run.report.settings.calibration,
        "skipped": run.as_json()["skipped"],
        "cards": [_card(run, stored) for stored in _sample(run)],
    }
    if run.complete and run.records:
        context |= _diagnosis(run) | (_comparison([*earlier, run], warn) if earlier else {})
    replace_file(run.folder / "report.html", render_to_string("runs/report_file.html", context).encode())


def _diagnosis(run: Run) -> dict[str, object]:
    """Return the sections on where the run fails, if it has confirmed defects to group."""
    if not run.report.summary.overall.confirmed_defects:
        return {}
    document = diagnose(run).document
    sections = [each for each in document.sections if each.name in ("moves", "standouts")]
    return {"diagnosis": replace(document, sections=sections).for_a_page()}


def _comparison(runs: Sequence[Run], warn: Callable[[str], None]) -> dict[str, object]:
    try:
        audits = [run.as_audit(name) for run, name in zip(runs, titles_of(runs), strict=True)]
        for at, run in enumerate(runs[:-1]):
            if run.folder.resolve() == runs[-1].folder.resolve():  # its pictures have been replaced
                audits[at] = replace(audits[at], pictures=None)
        return {"comparison": compare_audits(audits).publication.document.for_a_page()}
    except InputError as error:  # the run itself is sound, and is kept
        warn(str(error))
        return {"refusal": str(error)}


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
