"""This module lays out a comparison of runs as sections, tables and figures."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from oracle.core.audits import figures, measures
from oracle.core.audits.audit import Audit, PairRow
from oracle.core.audits.facets import MUTATION
from oracle.core.audits.figures import Example, Plot
from oracle.core.audits.measures import MEASURES, Measure
from oracle.core.audits.prose import DENOMINATOR, DIFFERENCES, changed, how_tested
from oracle.core.mutations import described
from oracle.core.paired import Change
from oracle.core.reporting.document import (
    INTERVALS,
    Chart,
    Document,
    Headline,
    ReportTable,
    Section,
    p_value,
    percent,
    three_places,
)
from oracle.core.reporting.sources import cite, made_with
from oracle.core.reporting.words import counted, joined

if TYPE_CHECKING:
    from oracle.core.audits.comparison import Changes, Comparison

MOST_PICTURED, MOST_LISTED = 6, 25
HEADLINES = (measures.CONFIRMED, measures.LABEL_CHANGES, measures.IOU)
POINTS = "A difference is after less before, in percentage points for a share."
P_VALUE = "p is how often so large a difference would come up by chance if the models did not differ."
FAILING = "A pair fails if its label changes or its defect is confirmed."


def lay_out(found: "Comparison") -> Document:
    first, second = found.runs[:2]
    facts = {"Masks": str(found.explanation), "Threshold": f"{found.threshold:.3g}"}
    for run in found.runs:
        facts |= {f"{run.name}: Model": run.model} | run.provenance.facts(run.name)
    if not found.shared_pairs:
        return Document(found.name, False, [], found.cautions[-1], [], [], made_with(), facts)
    changes = found.second
    headlines = [change_headline(each, changes.changes[each.name]) for each in HEADLINES]
    headlines.append(
        Headline("Newly failing pairs", f"{changes.newly_failing:,}", f"And {changes.newly_passing:,} newly passing.")
    )
    differences = [
        changes_table(f"differences-{at}", f"From “{first.name}” to “{run.name}”", run.against_first)
        for at, run in enumerate(found.runs)
        if run.against_first
    ]
    sections = [
        Section("differences", "Differences", list(differences)),
        _runs(found),
        _slices(found),
        *changed_sections(first.audit, second.audit, changes, found.threshold),
    ]
    models = joined([f"“{run.model}”" for run in found.runs])
    methods = (
        f"{how_tested(first.audit, models, found.threshold)} Only pairs with the same image, mutation and parameters "
        f"in every run were used. {DIFFERENCES} Slices were adjusted by Holm's method {cite('holm1979')}. {made_with()}"
    )
    return Document(found.name, False, found.cautions, _finding(found), headlines, sections, methods, facts)


def change_headline(measure: Measure, change: Change, title: str = "") -> Headline:
    headline = Headline.of(title or measure.title, change.difference, measure.change_form)
    if change.difference.value is None:
        return headline
    values = " to ".join(measure.form(each.value or 0) for each in (change.before, change.after))
    return Headline(
        headline.title,
        headline.value + ("" if measure is measures.IOU else " points"),
        f"From {values}. {headline.hint}",
    )


def changes_table(name: str, title: str, changes: "Changes") -> ReportTable:
    note = (
        f"{POINTS} {DENOMINATOR} {FAILING} The IoU is compared where both models kept their label and have one. "
        f"{INTERVALS} {P_VALUE}"
    )
    table = ReportTable(name, title, ["Figure", "Before", "After", "Difference", "p"], note)
    for key, change in changes.changes.items():
        measure = MEASURES[key]
        sides = (table.cell(each, measure.form) for each in (change.before, change.after))
        table.add(measure.title, *sides, table.cell(change.difference, measure.change_form), p_value(change.p))
    return table


def changed_sections(before: Audit, after: Audit, changes: "Changes", threshold: float) -> list[Section]:
    """Return a section for the pairs that newly fail and one for those that newly pass, if there are any."""
    sections = []
    for name, verb, pairs in (("newly-failing", "fail", changes.failing), ("newly-passing", "pass", changes.passing)):
        if not pairs:
            continue
        columns = ["Image", "Mutation", "Pair", "Before", "After", "IoU before", "IoU after"]
        table = ReportTable(name, f"The pairs that newly {verb}", columns, FAILING, folded=True)
        table.note += f" These are the first {MOST_LISTED} of {len(pairs):,}." if len(pairs) > MOST_LISTED else ""
        for old, new in pairs[:MOST_LISTED]:
            ious = (None if each.outcome.iou is None else three_places(each.outcome.iou) for each in (old, new))
            table.add(
                old.source,
                described(old.outcome.mutation).title,
                new.number,
                old.state(threshold),
                new.state(threshold),
                *ious,
            )
        caption = (
            f"Each example has the decisions on the original and on the mutated image: first of “{before.name}”, and "
            f"then of “{after.name}”."
        )
        chart = Chart(
            name,
            caption,
            partial(_sheet, before, after, pairs[:MOST_PICTURED], threshold),
            shows=f"Pairs that newly {verb}",
        )
        sections.append(
            Section(
                name,
                f"Newly {verb}ing: {counted(len(pairs), 'pair{s}')}",
                [chart, table] if before.pictures else [table],
            )
        )
    return sections


def _finding(found: "Comparison") -> str:
    (first, second), changes = found.runs[:2], found.second
    directions = [changes.changes[each.name].direction for each in (measures.CONFIRMED, measures.FAILURES)]
    if changes.worse_in:
        verdict = "is worse than"
    elif not changes.difference.ci:
        verdict = "cannot be fully compared with"
    else:
        verdict = "is better than" if -1 in directions and 1 not in directions else "is not clearly worse than"
    margin = f" by a margin of {100 * found.margin:g} points" if found.margin and "worse" in verdict else ""
    sentences = [
        f"On {counted(found.shared_pairs, 'shared pair{s}')}, “{second.name}” {verdict} “{first.name}”{margin}."
    ]
    sentences += [changed(each, changes.changes[each.name]) for each in HEADLINES]
    accuracy = changes.changes.get(measures.ACCURACY.name)
    return " ".join(sentences + ([changed(measures.ACCURACY, accuracy)] if accuracy and accuracy.direction else []))


def _runs(found: "Comparison") -> Section:
    columns = ["Run", "Confirmed defects", "Label changes", "Median IoU", "Mask area", "Chance IoU"]
    note = (
        f"At a threshold of {found.threshold:.3g}. Chance is the median IoU of unrelated images' masks. Larger masks "
        f"overlap more by chance, so read the IoU beside it. {INTERVALS}"
    )
    table = ReportTable("runs", "Each run", columns, note)
    for run in found.runs:
        overall = run.summary.overall
        table.add(
            run.name,
            *(table.cell(each, percent) for each in (overall.confirmed_defect_rate, overall.label_change_rate)),
            *(
                None if value is None else form(value)
                for value, form in (
                    (overall.median_iou, three_places),
                    (run.mask_area, percent),
                    (run.chance_iou, three_places),
                )
            ),
        )
    named = [(run.name, run.summary.overall.histogram) for run in found.runs]
    chart = Chart(
        "iou",
        "The IoUs of the shared pairs that kept their label.",
        partial(figures.histograms, named, found.threshold),
    )
    return Section("runs", "Each run", [table, chart])


def _slices(found: "Comparison") -> Section:
    parts: list[str | ReportTable | Chart] = []
    for at, (name, slices) in enumerate(found.slices.items(), 1):
        columns = [name.capitalize(), "Pairs", *(each.title for each in HEADLINES), "Adjusted p"]
        note = f"{POINTS} Adjusted p is for the confirmed defects, and allows for the number of slices. {INTERVALS}"
        table = ReportTable(f"by-{at}", f"Differences by {name}", columns, note)
        for value, own in slices.items():
            cells = (table.cell(own.changes[each.name].difference, each.change_form) for each in HEADLINES)
            table.add(value, own.pairs, *cells, p_value(own.adjusted_p))
        parts.append(table)
    mutations = found.slices[MUTATION]
    defects = [each.changes[measures.CONFIRMED.name] for each in mutations.values()]
    series = [
        (found.runs[0].name, [each.before for each in defects]),
        (found.runs[1].name, [each.after for each in defects]),
    ]
    draw = partial(figures.intervals, list(mutations), series, "Confirmed defects")
    parts.insert(0, Chart("mutations", "Confirmed defects under each mutation, with 95% intervals.", draw))
    return Section("slices", "Where they differ", parts)


def _sheet(before: Audit, after: Audit, pairs: Sequence[tuple[PairRow, PairRow]], threshold: float) -> Plot:
    assert before.pictures
    assert after.pictures
    examples: list[Example] = [
        (
            f"Pair {new.number}: {old.state(threshold)} → {new.state(threshold)}",
            [*figures.decisions(before.pictures(old)), None, *figures.decisions(after.pictures(new))],
        )
        for old, new in pairs
    ]
    return figures.sheet(examples, 2)
