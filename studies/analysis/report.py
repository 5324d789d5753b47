"""This module computes every number in a report from a table of ratings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.json_form import Inline, JsonResult, Omittable
from oracle.core.numeric import Values
from oracle.core.readers.classes import label_key
from oracle.core.runs.settings import PAPER_THRESHOLD
from studies.analysis.agreement import Agreement, category_kappas, measure_agreement
from studies.analysis.calibration import LEVELS, Calibration, bin_edges, bins_of, calibrate
from studies.analysis.cohen import RaterPair, pairwise_kappas
from studies.analysis.comparison import Comparison, adjusted_together, compare
from studies.analysis.consensus import Consensus, ConsensusCounts, find_consensus
from studies.analysis.detection import Detection, detect
from studies.analysis.labels import WORD_SCORES, category_scores
from studies.analysis.raters import RaterProfile, profile_raters
from studies.analysis.ratings import Ratings
from studies.analysis.ratings_file import RatingsFile
from studies.analysis.reliability import Reliability, measure_reliability

MOST_GROUPS = 12
MODEL, PREDICTION, CONDITION = "model", "prediction", "condition"  # columns that a study's answers are split by
RATER_TRAIT = "rater "  # starts the name of a column that groups raters by a demographic trait
WITH_EXCLUDED = "With the excluded raters"


@dataclass(frozen=True)
class AgreementBin:
    low: float
    high: float
    metric: float  # the mean inside the bin
    agreement: Agreement


@dataclass(frozen=True)
class _FindingsJson:
    """Without a metric to set the answers against, there is only `agreement`."""

    calibration: Inline[Calibration | None]
    agreement: Agreement
    agreement_bins: Omittable[list[AgreementBin]]


@dataclass(frozen=True)
class Findings(JsonResult):
    """Findings cover all the answers, one group of them, or one way of counting them."""

    name: str
    agreement: Agreement
    calibration: Calibration | None = None
    bins: list[AgreementBin] = field(default_factory=list)

    def json_form(self) -> _FindingsJson:
        return _FindingsJson(self.calibration, self.agreement, self.bins or None)


@dataclass(frozen=True)
class _ReportJson:
    overall: Inline[Findings]
    label_counts: dict[str, int]
    category_kappas: dict[str, Estimate]
    pairwise_cohen: list[RaterPair]
    groups: dict[str, dict[str, Findings]]
    sensitivity: dict[str, Findings]
    rater_profiles: list[RaterProfile]
    consensus: Omittable[ConsensusCounts]
    detection: Omittable[Detection]
    comparison: Omittable[Comparison]
    more_comparisons: Omittable[list[Comparison]]
    reliability: Omittable[Reliability]


@dataclass(frozen=True)
class Report(JsonResult):
    overall: Findings
    categories: dict[str, Estimate]  # each category's kappa
    shares: dict[str, int]  # the number of ratings in each category
    groups: dict[str, list[Findings]] = field(default_factory=dict)  # by the column that splits them
    variants: list[Findings] = field(default_factory=list)
    rater_pairs: list[RaterPair] = field(default_factory=list)
    raters: list[RaterProfile] = field(default_factory=list)
    consensus: Consensus | None = None
    detection: Detection | None = None
    comparison: Comparison | None = None
    more_comparisons: list[Comparison] = field(default_factory=list)  # of a third or later condition with the first
    reliability: Reliability | None = None  # where the categories are the points of a scale

    @property
    def comparisons(self) -> list[Comparison]:
        return [self.comparison, *self.more_comparisons] if self.comparison else []

    def json_form(self) -> _ReportJson:
        return _ReportJson(
            overall=self.overall,
            label_counts=self.shares,
            category_kappas=self.categories,
            pairwise_cohen=self.rater_pairs,
            groups={by: {each.name: each for each in groups} for by, groups in self.groups.items()},
            sensitivity={each.name: each for each in self.variants},
            rater_profiles=self.raters,
            consensus=self.consensus.counts(list(self.shares)) if self.consensus else None,
            detection=self.detection,
            comparison=self.comparison,
            more_comparisons=self.more_comparisons or None,
            reliability=self.reliability,
        )


@dataclass(frozen=True)
class Condition:
    name: str
    ratings: Ratings


def make_report(
    file: RatingsFile,
    *,
    metric: str = "",
    levels: Sequence[str] = tuple(LEVELS),
    ordered_scale: bool = False,
    checks: Mapping[str, tuple[int, int]] | None = None,
    conditions: Sequence[Condition] = (),
    judges_oracle: bool = True,
) -> Report:
    """Analyse ratings. `ordered_scale` says that the categories, whatever their names, run from different to same."""
    ratings, everyone, names = file.ratings, file.everyone, file.categories
    kappas, shares = category_kappas(file.counts, names), dict(zip(names, file.counts.sum(0).tolist(), strict=True))
    reliability = None if file.points is None else measure_reliability(file.counts, file.points, ratings)
    if ratings is None or everyone is None:
        agreement = measure_agreement(file.counts, ordered=file.ordered)
        return Report(Findings("All", agreement), kappas, shares, reliability=reliability)
    try:
        scores = category_scores(names, ordered=ordered_scale)
    except InputError:
        if metric:
            raise
        scores = None
    edges = bin_edges(ratings.measured()[1], metric) if metric else None

    def findings(name: str, part: Ratings, *, binned: bool = True) -> Findings:
        agreement = measure_agreement(part.sparse_counts(), ordered=file.ordered)
        if scores is None or edges is None:
            return Findings(name, agreement)
        calibration = calibrate(part, scores, levels=levels, edges=edges)
        return Findings(name, agreement, calibration, _agreement_bins(part, edges) if binned else [])

    overall, variants = findings("All", ratings), []
    if len(everyone) > len(ratings):
        variants.append(findings(WITH_EXCLUDED, everyone, binned=False))
    sure = np.array([WORD_SCORES.get(label_key(name)) != 0 for name in names], dtype=bool)
    if not sure[ratings.labels].all():
        kept = ratings.where(sure[ratings.labels])
        # The category is dropped too, since AC1 depends on how many there are.
        variant = findings("Without “Not sure”", kept, binned=False)
        variants.append(
            replace(variant, agreement=measure_agreement(kept.sparse_counts()[:, sure], ordered=file.ordered))
        )

    groups = {}
    for by in ratings.groups:
        if len(parts := largest_groups(ratings, by)) > 1:
            groups[by] = [findings(name, part) for name, part in parts.items()]

    detection = expected = None
    if overall.calibration and overall.calibration.curve and scores is not None and everyone.metric is not None:
        curve, found = overall.calibration.curve, overall.calibration.thresholds
        expected = np.interp(everyone.metric, curve.metric, curve.score)
        if judges_oracle and "different" in found:
            cuts = {name: each.value for name in ("different", "neutral") if (each := found[name]).value is not None}
            paper = {"paper": PAPER_THRESHOLD} if metric.lower() == "iou" and curve.rising else {}
            detection = detect(ratings, scores, overall.calibration, cuts | paper)
    # A lone answer is its own consensus, and would make its rater look faultless.
    consensus = find_consensus(ratings.where(np.bincount(ratings.items)[ratings.items] > 1))
    base, others = conditions[:1], conditions[1:]
    comparisons = adjusted_together(
        [compare((a.name, b.name), a.ratings, b.ratings, scores, levels, edges) for a in base for b in others]
    )
    return Report(
        overall,
        kappas,
        shares,
        groups,
        variants,
        pairwise_kappas(ratings, file.points),
        profile_raters(everyone, ratings, scores, expected, consensus, checks or {}),
        consensus,
        detection,
        comparison=comparisons[0] if comparisons else None,
        more_comparisons=comparisons[1:],
        reliability=reliability,
    )


def largest_groups(ratings: Ratings, by: str) -> dict[str, Ratings]:
    """Split ratings by a column, and return its MOST_GROUPS largest groups in the order of their names."""
    factor = ratings.groups[by]
    sizes = np.bincount(factor.codes, minlength=len(factor.names))
    largest = {factor.names[at] or "(blank)": at for at in np.argsort(-sizes, kind="stable")[:MOST_GROUPS] if sizes[at]}
    return {name: ratings.where(factor.codes == largest[name]) for name in sorted(largest, key=str.casefold)}


def _agreement_bins(ratings: Ratings, edges: Values) -> list[AgreementBin]:
    """Measure agreement in each bin of the metric. All of an item's ratings go into the bin of its mean."""
    ratings, metric = ratings.measured()
    counts, values = ratings.sparse_counts(), ratings.item_means(metric)
    which = np.where(np.isnan(values), -1, bins_of(values, edges))
    return [
        AgreementBin(
            float(edges[at]), float(edges[at + 1]), float(values[inside].mean()), measure_agreement(counts[inside])
        )
        for at in range(len(edges) - 1)
        if (inside := which == at).any()
    ]
