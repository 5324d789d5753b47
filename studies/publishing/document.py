"""This module lays out a report's numbers as sections, tables and figures."""

from collections.abc import Sequence
from functools import partial

from oracle.core.estimate import in_digits
from oracle.core.reporting.document import (
    INTERVALS,
    Chart,
    Document,
    Headline,
    ReportTable,
    Section,
    p_value,
    percent,
    signed,
    three_places,
)
from oracle.core.reporting.words import counted
from studies.analysis import figures
from studies.analysis.calibration import SCORE_LEVELS, Calibration
from studies.analysis.comparison import Comparison
from studies.analysis.detection import Detection
from studies.analysis.figures import Canvas
from studies.analysis.labels import scale_points
from studies.analysis.report import Findings, Report
from studies.analysis.scale import Scale, metric_title
from studies.design.questions import QUESTIONS
from studies.publishing import prose
from studies.publishing.parts import CROSSED, add_reliability, coefficient, raters_section, section_key, size_headlines
from studies.publishing.report_data import About

MOST_CATEGORIES = 100
CUT_TITLES = {"different": "Calibrated", "neutral": "Neutral", "paper": "The paper's"}


def canvas_for(about: About, calibration: Calibration | None) -> Canvas:
    curve = calibration.curve if calibration else None
    scale = Scale.of(curve.metric[[0, -1]], about.metric) if curve else Scale(0, 1)
    scale = curve.scale if curve and curve.scale.log else Scale(scale.low, scale.high)
    points = scale_points(about.categories) if about.analysis == "scale" else None
    rating_range = None if points is None else (float(points[0]), float(points[-1]))
    ends, names_levels = (about.ends[0], about.ends[1]), not rating_range and _keys_fit(about)
    return Canvas(metric_title(about.metric), scale, about.simulated, ends, rating_range, names_levels)


def _keys_fit(about: About) -> bool:
    """Return whether the thresholds' keys say what they mean. For right and wrong answers, "same" would mislead."""
    return about.ends[1] != "Right"


def _level_title(about: About, key: str) -> str:
    return key.capitalize() if _keys_fit(about) else about.levels[key]


def lay_out(about: About, report: Report) -> Document:
    calibration = report.overall.calibration
    canvas = canvas_for(about, calibration)
    sections = [
        *([_thresholds(about, calibration, canvas)] if calibration else []),
        _agreement(report, canvas),
        *(_groups(about, by, groups, canvas) for by, groups in report.groups.items() if by != about.compare),
        *(_comparison(about, each, canvas, f"-{at + 1}" if at else "") for at, each in enumerate(report.comparisons)),
        *([_detection(report.detection, canvas)] if report.detection else []),
        *([_sensitivity(about, report)] if report.variants else []),
        *([raters_section(about, report.raters, report.rater_pairs, *_consensus(report))] if report.raters else []),
    ]
    texts = prose.finding(about, report), _headlines(about, report), sections, prose.methods(about, report)
    return Document(about.name, about.simulated, prose.cautions(about, report), *texts, about.facts)


def _headlines(about: About, report: Report) -> list[Headline]:
    agreement, calibration = report.overall.agreement, report.overall.calibration
    found = [Headline.of("Fleiss' kappa", agreement.fleiss_kappa, coefficient)]
    if calibration:
        falls = about.question in QUESTIONS and not QUESTIONS[about.question].rising
        name = next(
            each for each in ("noticed", "same" if falls else "different", *about.levels) if each in about.levels
        )
        title = f"{metric_title(about.metric)} for “{about.levels[name].lower()}”"
        found.insert(0, Headline.of(title, calibration.thresholds[name], partial(in_digits, digits=2)))
    else:
        found.append(Headline.of("Raw agreement", agreement.raw_agreement, percent))
    return found + size_headlines(about, agreement.ratings, counted(agreement.items, "item{s}"), report.raters)


def _thresholds(about: About, calibration: Calibration, canvas: Canvas) -> Section:
    table = ReportTable("thresholds", "Thresholds", ["Answers come to", "Score", canvas.metric])
    table.note = CROSSED
    for name, estimate in calibration.thresholds.items():
        table.add(f"{about.levels[name]} ({name})", signed(SCORE_LEVELS[name]), table.cell(estimate, in_digits))
    caption = f"Mean score against {canvas.metric}. Dots are the means of bins, with their numbers of answers below."
    chart = Chart("score-curve", caption, partial(figures.score_curve, canvas, calibration))
    return Section("thresholds", f"Score against {canvas.metric}", [chart, table] if calibration.curve else [table])


def _agreement(report: Report, canvas: Canvas) -> Section:
    found = report.overall.agreement
    if found.raw_agreement.value is None:
        return Section("agreement", "Agreement", [f"It cannot be measured: {found.raw_agreement.reason}."])
    table = ReportTable("agreement", "Agreement", ["Measure", "Value"], INTERVALS)
    table.add("Raw agreement", table.cell(found.raw_agreement, percent))
    table.add("Fleiss' kappa", table.cell(found.fleiss_kappa))
    table.add("Krippendorff's alpha, nominal", table.cell(found.krippendorff_alpha))
    table.add("Krippendorff's alpha, ordinal", table.cell(found.ordinal_alpha))
    table.add("Gwet's AC1", table.cell(found.gwet_ac1))
    if report.reliability:
        add_reliability(table, report.reliability)
    each = ReportTable("categories", "Agreement on each answer", ["Answer", "Times given", "Fleiss' kappa"])
    for name, kappa in list(report.categories.items())[:MOST_CATEGORIES]:
        each.add(name.replace("not_sure", "not sure"), report.shares[name], each.cell(kappa))
    parts: list[str | ReportTable | Chart] = [table, each]
    if len(bins := report.overall.bins) > 1:
        caption = (
            f"Agreement against {canvas.metric}, with each bin's number of items below. Where nearly everyone gives "
            "one answer, kappa is low or undefined although they agree; raw agreement and AC1 show that."
        )
        columns = [canvas.metric, "Items", "Raw agreement", "Fleiss' kappa", "Gwet's AC1"]
        binned = ReportTable("agreement-bins", "Agreement in each bin", columns, INTERVALS, folded=True)
        for low, high, inside in ((one.low, one.high, one.agreement) for one in bins):
            cells = (
                binned.cell(inside.raw_agreement, percent),
                binned.cell(inside.fleiss_kappa),
                binned.cell(inside.gwet_ac1),
            )
            binned.add(f"{in_digits(low, 2)} to {in_digits(high, 2)}", inside.items, *cells)
        parts += [Chart("agreement", caption, partial(figures.agreement_by_group, canvas, [report.overall])), binned]
    return Section("agreement", "Agreement", parts)


def _rows_of(table: ReportTable, about: About, groups: Sequence[Findings]) -> ReportTable:
    levels = list(about.levels) if about.metric else []
    table.columns += ["Answers", "Fleiss' kappa", *(_level_title(about, name) for name in levels)]
    for group in groups:
        found = group.calibration.thresholds if group.calibration else {}
        thresholds = [table.cell(found[name], in_digits) for name in levels]
        table.add(group.name, group.agreement.ratings, table.cell(group.agreement.fleiss_kappa), *thresholds)
    return table


def _groups(about: About, by: str, groups: list[Findings], canvas: Canvas) -> Section:
    key = section_key(about, by)
    parts: list[str | ReportTable | Chart] = [
        _rows_of(ReportTable(f"by-{key}", f"By {by}", [by.capitalize()], INTERVALS), about, groups)
    ]
    if any(group.calibration and group.calibration.curve for group in groups):
        caption = f"Mean score against {canvas.metric} for each {by}, with 95% bands and numbers of answers."
        parts.append(Chart(f"score-by-{key}", caption, partial(figures.score_by_group, canvas, groups)))
        if any(group.agreement.raw_agreement.value is not None for group in groups):
            caption = f"Agreement against {canvas.metric} for each {by}, with numbers of items."
            parts.append(Chart(f"agreement-by-{key}", caption, partial(figures.agreement_by_group, canvas, groups)))
    return Section(f"by-{key}", f"By {by}", parts)


def _comparison(about: About, comparison: Comparison, canvas: Canvas, suffix: str) -> Section:
    note = (
        f"{INTERVALS} A difference is the second less the first. The conditions share "
        f"{counted(comparison.shared_items, 'item{s}')}. Adjusted p is by Holm's method."
    )
    table = ReportTable(
        f"comparison{suffix}", "Differences", ["Measure", *comparison.names, "Difference", "p", "Adjusted p"], note
    )
    for name, each in comparison.differences.items():
        form = in_digits if name in about.levels else three_places
        cells = [table.cell(estimate, form) for estimate in (each.first, each.second, each.difference)]
        table.add(
            _level_title(about, name) if name in about.levels else "Fleiss' kappa",
            *cells,
            p_value(each.p),
            p_value(each.adjusted_p),
        )
    caption = f"Mean score against {canvas.metric} in the two conditions, with 95% bands."
    has_curves = all(each.curve for each in comparison.calibrations) if comparison.calibrations else False
    chart = Chart(f"conditions{suffix}", caption, partial(figures.conditions, canvas, comparison))
    return Section(
        f"comparison{suffix}", "{} beside {}".format(*comparison.names), [chart, table] if has_curves else [table]
    )


def _detection(detection: Detection, canvas: Canvas) -> Section:
    rule = f"{canvas.metric} {'under' if detection.rising else 'over'}"
    text = (
        f"Most raters said No to {counted(detection.different, 'item{s}')} and Yes to {detection.same:,}; "
        f"{detection.undecided:,} have no such majority and are left out. "
    )
    if detection.weighted:
        text += "Each item is weighted by the number of pairs that it stands for in the runs. "
    text += "The calibrated thresholds come from these same answers."
    table = ReportTable(
        "detection", "The threshold against the majority", ["Threshold", rule, "Precision", "Recall", "False alarms"]
    )
    for name, cut in detection.cuts.items():
        shares = (table.cell(each, percent) for each in (cut.precision, cut.recall, cut.false_alarms))
        table.add(CUT_TITLES[name], in_digits(cut.threshold), *shares)
    table.note = f"{INTERVALS} The area under the ROC curve is {table.cell(detection.auc)}."
    parts: list[str | ReportTable | Chart] = [text, table]
    if confirmed := detection.confirmed:
        columns = ["Confirmed defects", "Precision", "Recall", "False alarms"]
        against = ReportTable("confirmed", "Confirmed defects against the majority", columns)
        shares = (
            against.cell(each, percent) for each in (confirmed.precision, confirmed.recall, confirmed.false_alarms)
        )
        against.add(confirmed.pairs, *shares)
        against.note = (
            f"{INTERVALS} A defect is confirmed by asking the model, at the run's own threshold. "
            "Precision is the share of them to which most raters said No."
        )
        parts.append(against)
    if detection.roc:
        caption = f"ROC curve of “{rule} a threshold” as a test for the items to which most raters said No."
        parts.append(Chart("roc", caption, partial(figures.roc_curve, canvas, detection)))
    if detection.disputes:
        columns = ["Item", canvas.metric, "The threshold says", "Most raters say", "Mean score", "Answers"]
        disputes = ReportTable("disputes", "Where raters and the threshold disagree most", columns, folded=True)
        disputes.note = f"They disagree on {counted(detection.disputed, 'item{s}')} at the first threshold above."
        for each in detection.disputes:
            verdicts = ("No", "Yes") if each.flagged else ("Yes", "No")
            disputes.add(each.item, in_digits(each.value), *verdicts, signed(each.score), each.answers)
        parts.append(disputes)
    return Section("detection", "The threshold against the raters", parts)


def _sensitivity(about: About, report: Report) -> Section:
    reported = Findings("As reported", report.overall.agreement, report.overall.calibration)
    table = ReportTable("sensitivity", "Other ways of counting", ["Answers used"], INTERVALS)
    return Section("sensitivity", "How the results move", [_rows_of(table, about, [reported, *report.variants])])


def _consensus(report: Report) -> list[ReportTable]:
    if not report.consensus:
        return []
    found = report.consensus.as_json(list(report.shares))
    both = ReportTable(
        "consensus",
        "One label for each item with several answers",
        ["Answer", "Items by majority", "Items by Dawid-Skene"],
    )
    both.note = (
        f"The vote is tied on {counted(found['ties'], 'item{s}')}, and on {found['differ']:,} others "
        "the two methods differ. "
        "Dawid-Skene weighs raters by their estimated errors, and can do worse than the majority."
    )
    for name in list(report.shares)[:MOST_CATEGORIES]:
        both.add(name.replace("not_sure", "not sure"), found["majority"][name], found["dawid_skene"][name])
    return [both]
