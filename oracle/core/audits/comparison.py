"""A comparison says whether one model is worse than another, from the pairs that their runs share."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Self

from oracle.core.audits import measures
from oracle.core.audits.audit import Audit, PairRow
from oracle.core.audits.facets import MUTATION, chosen_facets, facets_of
from oracle.core.audits.slices import measures_for
from oracle.core.audits.tables import FORMAT_VERSION, AuditsAbout, AuditsPublication
from oracle.core.errors import InputError
from oracle.core.estimate import Estimate, holm
from oracle.core.explanation import Explanation
from oracle.core.json_form import Computed, Hidden, Inline, JsonResult, Omittable
from oracle.core.paired import Change
from oracle.core.provenance import Provenance
from oracle.core.publishing.exports import Exporter
from oracle.core.publishing.report_data import DataTable
from oracle.core.reporting.document import Document
from oracle.core.reporting.words import counted
from oracle.core.runs.comparison import PairKey, compare, keyed
from oracle.core.runs.summary import RunSummary, faithfulness

MOST_LISTED, MOST_SLICES = 1_000, 50
GATED = (measures.CONFIRMED, measures.FAILURES)  # a pair whose label changes can no longer be a defect
SLICED = (measures.CONFIRMED, measures.LABEL_CHANGES, measures.IOU)
NOTHING_SHARED = "These runs share no pair. They need the same images, mutations, strength and seed."


@dataclass(frozen=True)
class ChangedPair(JsonResult):
    """A changed pair fails in one run and not in the other. A changed label or a confirmed defect is a failure."""

    change: str
    source: str
    mutation: str
    before: str
    after: str
    before_pair: int
    after_pair: int
    before_iou: float | None
    after_iou: float | None
    before_mask: str
    before_mutated_mask: str
    after_mask: str
    after_mutated_mask: str

    @classmethod
    def of(cls, before: PairRow, after: PairRow, threshold: float) -> Self:
        return cls(
            "newly failing" if after.fails(threshold) else "newly passing",
            before.source,
            before.outcome.mutation,
            before.state(threshold),
            after.state(threshold),
            before.number,
            after.number,
            before.outcome.iou,
            after.outcome.iou,
            *before.masks,
            *after.masks,
        )


@dataclass(frozen=True)
class Changes(JsonResult):
    """These are the changes from one run to another. `difference` and `p` are those of the confirmed defect rate."""

    difference: Estimate
    p: float | None
    newly_failing: int
    newly_passing: int
    worse_in: list[str]  # the figures that fail the gate
    changes: dict[str, Change]
    failing: Hidden[list[tuple[PairRow, PairRow]]]
    passing: Hidden[list[tuple[PairRow, PairRow]]]

    @classmethod
    def of(cls, before: Sequence[PairRow], after: Sequence[PairRow], threshold: float, margin: float = 0) -> Self:
        """Compare the same pairs in two runs. A rise fails the gate if all of its interval is over `margin`."""
        in_both = set(measures_for(after))
        changes = {each.name: each.change(before, after, threshold) for each in measures_for(before) if each in in_both}
        both = [
            (old, new)
            for old, new in zip(before, after, strict=True)
            if not (old.outcome.hunted or old.outcome.is_unasked(threshold) or new.outcome.is_unasked(threshold))
        ]
        failing, passing = (
            sorted(
                (pair for pair in both if pair[side].fails(threshold) and not pair[1 - side].fails(threshold)),
                key=lambda pair: (not pair[side].outcome.same_label, pair[side].outcome.iou or 0),
            )
            for side in (1, 0)
        )
        worse = [each.name for each in GATED if (changes[each.name].difference.ci or (0, 0))[0] > margin]
        main = changes[measures.CONFIRMED.name]
        return cls(main.difference, main.p, len(failing), len(passing), worse, changes, failing, passing)


@dataclass(frozen=True)
class SliceChanges(JsonResult):
    """These are one slice's changes. `adjusted_p` is for its confirmed defects, by Holm's method over all slices."""

    pairs: int
    changes: dict[str, Change]
    adjusted_p: float | None = None


@dataclass(frozen=True)
class ComparedRun(JsonResult):
    """A compared run has its findings on the shared pairs. Its mask area and chance level come from its own checks."""

    id: int
    name: str
    model: str
    summary: Inline[RunSummary]
    mask_area: float | None
    chance_iou: float | None
    provenance: Provenance
    against_first: Omittable[Changes]
    audit: Hidden[Audit]  # with only the shared pairs, in the same order in every run


@dataclass(frozen=True)
class Comparison(AuditsPublication):
    """A comparison sets each later run against the first. The keys at its top level are about the second."""

    KIND = "comparison"

    format_version: int
    name: str
    shared_pairs: int
    threshold: float
    margin: float
    explanation: Explanation
    cautions: list[str]
    second: Inline[Changes]
    changed_pairs: list[ChangedPair]  # up to 1,000 of each kind
    slices: dict[str, dict[str, SliceChanges]]
    runs: list[ComparedRun]
    unfinished: Hidden[list[str]]  # the names of such runs

    @classmethod
    def compute(cls, about: AuditsAbout, audits: Sequence[Audit], tables: Mapping[str, bytes]) -> Self:
        threshold, margin = about.options["threshold"], about.options["margin"]
        shared, summaries = on_shared_pairs(audits, threshold)
        changes = [Changes.of(shared[0].rows, each.rows, threshold, margin) for each in shared[1:]]
        runs = []
        for audit, summary, change in zip(shared, summaries, [None, *changes], strict=True):
            own, checks = audit.description, faithfulness(audit.description.controls)
            area, chance = (checks.area, checks.chance_iou) if checks else (None, None)
            runs.append(
                ComparedRun(audit.id, audit.name, own.model, summary, area, chance, own.provenance, change, audit)
            )
        listed = (*changes[0].failing[:MOST_LISTED], *changes[0].passing[:MOST_LISTED])
        unfinished = [each.name for each in audits if each.description.lacking(len(each.rows))]
        return cls(
            FORMAT_VERSION,
            about.name,
            len(shared[0].rows),
            threshold,
            margin,
            audits[0].explanation,
            [f"“{name}” is unfinished." for name in unfinished] + _cautions(audits, runs, threshold),
            changes[0],
            [ChangedPair.of(*pair, threshold) for pair in listed],
            _slices(shared[0].rows, shared[1].rows, about.options["by"], threshold),
            runs,
            unfinished,
        )

    @property
    def is_worse(self) -> Computed[bool]:
        return bool(self.second.worse_in)

    @property
    def breaches(self) -> list[str]:
        """Return why the second run fails the gate. One that is unfinished or cannot be tested has not passed it."""
        found = [f"“{name}” is unfinished." for name in self.unfinished]
        for measure in GATED:
            change = self.second.changes[measure.name]
            if not change.difference.ci:
                found.append(f"{measure.title} cannot be compared: {change.difference.reason}.")
            elif measure.name in self.second.worse_in:
                low, high = map(measure.change_form, change.difference.ci)
                values = (measure.form(each.value or 0) for each in (change.before, change.after))
                found.append(f"{measure.title} rose from {' to '.join(values)} (95% interval {low} to {high} points).")
        return found

    def lay_out(self) -> Document:
        from oracle.core.audits.comparison_document import lay_out

        return lay_out(self)


def compare_audits(
    audits: Sequence[Audit], threshold: float | None = None, *, margin: float = 0, by: Sequence[str] = ()
) -> Exporter[Comparison]:
    """Return the exporter of a comparison. The default threshold is the lowest, under which every run has answers."""
    first = audits[0]
    if other := next((each for each in audits if each.explanation.identity != first.explanation.identity), None):
        raise InputError(
            f"“{first.name}” and “{other.name}” cannot be compared, because their masks were made in different ways: "
            f"by {first.explanation}, and by {other.explanation}. Make both runs in the same way."
        )
    for name, value in (("threshold", threshold), ("margin", margin)):
        if value is not None and not 0 <= value <= 1:
            raise InputError(f"The {name} must lie between 0 and 1, not at {value}.")
    if len({each.name for each in audits}) < len(audits):
        audits = [replace(each, name=f"{each.name} ({each.id or at})") for at, each in enumerate(audits, 1)]
    title = f"{', '.join(each.name for each in audits[1:])} against {audits[0].name}"
    threshold = min(each.threshold for each in audits) if threshold is None else threshold
    exporter = Comparison.exporter(title, audits, threshold=threshold, margin=margin, by=list(by))

    def changed() -> list[tuple[object, ...]]:
        second = exporter.publication.second
        return [astuple(ChangedPair.of(*pair, threshold)) for pair in (*second.failing, *second.passing)]

    columns = {each.name: "As in the table of pairs, for the first run and the second" for each in fields(ChangedPair)}
    data = exporter.report_data
    exporter.report_data = replace(data, tables={"changed-pairs": DataTable(columns, changed)} | data.tables)
    return exporter


def on_shared_pairs(audits: Sequence[Audit], threshold: float) -> tuple[list[Audit], list[RunSummary]]:
    """Cut each run to the pairs that all have. An image is known by its file's hash or, without those, by its name."""
    has_hashes = all(row.sha256 for audit in audits for row in audit.rows)
    outcomes = [
        keyed((row.sha256 if has_hashes else row.source, row.parameters, row.outcome) for row in each.rows)
        for each in audits
    ]
    found = compare([("", each) for each in outcomes], threshold)
    rows: list[dict[PairKey, PairRow]] = [
        dict(zip(keys, audit.rows, strict=True)) for keys, audit in zip(outcomes, audits, strict=True)
    ]
    shared = [replace(audit, rows=[own[key] for key in found.shared]) for audit, own in zip(audits, rows, strict=True)]
    return shared, [summary for _, summary in found.summaries]


def _slices(
    before: Sequence[PairRow], after: Sequence[PairRow], by: Sequence[str], threshold: float
) -> dict[str, dict[str, SliceChanges]]:
    found: dict[str, dict[str, SliceChanges]] = {}
    joined = [replace(old, columns={**new.columns, **old.columns}) for old, new in zip(before, after, strict=True)]
    for facet in chosen_facets(facets_of(joined), [MUTATION, *by]) if before else ():
        for value in facet.largest(MOST_SLICES):
            old, new = ([rows[at] for at in facet.slices[value]] for rows in (before, after))
            changes = {each.name: each.change(old, new, threshold) for each in SLICED}
            found.setdefault(facet.name, {})[value] = SliceChanges(len(old), changes)
    tested = {
        (name, value): p
        for name, own in found.items()
        for value, each in own.items()
        if (p := each.changes[measures.CONFIRMED.name].p) is not None
    }
    for (name, value), p in zip(tested, holm(list(tested.values())), strict=True):
        found[name][value] = replace(found[name][value], adjusted_p=p)
    return found


def _cautions(audits: Sequence[Audit], runs: Sequence[ComparedRun], threshold: float) -> list[str]:
    shared, found = len(runs[0].audit.rows), []
    if not shared:
        return [NOTHING_SHARED]
    for audit, run in zip(audits, runs, strict=True):
        if left := len(audit.rows) - shared:
            found.append(f"{counted(left, 'pair{s}')} of “{audit.name}” had no partner, and so are left out.")
        if run.chance_iou is not None and run.chance_iou > threshold:
            found.append(
                f"Even unrelated masks of “{run.name}” have a median IoU of {run.chance_iou:.2f}, over the threshold. "
                "Its masks are large or always in one place, so few of its pairs can be defects."
            )
        if check := audit.description.label_check:
            found += [f"“{run.name}”: {each}" for each in check.warnings]
    if any(each.threshold != threshold for each in audits):
        own = ", ".join(f"{each.threshold:.3g}" for each in audits)
        found.append(f"The runs' own thresholds are {own}. Every verdict here is at {threshold:.3g}.")
    if len({each.description.settings.precision for each in audits}) > 1:
        found.append("The runs computed in different precisions, which alone moves a few masks.")
    weights = [each.provenance.weights for each in runs if each.provenance.weights]
    if len(set(weights)) < len(weights):
        found.append("Two of these runs tested the same weights.")
    calibrations = filter(None, (each.description.settings.calibration for each in audits))
    if any(each.simulated and each.value == threshold for each in calibrations):
        found.append("The threshold comes from simulated raters, so the rates say nothing of what people see.")
    return found
