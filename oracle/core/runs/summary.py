"""This module summarises a run. The site, the command line and the HTML report all show this one summary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import hypot
from statistics import fmean, median
from typing import Annotated, NamedTuple

from oracle.core.estimate import Estimate, clustered_share, share
from oracle.core.json_form import Computed, Hidden, Inline, JsonResult, Key, Reason
from oracle.core.mutations import FAMILIES, MUTATIONS, OWN_FAMILY, described
from oracle.core.reporting.words import counted, joined
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.histogram import Histogram
from oracle.core.runs.records import ControlRecord, PairRecord, Verdict, verdict_for
from oracle.core.runs.strength import BANDS, StrengthBand, StrengthCurve, band_of

MOST_CLASSES = 12
NO_IOU = "no pair kept its label and has an IoU"


class Outcome(NamedTuple):
    """An outcome holds the parts of a pair that a summary needs."""

    source: int
    mutation: str
    class_name: str
    same_label: bool
    iou: float | None
    hunted: bool
    confirmed: bool | None = None
    strength: float = 0
    changed_share: float = 1  # of the image's values

    @classmethod
    def of(cls, pair: PairRecord) -> "Outcome":
        source, name = pair.original.source, pair.original.prediction.name
        found = pair.same_label, pair.iou, pair.hunted, pair.confirmed
        return cls(source, pair.mutation, name, *found, pair.strength, pair.sars.l0)

    def is_defect(self, threshold: float) -> bool:
        return self.same_label and self.iou is not None and self.iou < threshold

    def is_unasked(self, threshold: float) -> bool:
        """Tell whether the pair is a hidden defect that would enter a rate, but has not been put to the model."""
        return self.is_defect(threshold) and not self.hunted and self.confirmed is None

    def is_judged(self) -> bool:
        return self.same_label and self.iou is not None


@dataclass(frozen=True)
class Cases:
    """The cases count pairs by whether their labels and their decisions agree. Pairs with no IoU are counted apart."""

    same_label_same_decision: int
    same_label_different_decision: int
    changed_label_same_decision: int
    changed_label_different_decision: int
    no_iou: int


@dataclass(frozen=True)
class RateCounts:
    """These count the pairs that were drawn at random. Both defect rates are shares of the `rated` ones."""

    rated: int = 0
    defects: int = 0
    confirmed: int = 0
    label_changed: int = 0
    undecided: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], threshold: float) -> "RateCounts":
        drawn = [pair for pair in outcomes if not pair.hunted]
        answers = [pair.confirmed for pair in drawn if pair.is_defect(threshold)]
        kept, rated = sum(pair.same_label for pair in drawn), sum(pair.is_judged() for pair in drawn)
        return cls(rated, len(answers), answers.count(True), len(drawn) - kept, kept - rated)


def _bin_counts(histogram: Histogram) -> list[int]:
    return list(histogram.counts)


@dataclass(frozen=True)
class PairFindings(JsonResult):
    """These findings cover a whole run or one group of its pairs. IoU figures use the pairs that kept their label."""

    key: Hidden[str]
    title: Hidden[str]
    pairs: int
    confirmed_defect_rate: Estimate = field(default=Estimate.undefined("the model was not asked"), kw_only=True)
    label_change_rate: Estimate = field(default=Estimate.undefined("it was not counted"), kw_only=True)
    confirmed_defects: int = field(default=0, kw_only=True)
    unasked_defects: int = field(default=0, kw_only=True)  # hidden defects that have not been put to the model
    searched_pairs: int = field(default=0, kw_only=True)  # hunted or steered; they are counted, but enter no rate
    counts: Hidden[RateCounts] = field(default=RateCounts(), kw_only=True)
    verdicts: Annotated[dict[str, int], Key(like=dict[Verdict, int])]
    defect_rate: Annotated[Estimate, Key("hidden_defect_rate")]
    median_iou: float | None
    histogram: Annotated[Histogram, Key("iou_histogram", via=_bin_counts)]

    @property
    def reason(self) -> Reason:
        return NO_IOU if self.median_iou is None else ""

    @property
    def denominator(self) -> str:
        """Say which pairs the defect rates are shares of, and which they leave out."""
        rated = self.counts.rated
        kinds = {
            "with a changed label": self.counts.label_changed,
            "undecided (a mask is empty)": self.counts.undecided,
            "steered or hunted": self.searched_pairs,
        }
        which = "pair that kept its label and has" if rated == 1 else "pairs that kept their label and have"
        said = f"A defect rate is a share of the {rated:,} {which} an IoU."
        left_out = [f"{count:,} {kind}" for kind, count in kinds.items() if count]
        return f"{said} That leaves out {joined(left_out)}." if left_out else said


def _by_key(groups: list[PairFindings]) -> dict[str, PairFindings]:
    return {group.key: group for group in groups}


def _by_mutation(curves: list[StrengthCurve]) -> dict[str, list[StrengthBand]]:
    return {curve.mutation: curve.bands for curve in curves}


@dataclass(frozen=True)
class RunSummary(JsonResult):
    overall: Inline[PairFindings]
    cases: Cases
    families: Annotated[list[PairFindings], Key("by_family", via=_by_key)]
    mutations: Annotated[list[PairFindings], Key("by_mutation", via=_by_key)]
    classes: Annotated[list[PairFindings], Key("by_class", via=_by_key)]  # the originals' most frequent predictions
    strengths: Annotated[list[StrengthCurve], Key("by_strength", via=_by_mutation)] = field(default_factory=list)
    unchanged: Hidden[int] = 0  # pairs in which a user's own mutation left the image as it was


def summarise(outcomes: Sequence[Outcome], threshold: float) -> RunSummary:
    def grouped(key: Callable[[Outcome], str], titles: dict[str, str]) -> list[PairFindings]:
        groups = defaultdict(list)
        for outcome in outcomes:
            groups[key(outcome)].append(outcome)
        return [findings(groups[name], threshold, name, title) for name, title in titles.items() if name in groups]

    kinds = Counter((pair.same_label, None if pair.iou is None else pair.iou >= threshold) for pair in outcomes)
    frequent = Counter(outcome.class_name for outcome in outcomes)
    classes = sorted(frequent, key=lambda name: (-frequent[name], name))[:MOST_CLASSES]
    used = {name: described(name) for name in (*MUTATIONS, *sorted({outcome.mutation for outcome in outcomes}))}
    titles = {name: each.title for name, each in used.items()}
    return RunSummary(
        overall=findings(outcomes, threshold),
        cases=Cases(
            same_label_same_decision=kinds[True, True],
            same_label_different_decision=kinds[True, False],
            changed_label_same_decision=kinds[False, True],
            changed_label_different_decision=kinds[False, False],
            no_iou=kinds[True, None] + kinds[False, None],
        ),
        families=grouped(lambda pair: used[pair.mutation].family, FAMILIES),
        mutations=grouped(lambda pair: pair.mutation, titles),
        classes=grouped(lambda pair: pair.class_name, {name: name for name in classes}),
        strengths=_strength_curves(outcomes, threshold, titles),
        unchanged=sum(not pair.changed_share and used[pair.mutation].family == OWN_FAMILY for pair in outcomes),
    )


def _strength_curves(outcomes: Sequence[Outcome], threshold: float, titles: dict[str, str]) -> list[StrengthCurve]:
    """Return a curve for each mutation whose pairs were drawn at random, and at more than one strength."""
    drawn: dict[str, dict[int, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for pair in outcomes:
        if not pair.hunted:
            drawn[pair.mutation][band_of(pair.strength)].append(pair)

    def band(at: int, pairs: list[Outcome]) -> StrengthBand:
        rates = label_change_rate(pairs), confirmed_defect_rate(pairs, threshold)
        return StrengthBand(at / BANDS, (at + 1) / BANDS, len(pairs), *rates)

    return [
        StrengthCurve(name, title, [band(*each) for each in sorted(drawn[name].items())])
        for name, title in titles.items()
        if len({pair.strength for pairs in drawn[name].values() for pair in pairs}) > 1
    ]


def findings(outcomes: Sequence[Outcome], threshold: float, key: str = "all", title: str = "All") -> PairFindings:
    verdicts = Counter(verdict_for(same_label=pair.same_label, iou=pair.iou, threshold=threshold) for pair in outcomes)
    answers = Counter(pair.confirmed for pair in outcomes if pair.is_defect(threshold))
    ious = [pair.iou for pair in outcomes if pair.same_label and pair.iou is not None]
    return PairFindings(
        key=key,
        title=title,
        pairs=len(outcomes),
        confirmed_defect_rate=confirmed_defect_rate(outcomes, threshold),
        label_change_rate=label_change_rate(outcomes),
        confirmed_defects=answers[True],
        unasked_defects=answers[None],
        searched_pairs=sum(pair.hunted for pair in outcomes),
        counts=RateCounts.of(outcomes, threshold),
        verdicts={verdict.value: verdicts[verdict] for verdict in Verdict},
        defect_rate=defect_rate(outcomes, threshold),
        median_iou=_median(ious),
        histogram=Histogram.of(ious),
    )


def defect_rate(outcomes: Sequence[Outcome], threshold: float) -> Estimate:
    """Return the share of hidden defects among the pairs that were not hunted, kept their label and have an IoU.

    The interval treats each image's pairs as a cluster. Without such pairs the rate is undefined.
    """
    return _rate(outcomes, lambda pair: pair.is_defect(threshold))


def confirmed_defect_rate(outcomes: Sequence[Outcome], threshold: float) -> Estimate:
    """Return the share of confirmed defects among the pairs of `defect_rate`. It needs every defect to be asked."""
    if reason := why_unconfirmed(outcomes, threshold):
        return Estimate.undefined(reason)
    return _rate(outcomes, lambda pair: pair.is_defect(threshold) and bool(pair.confirmed))


def label_change_rate(outcomes: Sequence[Outcome]) -> Estimate:
    """Return the share of changed labels among the pairs that were not hunted, with each image as a cluster."""
    if not outcomes:
        return Estimate.undefined("there are no pairs")
    return _rate(outcomes, lambda pair: not pair.same_label, among=lambda pair: True)


def why_unconfirmed(outcomes: Iterable[Outcome], threshold: float) -> str:
    """Return why these pairs have no confirmed defect rate yet, or a blank if every defect has its answer."""
    unasked = sum(pair.is_unasked(threshold) for pair in outcomes)
    return f"the model has not been asked about {counted(unasked, 'hidden defect{s}')}" if unasked else ""


def _rate(
    outcomes: Sequence[Outcome], counts: Callable[[Outcome], bool], among: Callable[[Outcome], bool] = Outcome.is_judged
) -> Estimate:
    defects: Counter[int] = Counter()
    judged: Counter[int] = Counter()
    for pair in outcomes:
        if among(pair) and not pair.hunted:
            judged[pair.source] += 1
            defects[pair.source] += counts(pair)
    if judged:
        return clustered_share([defects[source] for source in judged], list(judged.values()))
    if any(pair.hunted for pair in outcomes):
        return Estimate.undefined(
            "hunted and steered pairs are searched for, not drawn at random, so they give no rate"
        )
    return Estimate.undefined(NO_IOU)


def calibrated_rate(outcomes: Sequence[Outcome], calibration: CalibratedThreshold) -> Estimate:
    """Return the defect rate at a calibrated threshold, with an interval that allows for the threshold's own.

    On each side, the error from sampling images and the error in the threshold add as independent errors.
    """
    rate = defect_rate(outcomes, calibration.value)
    if rate.value is None or not rate.ci:
        return rate
    lowest, highest = (defect_rate(outcomes, end).value or 0 for end in calibration.ci)
    down, up = hypot(rate.value - rate.ci[0], rate.value - lowest), hypot(rate.ci[1] - rate.value, highest - rate.value)
    return Estimate(rate.value, (max(0.0, rate.value - down), min(1.0, rate.value + up)))


def _value_of(estimate: Estimate) -> float | None:
    return estimate.value


_Share = Annotated[Estimate, Key(via=_value_of)]


@dataclass(frozen=True)
class Faithfulness(JsonResult):
    """These are the mask checks and, as medians, the two ends of the IoU scale. `ci` has each share's interval."""

    images: int
    area: float
    keep: _Share
    remove: _Share
    control_keep: _Share
    control_remove: _Share
    keep_blurred: _Share
    remove_blurred: _Share
    noise_floor: float | None
    shift_floor: float | None
    chance_iou: float | None

    @property
    def ci(self) -> Computed[dict[str, tuple[float, float] | None]]:
        return {name: each.ci for name, each in vars(self).items() if isinstance(each, Estimate)}

    @property
    def reason(self) -> Reason:
        values = [each.value if isinstance(each, Estimate) else each for each in vars(self).values()]
        reason = "a control needs two different images, and an IoU needs a mask that is not empty"
        return reason if None in values else ""


def faithfulness(records: Sequence[ControlRecord]) -> Faithfulness | None:
    if not records:
        return None

    def rate(results: Iterable[bool | None]) -> Estimate:
        known = [result for result in results if result is not None]
        return share(sum(known), len(known)) if known else Estimate.undefined("a control needs two different images")

    return Faithfulness(
        images=len(records),
        area=fmean(record.area for record in records),
        keep=rate(record.keep for record in records),
        remove=rate(record.remove for record in records),
        control_keep=rate(record.control_keep for record in records),
        control_remove=rate(record.control_remove for record in records),
        keep_blurred=rate(record.keep_blurred for record in records),
        remove_blurred=rate(record.remove_blurred for record in records),
        noise_floor=_median(record.noise_iou for record in records),
        shift_floor=_median(record.shift_iou for record in records),
        chance_iou=_median(record.chance_iou for record in records),
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
