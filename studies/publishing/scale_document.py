"""This module computes and lays out the report on ratings that were given on a scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oracle.core.estimate import in_digits
from oracle.core.reporting.document import (
    INTERVALS,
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
from studies.analysis import figures
from studies.analysis.calibration import SCORE_LEVELS, Calibration
from studies.analysis.figures import Canvas
from studies.analysis.interval_figures import intervals, spread_of_ratings
from studies.analysis.report import CONDITION, MODEL
from studies.analysis.scale_report import ScaleFindings, ScaleReport, make_scale_report
from studies.publishing import parts, prose
from studies.publishing.document import canvas_for
from studies.publishing.report_data import About, check_scores, counted_and_all, read_answers

Part = str | ReportTable | Chart


def analyse(about: About, tables: Mapping[str, bytes]) -> ScaleReport:
    ratings, everyone = counted_and_all(read_answers(about, tables))
    return make_scale_report(
        ratings, everyone, metric=about.metric, levels=list(about.levels), checks=check_scores(tables)
    )


def planned_analysis(about: About) -> list[str]:
    return [
        parts.RELIABILITY_METHOD,
        f"Mean ratings are given for each group, and each two groups are compared. Their {parts.CROSSED_METHOD}",
        prose.curve_method(about) if about.metric else "",
    ]


def lay_out(about: About, report: ScaleReport) -> Document:
    overall, calibration = report.overall, report.overall.calibration
    canvas, agreement = canvas_for(about, calibration), overall.agreement
    sections = [
        _ratings(about, report, canvas),
        *([_curve(about, calibration, canvas)] if calibration else []),
        _agreement(overall),
        *(_groups(about, report, by, canvas) for by in report.groups),
        *([_by_prediction(report, canvas)] if report.by_prediction else []),
    ]
    if report.sensitivity:
        table = _findings_table(about, "sensitivity", "Other ways of counting", "Answers used", canvas)
        _add_rows(table, [replace(overall, name="As reported"), *report.sensitivity])
        sections.append(Section("sensitivity", "How the results move", [table]))
    sections.append(parts.raters_section(about, report.rater_profiles, report.pairwise_cohen))
    sizes = agreement.ratings, counted(agreement.items, "item{s}"), report.rater_profiles
    headlines = [
        Headline.of(f"Mean rating, {about.ends[0]} to {about.ends[1]}", overall.mean, in_digits),
        Headline.of("Interval alpha", overall.reliability.interval_alpha, parts.coefficient),
        *parts.size_headlines(about, *sizes),
    ]
    analysis = planned_analysis(about)[:2]
    if calibration and calibration.curve:
        analysis.append(prose.curve_method(about, logarithmic=calibration.curve.scale.log))
    cautions = parts.cautions(about, agreement.ratings, report.rater_profiles)
    texts = _finding(about, report, canvas), headlines, sections, parts.methods(about, *sizes, analysis)
    return Document(about.name, about.simulated, cautions, *texts, about.facts)


def _finding(about: About, report: ScaleReport, canvas: Canvas) -> str:
    overall, alpha = report.overall, report.overall.reliability.interval_alpha
    if overall.mean.value is None:
        return "No rating counts."
    sentences = [f"{parts.who(about)} gave a mean rating of {stated(overall.mean)}, {_scale_in_words(about)}."]
    calibration = overall.calibration
    if calibration and calibration.curve and (middle := calibration.thresholds["neutral"]).value is not None:
        way = "rose" if calibration.curve.rising else "fell"
        sentences.append(f"It {way} with {canvas.metric}, and passed the middle of the scale at {stated(middle)}.")
    for by in dict.fromkeys([MODEL, CONDITION, about.compare]):
        sentences += parts.clear_differences(report.differences.get(by, ()), f"the mean by {by}", in_digits)
    if alpha.value is None:
        return " ".join([*sentences, f"Agreement cannot be measured: {alpha.reason}."])
    agreement = f"Interval alpha is {stated(alpha, three_places)}, where 0 is chance and 1 is full agreement."
    return " ".join([*sentences, agreement])


def _scale_in_words(about: About) -> str:
    named = [f"{end} (“{anchor}”)" for end, anchor in zip(about.ends, about.anchors, strict=False)]
    return "on a scale from {} to {}".format(*named or about.ends)


def _ratings(about: About, report: ScaleReport, canvas: Canvas) -> Section:
    caption = f"How often each rating was given, {_scale_in_words(about)}."
    return Section(
        "ratings", "The ratings", [Chart("ratings", caption, partial(spread_of_ratings, canvas, report.label_counts))]
    )


def _level_title(name: str, canvas: Canvas) -> str:
    return f"{np.interp(SCORE_LEVELS[name], (-1, 1), canvas.rating_range or (-1, 1)):g}"


def _curve(about: About, calibration: Calibration, canvas: Canvas) -> Section:
    table = ReportTable("thresholds", "Thresholds", ["Ratings come to", "Rating", canvas.metric], parts.CROSSED)
    for name, estimate in calibration.thresholds.items():
        table.add(about.levels[name], _level_title(name, canvas), table.cell(estimate, in_digits))
    caption = f"Mean rating against {canvas.metric}. Dots are the means of bins, with their numbers of answers below."
    chart = Chart("score-curve", caption, partial(figures.score_curve, canvas, calibration))
    return Section("thresholds", f"Rating against {canvas.metric}", [chart, table] if calibration.curve else [table])


def _agreement(overall: ScaleFindings) -> Section:
    found = overall.agreement
    if found.raw_agreement.value is None:
        return Section("agreement", "Agreement", [f"It cannot be measured: {found.raw_agreement.reason}."])
    table = ReportTable("agreement", "Agreement", ["Measure", "Value"], INTERVALS)
    table.add("Krippendorff's alpha, ordinal", table.cell(found.ordinal_alpha))
    parts.add_reliability(table, overall.reliability)
    table.add("The very same rating", table.cell(found.raw_agreement, percent))
    return Section("agreement", "Agreement", [table])


def _findings_table(about: About, name: str, title: str, first: str, canvas: Canvas) -> ReportTable:
    middle = [f"{canvas.metric} at the middle"] if about.metric else []
    return ReportTable(name, title, [first, "Answers", "Mean rating", "Interval alpha", *middle], INTERVALS)


def _add_rows(table: ReportTable, groups: Sequence[ScaleFindings]) -> None:
    for each in groups:
        cells = [table.cell(each.mean, in_digits), table.cell(each.reliability.interval_alpha)]
        cells += [table.cell(each.calibration.thresholds["neutral"], in_digits)] if each.calibration else []
        table.add(each.name, each.agreement.ratings, *cells)


def _groups(about: About, report: ScaleReport, by: str, canvas: Canvas) -> Section:
    groups, key = report.groups[by], parts.section_key(about, by)
    table = _findings_table(about, f"by-{key}", f"By {by}", by.capitalize(), canvas)
    _add_rows(table, groups)
    means = {"": {each.name: each.mean for each in groups}}
    draw = partial(intervals, canvas, means, "Mean rating", limits=canvas.rating_range)
    found: list[Part] = [
        Chart(f"mean-by-{key}", f"The mean rating for each {by}, with its 95% interval.", draw),
        table,
        parts.contrast_table(f"differences-by-{key}", f"Differences by {by}", report.differences[by], in_digits),
    ]
    if any(each.calibration and each.calibration.curve for each in groups):
        caption = f"Mean rating against {canvas.metric} for each {by}, with 95% bands and numbers of answers."
        found.append(Chart(f"score-by-{key}", caption, partial(figures.score_by_group, canvas, groups)))
    return Section(f"by-{key}", f"By {by}", found)


def _by_prediction(report: ScaleReport, canvas: Canvas) -> Section:
    title = "Each model on right and wrong predictions"
    outcomes = sorted({outcome for own in report.by_prediction.values() for outcome in own})
    table = ReportTable("by-model-and-prediction", title, ["Model", *map(str.capitalize, outcomes)], parts.CROSSED)
    for model, own in report.by_prediction.items():
        table.add(model, *(table.cell(own[each], in_digits) if each in own else None for each in outcomes))
    series = {
        outcome: {model: own[outcome] for model, own in report.by_prediction.items() if outcome in own}
        for outcome in outcomes
    }
    draw = partial(intervals, canvas, series, "Mean rating", limits=canvas.rating_range)
    return Section(table.name, title, [Chart(table.name, "Mean ratings, with their 95% intervals.", draw), table])
