"""This module writes a report's prose: the finding in plain words, the cautions and the methods paragraph."""

from oracle.core.reporting.document import SIMULATED_NOTICE, p_value, percent, signed, stated, three_places
from oracle.core.reporting.sources import cite, made_with
from oracle.core.reporting.words import counted
from studies.analysis.calibration import SCORE_LEVELS
from studies.analysis.report import Report
from studies.analysis.scale import metric_title
from studies.publishing.report_data import About

# Raters who nearly always give one answer cause a caution only if they gave many, and the crowd's answers are mixed.
ENOUGH_ANSWERS, ONE_NOTE, MIXED = 50, 0.98, 0.85


def cautions(about: About, report: Report) -> list[str]:
    calibration, ratings, found = report.overall.calibration, report.overall.agreement.ratings, list(about.warnings)
    if about.needed and ratings < about.needed:
        found.append(f"These figures rest on {ratings:,} of the {about.needed:,} answers that the study asks for.")
    if calibration and calibration.curve and calibration.raters < 5:
        found.append("With fewer than five raters, the intervals say little about how other people would answer.")
    kept = [rater for rater in report.raters if rater.counted]
    if len(report.raters) > 2 * len(kept) > 0:
        found.append(
            f"Most raters are not counted: {len(report.raters) - len(kept):,} of {len(report.raters):,}. Those who are "
            "left may not be typical, so read “How the results move”."
        )
    rigid = [rater for rater in kept if rater.counted >= ENOUGH_ANSWERS and rater.commonest >= ONE_NOTE]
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
    if comparison := report.comparison:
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
    noun = "simulated rater{s}" if about.simulated else "rater{s}"
    raters = counted(sum(bool(rater.counted) for rater in report.raters), noun)
    who = f" from {raters}" if report.raters else ""
    sentences = [
        SIMULATED_NOTICE if about.simulated else "",
        about.methods,
        f"The analysis uses {counted(agreement.ratings, 'answer{s}')} on {counted(agreement.items, 'item{s}')}{who}.",
    ]
    if agreement.ratings > agreement.items:
        sentences.append(
            f"Agreement is given as Fleiss' kappa {cite('fleiss1971')}, Krippendorff's alpha {cite('hayes2007')} and "
            f"Gwet's AC1 {cite('gwet2008')}, in Gwet's generalisation to unequal numbers of raters, with 95% intervals "
            "that treat items as sampled."
        )
    if calibration and calibration.curve:
        levels = ", ".join(signed(SCORE_LEVELS[name]) for name in calibration.thresholds)
        logarithm = "the logarithm of " if calibration.curve.scale.log else ""
        sentences.append(
            f"Answers were scored from −1 ({about.ends[0]}) to +1 ({about.ends[1]}), and the mean score was "
            f"fitted against {logarithm}{metric_title(about.metric)} by a "
            f"monotone spline on the logit scale. Thresholds are where the fit reaches {levels}. Their 95% intervals "
            f"come from a sandwich variance {cite('liang1986')} clustered by both items and raters."
        )
    if report.detection:
        is_weighted = report.detection.weighted
        weights = ", with each item weighted by the inverse of its chance of being rated" if is_weighted else ""
        sentences.append(f"Precision and recall are against the raters' majority{weights}.")
    if report.comparison:
        sentences.append(
            f"Conditions were compared by Zou and Donner's intervals {cite('zou2008')}, allowing for the items and "
            f"raters that they share, with Holm's correction {cite('holm1979')}."
        )
    return " ".join(filter(None, [*sentences, made_with()]))


def _thresholds(about: About, report: Report) -> list[str]:
    calibration, metric = report.overall.calibration, metric_title(about.metric)
    if calibration is None:
        return []
    rising, clauses = not calibration.curve or calibration.curve.rising, []
    who = "Simulated raters" if about.simulated else "Raters"
    for name, estimate in calibration.thresholds.items():
        if estimate.value is not None and (name != "neutral" or about.question == "accuracy"):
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
