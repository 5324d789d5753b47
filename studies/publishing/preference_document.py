"""This module computes and lays out the report on choices between two decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from oracle.core.estimate import Estimate
from oracle.core.reporting.document import (
    INTERVALS,
    Chart,
    Document,
    Headline,
    ReportTable,
    Section,
    p_value,
    percent,
    points,
    signed,
    stated,
)
from oracle.core.reporting.sources import cite
from oracle.core.reporting.words import counted
from studies.analysis.figures import Canvas
from studies.analysis.interval_figures import intervals
from studies.analysis.preference import Matchup, Ranking
from studies.analysis.preference_report import COLUMNS, PreferenceReport, make_preference_report
from studies.analysis.report import CONDITION
from studies.publishing import parts
from studies.publishing.document import canvas_for
from studies.publishing.report_data import About, check_scores, counted_and_all, read_answers

SHARES_METHOD = "The share preferred counts an answer of no preference as half, and is tested against an even split."
RANKING_METHOD = f"With more than two to compare, they are scored by the Bradley-Terry model {cite('bradley1952')}."
SHARES_NOTE = (
    f"{INTERVALS} They allow for both images and raters being samples. The share is the first one's, and "
    "counts no preference as half. The p-values are against an even split, and adjusted by Holm's method."
)


def analyse(about: About, tables: Mapping[str, bytes]) -> PreferenceReport:
    found = read_answers(replace(about, metric=""), tables, *COLUMNS)
    return make_preference_report(*counted_and_all(found), check_scores(tables))


def planned_analysis(about: About, *, ranks: bool = True) -> list[str]:
    return [
        SHARES_METHOD,
        RANKING_METHOD if ranks else "",
        f"The {parts.CROSSED_METHOD} All comparisons on one image count as one item.",
        f"Agreement is given as Fleiss' kappa {cite('fleiss1971')} and Krippendorff's alpha {cite('hayes2007')}.",
    ]


def lay_out(about: About, report: PreferenceReport) -> Document:
    canvas, agreement = canvas_for(about, None), report.agreement
    shares = {"": {f"{each.second}\nover {each.first}": each.share for each in report.matchups}}
    draw = partial(intervals, canvas, shares, "Share preferred", limits=(0, 1), even=0.5, percent=True)
    chart = Chart("shares", "How often one was preferred to the other, with 95% intervals.", draw)
    sections = [
        Section(
            "shares", "Shares preferred", [chart, _shares_table("shares", "Shares preferred", {"": report.matchups})]
        ),
        *([_ranking(report.bradley_terry, canvas)] if report.bradley_terry else []),
        _agreement(report),
        *(_groups(about, report, by) for by in report.groups),
    ]
    if report.sensitivity:
        table = _shares_table(
            "sensitivity", "Other ways of counting", {"As reported": report.matchups} | report.sensitivity
        )
        sections.append(Section("sensitivity", "How the results move", [table]))
    sections.append(parts.raters_section(about, report.rater_profiles))
    sizes = agreement.ratings, counted(agreement.items, "comparison{s}"), report.rater_profiles
    headlines = [
        *_leader(report),
        Headline.of("Fleiss' kappa", agreement.fleiss_kappa, parts.coefficient),
        *parts.size_headlines(about, *sizes),
    ]
    methods = parts.methods(about, *sizes, planned_analysis(about, ranks=bool(report.bradley_terry)))
    cautions = parts.cautions(about, agreement.ratings, report.rater_profiles)
    return Document(
        about.name, about.simulated, cautions, _finding(about, report), headlines, sections, methods, about.facts
    )


def _winner_first(matchup: Matchup) -> tuple[str, str, Estimate]:
    share = matchup.share
    if (share.value or 0) >= 0.5:
        return matchup.second, matchup.first, share
    turned = Estimate(1 - (share.value or 0), share.ci and (1 - share.ci[1], 1 - share.ci[0]), share.reason)
    return matchup.first, matchup.second, turned


def _leader(report: PreferenceReport) -> list[Headline]:
    if report.bradley_terry:
        name, score = max(report.bradley_terry.scores.items(), key=lambda each: each[1].value or 0)
        return [Headline.of("Highest score" + ("" if score.value is None else f": {name}"), score, signed)]
    return [Headline.of(f"Share for {name}", share, percent) for name, _, share in map(_winner_first, report.matchups)]


def _finding(about: About, report: PreferenceReport) -> str:
    if not report.matchups:
        return "No answer counts."
    clear = [_winner_first(each) for each in report.matchups if each.is_clear]
    clauses = [f"“{winner}” to “{loser}” in {stated(share, percent)} of answers" for winner, loser, share in clear]
    if clauses:
        sentences = [f"{parts.who(about)} preferred {parts.first_few(clauses)}."]
    else:
        sentences = [f"{parts.who(about)} showed no clear preference."]
    if report.bradley_terry:
        scores = {name: each.value for name, each in report.bradley_terry.scores.items() if each.value is not None}
        ranked = ", ".join(
            f"“{name}” {signed(scores[name])}" for name in sorted(scores, key=lambda name: -scores[name])
        )
        sentences += [f"The Bradley-Terry scores are {ranked}."] if scores else []
    for title, found in report.differences.items():
        sentences += (
            parts.clear_differences(found, f"percentage points for {title}", points)
            if len(report.matchups) == 1 or any(each.is_clear for each in found)
            else []
        )
    larger = report.larger_preferred
    if larger.ci and not larger.ci[0] < 0.5 < larger.ci[1]:
        sentences.append(f"The larger decision won {stated(larger, percent)} of the time, so size may play a part.")
    return " ".join(sentences)


def _shares_table(name: str, title: str, groups: Mapping[str, Sequence[Matchup]]) -> ReportTable:
    columns = ["Decisions of", "Rival", "Images", "For", "Neither", "Against", "Share", "p", "Adjusted p"]
    table = ReportTable(name, title, [*(["Answers"] if any(groups) else []), *columns], SHARES_NOTE)
    for group, matchups in groups.items():
        for each in matchups:
            counts = reversed(each.answers.values())
            tests = p_value(each.p), p_value(each.adjusted_p)
            table.add(
                *filter(None, [group]),
                each.second,
                each.first,
                each.images,
                *counts,
                table.cell(each.share, percent),
                *tests,
            )
    return table


def _ranking(ranking: Ranking, canvas: Canvas) -> Section:
    note = f"{parts.CROSSED} Scores are log odds that add up to 0: a lead of 1 means being preferred 73% of the time."
    table = ReportTable("bradley-terry", "Bradley-Terry scores", ["Decisions of", "Score"], note)
    scores = dict(sorted(ranking.scores.items(), key=lambda each: -(each[1].value or 0)))
    for name, score in scores.items():
        table.add(name, table.cell(score, signed))
    if not ranking.differences:
        return Section(table.name, table.title, [table])
    draw = partial(intervals, canvas, {"": scores}, "Score", even=0)
    differences = parts.contrast_table("score-differences", "Differences in the score", ranking.differences, signed)
    chart = Chart(table.name, "The scores, with their 95% intervals.", draw)
    return Section(table.name, table.title, [chart, table, differences])


def _agreement(report: PreferenceReport) -> Section:
    note = f"{INTERVALS} The last two are of the answers that state a preference. Without a bias they lie near 50%."
    table, found = ReportTable("agreement", "Agreement and bias", ["Measure", "Value"], note), report.agreement
    table.add("Raw agreement", table.cell(found.raw_agreement, percent))
    table.add("Fleiss' kappa", table.cell(found.fleiss_kappa))
    table.add("Krippendorff's alpha, ordinal", table.cell(found.ordinal_alpha))
    table.add("The left or upper one preferred", table.cell(report.left_preferred, percent))
    table.add("The larger one preferred", table.cell(report.larger_preferred, percent))
    return Section(table.name, table.title, [table])


def _groups(about: About, report: PreferenceReport, by: str) -> Section:
    differences = [
        parts.contrast_table(f"differences-{number}", f"Differences in points, for {title}", found, points)
        for number, (title, found) in enumerate(report.differences.items() if by == CONDITION else (), 1)
    ]
    name = f"by-{parts.section_key(about, by)}"
    return Section(name, f"By {by}", [_shares_table(name, f"By {by}", report.groups[by]), *differences])
