"""This module computes and lays out the report on marked regions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oracle.core.imaging.images import Mask
from oracle.core.readers.tables import from_text_cell, read_table
from oracle.core.reporting.document import (
    Chart,
    Document,
    Headline,
    ReportTable,
    Section,
    percent,
    stated,
    three_places,
)
from oracle.core.reporting.words import counted
from studies.analysis.columns import RatingColumns
from studies.analysis.figures import Canvas
from studies.analysis.interval_figures import intervals
from studies.analysis.marks import decode_marks
from studies.analysis.ratings import Factor
from studies.analysis.region_report import (
    MarkerProfile,
    RegionAnswers,
    RegionFindings,
    RegionReport,
    make_region_report,
)
from studies.analysis.regions import ModelAgreement
from studies.analysis.report import CONDITION, RATER_TRAIT
from studies.publishing import parts
from studies.publishing.document import canvas_for
from studies.publishing.report_data import ANSWERS, DECISIONS, About, check_scores

MODELS_NOTE = (
    f"{parts.CROSSED} With a rater: the mean IoU of a decision with one rater's marks. Ceiling: that of two raters, "
    "on the same images; a decision that is more typical than any one rater can pass it. Chance: with the marks on "
    "another image. The consensus is what at least half of the raters marked."
)


def analyse(about: About, tables: Mapping[str, bytes]) -> RegionReport:
    by = [name for name in about.by if name.startswith(RATER_TRAIT)]
    titles = (
        "item",
        "rater",
        "label",
        "counted",
        "excluded",
        "response_ms",
        *by,
        *([CONDITION] if about.assigned else []),
    )
    table = read_table(f"{ANSWERS}.csv", tables[ANSWERS], known=titles)
    at = {title: table.require(title) for title in titles}
    columns = RatingColumns(table, list(at.values()), "point")
    columns.keep(columns.flags(at["counted"]) | columns.flags(at["excluded"]))
    items, raters, labels = (columns.factor(at[title], str)[0] for title in titles[:3])
    conditions = columns.factor(at[CONDITION], str)[0] if about.assigned else Factor(np.zeros_like(items.codes), [""])
    regions = [labels.names[code] for code in labels.codes]
    groups = {name: columns.factor(at[name], str)[0] for name in by}
    answers = RegionAnswers(
        items, raters, regions, columns.flags(at["counted"]), conditions, columns.numbers(at["response_ms"]), groups
    )
    return make_region_report(answers, _decisions_in(tables[DECISIONS], items.names), check_scores(tables))


def planned_analysis(about: About) -> list[str]:
    return [
        "Agreement among raters is the mean intersection over union (IoU) of two raters' marks on one image. A model's "
        "agreement is the mean IoU of its decision with one rater's marks, and is also given as a share of that among "
        "raters. Chance is the same measure between different images. Every image with two or more marked regions has "
        "the same weight.",
        f"The {parts.CROSSED_METHOD}",
    ]


def lay_out(about: About, report: RegionReport) -> Document:
    overall, canvas = report.overall, canvas_for(about, None)
    sections = [
        Section("people", "Agreement among raters", [_people_table("agreement", "Agreement among raters", [overall])]),
        _models(overall, canvas),
    ]
    if report.conditions:
        differences = parts.contrast_table(
            "comparison", "Differences in the IoU among raters", report.differences, three_places
        )
        sections.append(
            Section("by-condition", "By condition", [*_both_tables("by-condition", report.conditions), differences])
        )
    for by, groups in report.groups.items():
        name = f"by-{parts.section_key(about, by)}"
        sections.append(Section(name, f"By {by}", [*_both_tables(name, groups)]))
    if report.sensitivity:
        variants = [replace(overall, name="As reported"), *report.sensitivity]
        sections.append(Section("sensitivity", "How the results move", [*_both_tables("sensitivity", variants)]))
    sections.append(Section("raters", parts.who(about), [_raters_table(report.rater_profiles)]))
    best = _closest_first(overall)[:1]
    sizes = overall.answers, f"{counted(overall.images, 'image{s}')} with two or more marks", report.rater_profiles
    headlines = [
        Headline.of("IoU between two raters", overall.among_people, "{:.2f}".format),
        *(Headline.of(f"Share of that for {each.name}", each.share_of_ceiling, "{:.0%}".format) for each in best),
        *parts.size_headlines(about, *sizes),
    ]
    texts = _finding(about, report), headlines, sections, parts.methods(about, *sizes, planned_analysis(about))
    cautions = parts.cautions(about, overall.answers, report.rater_profiles)
    return Document(about.name, about.simulated, cautions, *texts, about.facts)


def _decisions_in(data: bytes, items: Sequence[str]) -> dict[str, dict[int, Mask]]:
    titles = ("item", "model", "region")
    table, codes = read_table(f"{DECISIONS}.csv", data, known=titles), {name: at for at, name in enumerate(items)}
    places = [table.require(title) for title in titles]
    found: dict[str, dict[int, Mask]] = {}
    for _, cells in table.rows:
        item, model, region = (from_text_cell(cells[at]) for at in places)
        if item in codes:
            found.setdefault(model, {})[codes[item]] = decode_marks(region)
    return dict(sorted(found.items()))


def _closest_first(found: RegionFindings) -> list[ModelAgreement]:
    return sorted(found.models, key=lambda each: -(each.share_of_ceiling.value or 0))


def _finding(about: About, report: RegionReport) -> str:
    overall = report.overall
    if overall.among_people.value is None:
        return f"Agreement cannot be measured: {overall.among_people.reason}."
    chance = "" if overall.chance.value is None else f", against {overall.chance.value:.2f} on different images"
    two = f"Two {parts.who(about).lower()}"
    sentences = [f"{two}' marks on one image had an IoU of {stated(overall.among_people, '{:.2f}'.format)}{chance}."]
    clauses = [
        f"“{each.name}” reached {stated(each.share_of_ceiling, '{:.0%}'.format)}"
        for each in _closest_first(overall)[: parts.MOST_STATED]
        if each.share_of_ceiling.value is not None
    ]
    sentences += [f"Of that ceiling, {'; '.join(clauses)}."] if clauses else []
    sentences += parts.clear_differences(overall.model_differences, "the IoU with a rater", three_places)
    return " ".join(sentences + parts.clear_differences(report.differences, "the IoU by condition", three_places))


def _people_table(name: str, title: str, groups: Sequence[RegionFindings]) -> ReportTable:
    columns = ["Answers", "Images", "IoU of two raters", "Chance", "Area marked", "Cannot tell"]
    table = ReportTable(name, title, columns, f"{parts.CROSSED} Chance is the IoU of marks on two different images.")
    for each in groups:
        cells = table.cell(each.among_people), table.cell(each.chance), table.cell(each.area, percent)
        table.add(each.name, each.images, *cells, each.unmarked)
    return table


def _both_tables(name: str, groups: Sequence[RegionFindings]) -> list[ReportTable]:
    table = ReportTable(
        f"{name}-models", "Models", ["Answers", "Model", "With a rater", "Share of the ceiling"], parts.CROSSED
    )
    for group in groups:
        for each in group.models:
            table.add(group.name, each.name, table.cell(each.iou), table.cell(each.share_of_ceiling, percent))
    return [_people_table(name, "Raters", groups), *([table] if table.rows else [])]


def _models(overall: RegionFindings, canvas: Canvas) -> Section:
    title = "Models against raters"
    if not overall.models:
        return Section("models", title, ["No marked image has a model's mask."])
    columns = ["Model", "Images", "With a rater", "Ceiling", "Share of it", "Chance", "With the consensus", "Area"]
    table = ReportTable("models", title, columns, MODELS_NOTE)
    for each in overall.models:
        cells = table.cell(each.iou), table.cell(each.ceiling), table.cell(each.share_of_ceiling, percent)
        more = table.cell(each.chance), table.cell(each.consensus_iou), parts.optional(each.area, percent)
        table.add(each.name, each.images, *cells, *more)
    series = {
        label: {each.name: getattr(each, name) for each in overall.models}
        for name, label in (("iou", "The model with a rater"), ("ceiling", "Two raters"), ("chance", "Chance"))
    }
    caption = "Each model's IoU with a rater, between chance and the ceiling, with 95% intervals."
    found: list[str | ReportTable | Chart] = [
        Chart("models", caption, partial(intervals, canvas, series, "IoU", limits=(0, 1))),
        table,
    ]
    if differences := overall.model_differences:
        found.append(
            parts.contrast_table("model-differences", "Differences, on shared images", differences, three_places)
        )
    return Section("models", title, found)


def _raters_table(raters: Sequence[MarkerProfile]) -> ReportTable:
    columns = ["Rater", "Answers", "Counted", "Checks", "IoU with others", "Area marked", "Median seconds"]
    table = ReportTable("raters", "Each rater", columns, folded=len(raters) > 30)
    for each in raters[: parts.MOST_RATERS]:
        table.add(
            *(each.name, each.answers, each.counted),
            parts.checks_passed(each),
            *(parts.optional(each.agreement, three_places), parts.optional(each.area, percent)),
            parts.optional(each.median_ms, parts.in_seconds),
        )
    if len(raters) > parts.MOST_RATERS:
        table.note = f"These are the first {parts.MOST_RATERS}; report.json has all."
    return table
