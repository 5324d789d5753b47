"""This module checks a run's rates against limits, for a test and for the command's exit status."""

from typing import TYPE_CHECKING

from oracle.core.errors import InputError
from oracle.core.runs.records import Verdict
from oracle.core.runs.run_folder import StoredPair
from oracle.core.runs.summary import PairFindings

if TYPE_CHECKING:
    from sightjury.runs import Run

MOST_NAMED = 5


def breaches(
    found: PairFindings, *, confirmed: float | None, hidden: float | None, label_changes: float | None = None
) -> list[str]:
    """Return a sentence for each rate that is over its limit or undefined, since that has not passed either."""
    checks = (
        ("confirmed defect rate", found.confirmed_defect_rate, confirmed),
        ("hidden-defect rate", found.defect_rate, hidden),
        ("label change rate", found.label_change_rate, label_changes),
    )
    sentences = []
    for title, rate, limit in checks:
        if limit is not None and not 0 <= limit <= 1:
            raise InputError(f"The limit on the {title} is a share from 0 to 1, such as 0.05; not {limit}.")
        if limit is not None and rate.value is None:
            sentences.append(f"The {title} is undefined: {rate.reason}.")
        elif limit is not None and rate.value is not None and rate.value > limit:
            sentences.append(f"The {title}, {rate.value:.1%}, is above {limit:.1%}.")
    return sentences


def failure_message(run: "Run", *, confirmed: float | None, hidden: float | None, label_changes: float | None) -> str:
    """Return why the run fails its limits, with the pairs that are most to blame, or a blank if it passes."""
    if (confirmed, hidden, label_changes) == (None, None, None):
        raise InputError("With no limit on any rate, this check could never fail.")
    overall, lines = run.report.summary.overall, [] if run.complete else run.cautions[:1]
    drawn = [each for each in run.likeliest_defects() if not each.pair.hunted]
    defects = [
        each
        for each in drawn
        if each.pair.verdict == Verdict.HIDDEN_DEFECT and (hidden is not None or each.pair.confirmed)
    ]
    changed = sorted((each for each in drawn if not each.pair.same_label), key=lambda each: each.pair.sars.l2)
    for sentences, title, pairs in (
        (breaches(overall, confirmed=confirmed, hidden=hidden), "The worst", defects),
        (breaches(overall, confirmed=None, hidden=None, label_changes=label_changes), "The mildest", changed),
    ):
        lines += sentences
        if sentences and pairs:
            lines += [f"{title} of those {len(pairs):,} pairs:", *map(_line, pairs[:MOST_NAMED])]
    if not any(line.startswith("  pair") for line in lines):
        return "\n".join(lines)
    where = f"See {run.folder / 'report.html'}." if run.is_saved else "Give `out` to audit, to keep their pictures."
    return "\n".join([*lines, where])


def _line(stored: StoredPair) -> str:
    pair = stored.pair
    settings = ", ".join(f"{name} {value}" for name, value in pair.parameters.items() if name != "seed")
    start = f"  pair {pair.number}: {stored.source}, {pair.mutation}{f' ({settings})' if settings else ''}"
    if not pair.same_label:
        return f"{start}: {pair.original.prediction.name} became {pair.prediction.name}"
    shift = f", confirmed by a shift of {pair.reliance.shift:.2f}" if pair.confirmed and pair.reliance else ""
    return f"{start}: still {pair.prediction.name}, at IoU {pair.iou:.2f}{shift}"
