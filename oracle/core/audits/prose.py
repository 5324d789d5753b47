"""This module writes the sentences that the reports on a run, a comparison and a repair have in common."""

from collections.abc import Sequence

from oracle.core.audits.audit import Audit
from oracle.core.audits.measures import IOU, Measure
from oracle.core.mutations import described
from oracle.core.paired import Change
from oracle.core.reporting.document import p_value
from oracle.core.reporting.sources import cite, credited
from oracle.core.reporting.words import counted, joined

DENOMINATOR = "A defect rate is a share of the pairs that kept their label and have an IoU."
RATES = f"Rates have 95% intervals that treat the pairs of one image as a cluster {cite('korn1998')}. {DENOMINATOR}"
DIFFERENCES = (
    f"Differences are paired, with Student's t and a sandwich variance clustered by image {cite('liang1986')}. For a "
    "share, one small image that newly fails and one that newly passes are added, so that rare events keep their "
    "coverage."
)


def mutations_in_words(names: Sequence[str]) -> str:
    def title(name: str) -> str:
        own = described(name).title
        return credited(own if own.isupper() or own.startswith("Gauss") or own == name else own.lower(), name)

    text = joined([title(name) for name in names]) if names else "no mutation"
    is_corrupted = any(described(name).family == "corruption" for name in names)
    return (
        f"{text}, with the corruptions at the severities of ImageNet-C {cite('hendrycks2019')}"
        if is_corrupted
        else text
    )


def how_tested(audit: Audit, subject: str, threshold: float) -> str:
    """Describe the oracle as one run used it."""
    settings, outcomes = audit.description.settings, [row.outcome for row in audit.rows]
    calibration = settings.calibration if settings.threshold == threshold else None
    searched = sum(each.hunted for each in outcomes)
    mutations = mutations_in_words(list(dict.fromkeys(each.mutation for each in outcomes)))
    sentences = [
        f"We tested {subject} by decision-based metamorphic testing {cite('yuan2022')}, on "
        f"{counted(len(outcomes), 'pair{s}')} of an image and a mutation of it, from "
        f"{counted(len({each.source for each in outcomes}), 'image{s}')}.",
        f"The mutations were {mutations}.",
        "Strengths were drawn from {:g} to {:g} with seed {}.".format(*settings.strength, settings.seed),
        f"Of the pairs, {searched:,} were searched for, and enter no rate." if searched else "",
        f"Decision masks came from {credited(str(audit.explanation), audit.explanation.method)}.",
        f"A pair that kept its label at an IoU under {threshold:.3g} "
        f"({calibration.standing if calibration else 'not calibrated by people'}) was a hidden defect.",
        "It was confirmed if hiding each decision's regions in both images showed that the model's reliance had moved "
        "by more than in a control under noise.",
        RATES,
    ]
    return " ".join(filter(None, sentences))


def changed(measure: Measure, change: Change, title: str = "") -> str:
    """Say in a sentence how a figure changed."""
    title, difference = title or measure.title, change.difference
    if difference.value is None:
        return f"{title} cannot be compared: {difference.reason}."
    before, after = (measure.form(each.value or 0) for each in (change.before, change.after))
    verb = {1: "rose", -1: "fell", 0: "did not clearly change, going"}[change.direction]
    size = measure.change_form(difference.value) + ("" if measure is IOU else " points")
    if not difference.ci:
        return f"{title} went from {before} to {after} ({size}; {difference.reason})."
    low, high = map(measure.change_form, difference.ci)
    p = p_value(change.p)
    test = f"95% interval {low} to {high}, p {p if '<' in p else f'= {p}'}"
    return f"{title} {verb} from {before} to {after} ({size}, {test})."
