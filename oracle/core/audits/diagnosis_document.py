"""This module lays out a run's diagnosis as sections, tables and figures."""

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from oracle.core.audits import figures, measures
from oracle.core.audits.audit import Audit
from oracle.core.audits.facets import FEWEST_IMAGES, MUTATION
from oracle.core.audits.figures import Example, Plot
from oracle.core.audits.measures import MEASURES
from oracle.core.audits.moves import Move, regions_of
from oracle.core.audits.prose import DENOMINATOR, how_tested
from oracle.core.mutations import described
from oracle.core.reporting.document import (
    INTERVALS,
    NONE,
    Chart,
    Document,
    Headline,
    ReportTable,
    Section,
    p_value,
    percent,
    stated,
    three_places,
)
from oracle.core.reporting.sources import cite, made_with
from oracle.core.reporting.words import counted, joined
from oracle.core.runs.run_report import RunReport

if TYPE_CHECKING:
    from oracle.core.audits.diagnosis import Diagnosis, ObjectFindings

MOST_PICTURED, MOST_AVERAGED, MOST_MOVES, MOST_UNFOLDED = 4, 40, 12, 12
LISTED = (measures.CONFIRMED, measures.LABEL_CHANGES, measures.IOU, measures.ACCURACY, measures.ON_OBJECT)
Parts = list[str | ReportTable | Chart]


def lay_out(found: "Diagnosis") -> Document:
    report, audit = found.findings, found.audit
    overall = report.summary.overall
    headlines = [
        Headline.of("Confirmed defects", overall.confirmed_defect_rate, percent),
        Headline.of("Hidden defects", report.defect_rate, percent),
        Headline.of("Label changes", overall.label_change_rate, percent),
        *([Headline.of(measures.OFF_OBJECT.title, found.objects.off_object_rate, percent)] if found.objects else []),
    ]
    sections = [
        *([_moves(found)] if found.moves else []),
        _standouts(found),
        *([_objects(audit, found.objects)] if found.objects else []),
        _slices(found),
        _overlap(report),
    ]
    methods = [
        how_tested(audit, report.model, audit.threshold),
        "Slices were tested one-sided against the rest: shares by Fisher's exact test on counts divided by their "
        f"design effects {cite('rao1992')}, and the IoU by a rank-sum test on images' means. The "
        f"{found.slices_tested:,} tests were adjusted by Holm's method {cite('holm1979')}."
        if found.slices_tested
        else "",
        "A decision was off the object if less than half of it, and less than the object's share of the image, lay on "
        "the object."
        if found.objects
        else "",
        made_with(),
    ]
    facts = {"Model": report.model, "Input": report.facts["preprocessing"], "Precision": report.settings.precision}
    facts |= {"Layers": ", ".join(report.layers), "Device": report.facts["device"]} | report.provenance.facts()
    cautions = list(filter(None, [*report.cautions, report.facts["note"]]))
    texts = _finding(found), headlines, sections, " ".join(filter(None, methods))
    return Document(found.name, False, cautions, *texts, {title: fact for title, fact in facts.items() if fact})


def _finding(found: "Diagnosis") -> str:
    overall, sentences = found.findings.summary.overall, []
    if (rate := overall.confirmed_defect_rate).value is None:
        sentences.append(f"The confirmed defect rate is undefined: {rate.reason}.")
    else:
        rated = counted(overall.counts.rated, "pair{s}")
        sentences.append(f"The model's reliance moved in {stated(rate, percent)} of {rated}.")
    origins: Counter[str] = Counter()
    for move in found.moves:
        origins[move.origin] += move.defects
    if origins.total() >= FEWEST_IMAGES:
        [(origin, count)] = origins.most_common(1)
        share = count / origins.total()
        sentences.append(
            f"In {share:.0%} of those defects it moved from {origin}."
            if share >= 0.5
            else "Those defects have no common place of origin."
        )
    if found.standouts:
        first = found.standouts[0]
        measure = MEASURES[first.measure]
        values = " against ".join(measure.form(each.value or 0) for each in (first.inside, first.rest))
        sentences.append(
            f"The slice that stands out most is {first.by} “{first.slice}”, in {_lower(measure.title)}: {values} in "
            "the rest."
        )
    elif found.slices_tested:
        sentences.append("No slice is clearly worse than the rest.")
    if found.objects and found.objects.unseen:
        sentences.append(
            f"In {counted(found.objects.unseen, 'consistent pair{s}')}, both decisions lie off the object."
        )
    return " ".join([*sentences, *([overall.denominator] if overall.counts.rated else [])])


def _lower(title: str) -> str:
    return title[0].lower() + title[1:]


def _moves(found: "Diagnosis") -> Section:
    table = ReportTable(
        "moves", "Confirmed defects by place", ["From", "To", "Defects", "Share", "Images", "Mutations"]
    )
    for move in found.moves[:MOST_MOVES]:
        mutations = ", ".join(f"{described(name).title} {count:,}" for name, count in list(move.mutations.items())[:3])
        table.add(move.origin.capitalize(), move.target, move.defects, percent(move.share), move.images, mutations)
    placed, total = sum(move.defects for move in found.moves), found.findings.summary.overall.confirmed_defects
    table.note = "A mark that the model reads shows as one place of origin in many images."
    table.note += f" These groups are from {placed:,} of the {total:,} confirmed defects." if placed < total else ""
    table.note += f" The {MOST_MOVES} largest are listed." if len(found.moves) > MOST_MOVES else ""
    caption = (
        "The largest groups. Each row starts with where its defects moved from, in orange, and to, in blue. Then come "
        "examples: the decision on the original, and the one on the mutated image."
    )
    chart = Chart(
        "moves", caption, partial(_move_sheet, found.audit, found.moves[:MOST_PICTURED]), shows="Examples of each group"
    )
    return Section("moves", "What the model moved from and to", [chart, table])


def _move_sheet(audit: Audit, moves: list[Move]) -> Plot:
    assert audit.pictures
    examples: list[Example] = []
    for move in moves:
        pictures = [figures.average_move([regions_of(audit, row) for row in move.rows[:MOST_AVERAGED]])]
        shown = {row.number: row for row in move.rows}
        pairs = (figures.decisions(audit.pictures(shown[each])) for each in move.examples)
        title = f"From {move.origin} to {move.target}: {counted(move.defects, 'defect{s}')} ({move.share:.0%})"
        examples.append((title, [*pictures, *(each for pair in pairs for each in (None, *pair))]))
    return figures.sheet(examples, 1)


def _standouts(found: "Diagnosis") -> Section:
    tried = (
        f"{counted(found.slices_tested, 'test{s}')} looked for a slice of at least {FEWEST_IMAGES} images that is "
        "worse than the rest."
    )
    if not found.standouts:
        text = f"{tried} None is clearly so, once their number is allowed for. A small slice may still be worse."
        return Section(
            "standouts",
            "Slices that stand out",
            [text if found.slices_tested else "The run is too small to test any slice."],
        )
    columns = ["Slice", "Figure", "Images", "In the slice", "In the rest", "Adjusted p"]
    note = f"{tried} Adjusted p allows for all of them. One cause may show in several slices that overlap. {INTERVALS}"
    table = ReportTable("standouts", "Slices that stand out", columns, note)
    for each in found.standouts:
        measure = MEASURES[each.measure]
        sides = (table.cell(side, measure.form) for side in (each.inside, each.rest))
        table.add(f"{each.by}: {each.slice}", measure.title, each.images, *sides, p_value(each.adjusted_p))
    if not (shares := [each for each in found.standouts if MEASURES[each.measure].is_share][:MOST_UNFOLDED]):
        return Section("standouts", table.title, [table])
    names = [
        f"{figures.shortened(f'{each.by}: {each.slice}', 28)}\n{_lower(MEASURES[each.measure].title)}"
        for each in shares
    ]
    series = [("The rest", [each.rest for each in shares]), ("The slice", [each.inside for each in shares])]
    chart = Chart(
        "standouts",
        "Each slice beside the rest, with 95% intervals.",
        partial(figures.intervals, names, series, "Share"),
    )
    return Section("standouts", table.title, [table, chart])


def _objects(audit: Audit, found: "ObjectFindings") -> Section:
    text = (
        f"The objects of {counted(found.images, 'image{s}')} are known. They cover {percent(found.object_area)} of an "
        "image, which is what a decision would have on them by chance."
    )
    if found.on_object.value is not None:
        text += f" The originals' decisions have {stated(found.on_object, percent)}."
    table = ReportTable("objects", "Pairs that kept their label", ["The two decisions", "Pairs"])
    table.add("Both on the object", found.both_on)
    table.add("On it, and then off it", found.moved_off)
    table.add("Off it, and then on it", found.moved_on)
    table.add("Both off the object", found.both_off)
    table.add("Both off it, and called consistent", found.unseen)
    table.note = "Comparing two decisions cannot find one that is wrong in both images. Only the objects show those."
    parts: Parts = [text, table]
    if found.examples:
        caption = "Consistent pairs whose decisions both lie off the object, which is outlined in green."
        parts.append(
            Chart("off-object", caption, partial(_object_sheet, audit, found.examples), shows="Examples of such pairs")
        )
    return Section("objects", "Decisions and objects", parts)


def _object_sheet(audit: Audit, numbers: list[int]) -> Plot:
    assert audit.pictures
    rows = [row for row in audit.rows if row.number in numbers]
    examples: list[Example] = [
        (f"Pair {row.number}: {row.outcome.class_name}", figures.decisions(audit.pictures(row), audit.objects(row)))
        for row in rows
    ]
    return figures.sheet(examples, 3)


def _slices(found: "Diagnosis") -> Section:
    parts: Parts = []
    for at, (name, slices) in enumerate(found.slices.items(), 1):
        shown = [each for each in LISTED if any(each.name in own.figures for own in slices.values())]
        shown = [each for each in shown if not (each.of_images and name == MUTATION)]
        columns = [name.capitalize(), "Images", "Pairs", *(each.title for each in shown)]
        table = ReportTable(f"by-{at}", f"By {name}", columns, f"{DENOMINATOR} {INTERVALS}")
        table.folded = name not in (MUTATION, *found.asked_for)
        for value, own in slices.items():
            table.add(value, own.images, own.pairs, *(table.cell(own.figures[each.name], each.form) for each in shown))
        if (count := len(found.facets[name].slices)) > len(slices):
            table.note += f" These are the {len(slices)} largest of {count:,} slices."
        parts.append(table)
    if left := [name for name in found.facets if name not in found.slices]:
        parts.append(
            f"Not sliced by {joined(left)}: all images have one value, or no value has {FEWEST_IMAGES} images."
        )
    return Section("slices", "Every slice", parts)


def _overlap(report: RunReport) -> Section:
    parts: Parts = [Chart("iou", "The IoUs of the pairs that kept their label.", partial(figures.histogram, report))]
    if curves := report.summary.strengths:
        parts.append(
            Chart("strength", "Rates against strength, with 95% intervals.", partial(figures.strengths, curves))
        )
    if checks := report.faithfulness:
        note = f"On {counted(checks.images, 'image{s}')}. The control applies another image's mask. {INTERVALS}"
        table = ReportTable("masks", "The masks against the model", ["Check", "Own mask", "Control"], note)
        table.add("Area", percent(checks.area), NONE)
        table.add(
            "The label stays on the mask alone",
            *(table.cell(each, percent) for each in (checks.keep, checks.control_keep)),
        )
        table.add(
            "It changes without the mask",
            *(table.cell(each, percent) for each in (checks.remove, checks.control_remove)),
        )
        table.add(
            "Median IoU under noise, and with the control",
            *(None if each is None else three_places(each) for each in (checks.noise_floor, checks.chance_iou)),
        )
        parts.append(table)
    return Section("overlap", "IoUs and masks", parts)
