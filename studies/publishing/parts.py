"""This module lays out the parts that the reports on all kinds of answer have in common."""

from collections.abc import Sequence

from oracle.core.reporting.document import (
    INTERVALS,
    SIMULATED_NOTICE,
    Form,
    Headline,
    ReportTable,
    Section,
    p_value,
    percent,
    signed,
    stated,
)
from oracle.core.reporting.sources import cite, made_with
from oracle.core.reporting.words import counted
from studies.analysis.cohen import RaterPair
from studies.analysis.crossed import Contrast
from studies.analysis.raters import RaterProfile
from studies.analysis.region_report import MarkerProfile
from studies.analysis.reliability import Reliability
from studies.publishing.report_data import About

MOST_RATERS, MOST_RATER_PAIRS, MOST_STATED = 500, 50, 3
RATER_COLUMNS = {
    "Agrees": "the share of others' answers on the same items that match",
    "Accuracy": "by Dawid-Skene",
    "Lean": "how far their scores, from −1 to +1, lie above the others'",
    "Seconds": "the median",
    "Side bias": "how much higher they score with the mutated image or the second decision on the left, with its 95% "
    "interval",
}
CROSSED = f"{INTERVALS} They allow for both items and raters being samples."
CROSSED_METHOD = (
    f"95% intervals and tests use a sandwich variance {cite('liang1986')} clustered by both items and raters, and the "
    f"p-values of each table are adjusted by Holm's method {cite('holm1979')}."
)
RELIABILITY_METHOD = (
    f"Agreement on the scale is given as Krippendorff's ordinal and interval alpha {cite('hayes2007')}, as kappa with "
    f"linear and quadratic weights {cite('cohen1968')} for any number of raters, and as intraclass correlations "
    f"{cite('shrout1979')}, with 95% intervals that treat items as sampled."
)


Profile = RaterProfile | MarkerProfile


def who(about: About) -> str:
    return "Simulated raters" if about.simulated else "Raters"


def size_headlines(about: About, answers: int, items: str, raters: Sequence[Profile]) -> list[Headline]:
    found, out = [Headline("Counted answers", f"{answers:,}", f"On {items}.")], sum(not each.counted for each in raters)
    if raters:
        found.append(Headline(who(about), f"{len(raters) - out:,}", f"{out:,} more not counted." if out else ""))
    return found


def cautions(about: About, answers: int, raters: Sequence[Profile], *, has_intervals: bool = True) -> list[str]:
    found, kept = list(about.warnings), sum(bool(each.counted) for each in raters)
    if about.needed and answers < about.needed:
        found.append(f"These figures rest on {answers:,} of the {about.needed:,} answers that the study asks for.")
    if has_intervals and kept < 5:
        found.append("With fewer than five raters, the intervals say little about how other people would answer.")
    if len(raters) > 2 * kept > 0:
        found.append(
            f"Most raters are not counted: {len(raters) - kept:,} of {len(raters):,}. Those who are "
            "left may not be typical, so read “How the results move”."
        )
    if about.assigned:
        found.append("The figures pool the conditions, except where they name one.")
    return found


def methods(about: About, answers: int, items: str, raters: Sequence[Profile], analysis: Sequence[str]) -> str:
    """Write the methods paragraph: how the answers were collected, how many there are, and the `analysis`."""
    people = counted(
        sum(bool(each.counted) for each in raters), "simulated rater{s}" if about.simulated else "rater{s}"
    )
    size = f"The analysis uses {counted(answers, 'answer{s}')} on {items}{f' from {people}' if raters else ''}."
    notice = SIMULATED_NOTICE if about.simulated else ""
    return " ".join(filter(None, [notice, about.methods, size, *analysis, made_with()]))


def clear_differences(found: Sequence[Contrast], measure: str, form: Form) -> list[str]:
    """Say in a sentence which differences are clear, or that none is. With none tested, say nothing."""
    clear = [each for each in found if each.is_clear]
    if not clear:
        tested = [each.adjusted_p for each in found if each.adjusted_p is not None]
        return [f"No difference in {measure} is clear (smallest adjusted p {p_value(min(tested))})."] if tested else []
    clauses = [f"“{each.second}” minus “{each.first}” is {stated(each.difference, form)}" for each in clear]
    return [f"Clear differences in {measure}: {first_few(clauses)}."]


def contrast_table(name: str, title: str, found: Sequence[Contrast], form: Form) -> ReportTable:
    note = f"{CROSSED} Adjusted p is by Holm's method, over this table."
    columns = ["First", "Second", "First minus second", "p", "Adjusted p"]
    table = ReportTable(name, title, columns, note, folded=len(found) > 10)
    for each in found:
        table.add(each.second, each.first, table.cell(each.difference, form), p_value(each.p), p_value(each.adjusted_p))
    return table


def add_reliability(table: ReportTable, reliability: Reliability) -> None:
    for title, estimate in reliability.titled().items():
        table.add(title, table.cell(estimate))


def section_key(about: About, by: str) -> str:
    """Return a column's name in a form that can name a section and a file, and that no other column has."""
    key = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in by)
    return key + (f"-{about.by.index(by) + 1}" if key != by and by in about.by else "")


def coefficient(value: float) -> str:
    return signed(value).lstrip("+")


def checks_passed(rater: Profile) -> str | None:
    return f"{rater.checks_passed} of {rater.checks_seen}" if rater.checks_seen else None


def first_few(clauses: Sequence[str]) -> str:
    """Join the first MOST_STATED clauses, and count the rest."""
    more = f"; and {len(clauses) - MOST_STATED} more" if len(clauses) > MOST_STATED else ""
    return "; ".join(clauses[:MOST_STATED]) + more


def optional(value: float | None, form: Form) -> str | None:
    return None if value is None else form(value)


def in_seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.1f}"


def raters_section(
    about: About, raters: Sequence[RaterProfile], rater_pairs: Sequence[RaterPair] = (), *more: ReportTable
) -> Section:
    columns = ["Rater", "Answers", "Counted", "Checks", *RATER_COLUMNS]
    table = ReportTable("raters", "Each rater", columns, folded=len(raters) > 30)
    for rater in raters[:MOST_RATERS]:
        table.add(
            *(rater.name, rater.answers, rater.counted),
            checks_passed(rater),
            *(optional(rater.agreement, percent), optional(rater.accuracy, percent), optional(rater.lean, signed)),
            optional(rater.median_ms, in_seconds),
            None if rater.side_bias.value is None else table.cell(rater.side_bias, signed),
        )
    if raters:
        table.drop_empty_columns()
    table.note = " ".join(f"{title}: {RATER_COLUMNS[title]}." for title in table.columns if title in RATER_COLUMNS)
    if len(raters) > MOST_RATERS:
        table.note += f" These are the first {MOST_RATERS}; report.json has all."
    return Section("raters", who(about), [table, *more, *([_cohen_table(rater_pairs)] if rater_pairs else [])])


def _cohen_table(rater_pairs: Sequence[RaterPair]) -> ReportTable:
    columns = ["Raters", "Items", "Raw agreement", "Cohen's kappa"]
    columns += [f"With {name} weights" for name in rater_pairs[0].weighted or ()]
    table = ReportTable("cohen", "Cohen's kappa for pairs of raters", columns, INTERVALS, folded=len(rater_pairs) > 6)
    if len(rater_pairs) > MOST_RATER_PAIRS:
        table.note += " These have the most items in common."
    for pair in rater_pairs[:MOST_RATER_PAIRS]:
        kappas = map(table.cell, (pair.kappa, *(pair.weighted or {}).values()))
        table.add(f"{pair.first} and {pair.second}", pair.items, percent(pair.raw_agreement), *kappas)
    return table
