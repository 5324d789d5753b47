"""This module writes a report's prose: the finding in plain words, the cautions and the methods paragraph."""

from oracle.core.reporting.document import p_value, percent, signed, stated, three_places
from oracle.core.reporting.sources import cite
from oracle.core.reporting.words import counted
from studies.analysis.calibration import SCORE_LEVELS
from studies.analysis.report import Report
from studies.analysis.scale import metric_title
from studies.publishing import parts
from studies.publishing.report_data import About

# Raters who nearly always give one answer cause a caution only if they gave many, and the crowd's answers are mixed.
ENOUGH_ANSWERS, ONE_NOTE, MIXED = 50, 0.98, 0.85
AGREEMENT_METHOD = (
    f"Agreement is given as Fleiss' kappa {cite('fleiss1971')}, Krippendorff's alpha {cite('hayes2007')} and "
    f"Gwet's AC1 {cite('gwet2008')}, in Gwet's generalisation to unequal numbers of raters, with 95% intervals "
    "that treat items as sampled."
)
COMPARISON_METHOD = (
    f"Conditions were compared by Zou and Donner's intervals {cite('zou2008')}, allowing for the items and "
    f"raters that they share, with Holm's correction {cite('holm1979')}."
)


def cautions(about: About, report: Report) -> list[str]:
    calibration, ratings = report.overall.calibration, report.overall.agreement.ratings
    found = parts.cautions(about, ratings, report.raters, has_intervals=bool(calibration and calibration.curve))
    rigid = [rater for rater in report.raters if rater.counted >= ENOUGH_ANSWERS and rater.commonest >= ONE_NOTE]
    if rigid and max(report.shares.values()) < MIXED * ratings:
        found.append(
            f"{counted(len(rigid), 'counted rater{s}')} gave one and the same answer to nearly every item. "
            f"Theirs are {sum(rater.counted for rater in rigid) / ratings:.0%} of the answers."
        )
    return found


def finding(about: About, report: Report) -> str:
    sentences = _thresholds(about, report)
    detection = report.detection
    cut = detection.cuts.get("different") if detection else None
    if detection and cut and cut.precision.value is not None and cut.recall.value is not None:
        recall, precision = (stated(each, "{:.0%}".format) for each in (cut.recall, cut.precision))
        start = "Weighted to stand for all the pairs in the runs, the" if detection.weighted else "The"
        sentences.append(
            f"{start} threshold for No finds {recall} of the pairs to which most raters said No, and "
            f"{precision} of those that it flags are such pairs."
        )
    sentences.append(_agreement(about, report))
    for comparison in report.comparisons:
        tested = {name: each for name, each in comparison.differences.items() if each.adjusted_p is not None}
        clear = [measure_title(about, name) for name, each in tested.items() if (each.adjusted_p or 0) < 0.05]
        both = "“{}” and “{}”".format(*comparison.names)
        if clear:
            sentences.append(f"{both} differ in: {'; '.join(clear)}.")
        elif tested:
            least = p_value(min(each.adjusted_p or 0 for each in tested.values()))
            sentences.append(f"No difference between {both} is clear (smallest adjusted p {least}).")
    return " ".join(sentences)


def measure_title(about: About, name: str) -> str:
    return f"threshold for “{about.levels[name].lower()}”" if name in about.levels else "Fleiss' kappa"


def methods(about: About, report: Report) -> str:
    agreement, calibration = report.overall.agreement, report.overall.calibration
    sentences = [
        AGREEMENT_METHOD if agreement.ratings > agreement.items else "",
        parts.RELIABILITY_METHOD if report.reliability and agreement.ratings > agreement.items else "",
        curve_method(about, logarithmic=calibration.curve.scale.log) if calibration and calibration.curve else "",
        _detection_method(weighted=report.detection.weighted) if report.detection else "",
        COMPARISON_METHOD if report.comparison else "",
    ]
    return parts.methods(about, agreement.ratings, counted(agreement.items, "item{s}"), report.raters, sentences)


def planned_analysis(about: About) -> list[str]:
    return [
        AGREEMENT_METHOD,
        curve_method(about),
        _detection_method(weighted=True) if about.question != "which_altered" else "",
        f"Each condition is set against the first. {COMPARISON_METHOD}" if about.assigned else "",
    ]


def curve_method(about: About, *, logarithmic: bool = False) -> str:
    levels = ", ".join(signed(SCORE_LEVELS[name]) for name in about.levels)
    return (
        f"Answers were scored from −1 ({about.ends[0]}) to +1 ({about.ends[1]}), and the mean score was "
        f"fitted against {'the logarithm of ' if logarithmic else ''}{metric_title(about.metric)} by a "
        f"monotone spline on the logit scale. Thresholds are where the fit reaches {levels}. Their 95% intervals "
        f"come from a sandwich variance {cite('liang1986')} clustered by both items and raters."
    )


def _detection_method(*, weighted: bool) -> str:
    weights = ", with each item weighted by the inverse of its chance of being rated" if weighted else ""
    return f"Precision and recall are against the raters' majority{weights}."


def _thresholds(about: About, report: Report) -> list[str]:
    calibration, metric = report.overall.calibration, metric_title(about.metric)
    if calibration is None:
        return []
    rising, clauses = not calibration.curve or calibration.curve.rising, []
    who = parts.who(about)
    for name, estimate in calibration.thresholds.items():
        if estimate.value is not None and (name != "neutral" or about.question == "accuracy" or len(about.levels) == 1):
            side = "over" if (SCORE_LEVELS[name] > 0) == rising else "under"
            if about.question == "accuracy":
                clauses.append(f"{about.levels[name]} at {metric} {stated(estimate)}")
            else:
                clauses.append(f"“{about.levels[name].lower()}” where {metric} was {side} {stated(estimate)}")
    if not clauses:
        return [f"No threshold of {metric} can be given: {next(iter(calibration.thresholds.values())).reason}."]
    start = f"{who} were " if about.question == "accuracy" else f"{who}' answers came to "
    return [start + ", and ".join(clauses) + "."]


def _agreement(about: About, report: Report) -> str:
    agreement = report.overall.agreement
    kappa, raw = agreement.fleiss_kappa, agreement.raw_agreement
    if raw.value is None:
        return f"Agreement cannot be measured: {raw.reason}."
    who = "simulated raters" if about.simulated else "raters"
    same = f"Two {who} gave an item the same answer {percent(raw.value)} of the time."
    if kappa.value is None:
        return f"{same} Fleiss' kappa is undefined: {kappa.reason}."
    return f"{same} Fleiss' kappa is {stated(kappa, three_places)}, where 0 is chance and 1 is full agreement."
