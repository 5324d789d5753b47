"""The replies that are computed and not stored, as the schema describes them. Tests hold real ones against these."""

from typing import NotRequired, TypedDict

from oracle.platform.api.replies import Estimate, Explained, Interval


class Stratum(TypedDict):
    """A factor that the design does not balance is blank, and the bin is then 0."""

    model: str
    family: str
    bin: int
    available: int
    wanted: float
    taken: int


class Sample(TypedDict):
    strata: list[Stratum]
    edges: list[float]


class Plan(TypedDict):
    """`width` is that of the threshold's 95% interval: the median, and the range over the rehearsals."""

    answers: int
    trials: int
    raters: int
    minutes_each: float
    hours: float
    pay_each: float
    cost: float
    threshold: str
    width: Estimate
    attentive_excluded: Estimate
    careless_excluded: dict[str, float]
    simulated: bool
    sample: Sample
    shortfall: str


class CheckScore(TypedDict):
    passed: int
    seen: int


class Progress(TypedDict):
    """`seconds_left` goes by the pace of the last ten minutes. An adaptive design `may_grow` until it stops."""

    needed: int
    counted: int
    leased: int
    raters: int
    excluded: int
    may_grow: bool
    active: int
    completed: int
    flagged: int
    seconds_left: float | None
    minutes_each: float | None
    stop: str
    left_out: int
    simulated: bool
    is_complete: bool
    checks: dict[str, CheckScore]


class Agreement(Explained):
    items: int
    ratings: int
    percent_agreement: float | None
    raw_agreement: Estimate
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    krippendorff_alpha_ordinal: Estimate
    gwet_ac1: Estimate


class Bin(TypedDict):
    low: float
    high: float
    metric: float


class ScoreBin(Bin):
    score: float
    answers: int


class AgreementBin(Bin):
    agreement: Agreement


class CurvePoint(TypedDict):
    metric: float
    score: float
    ci: Interval


class Curve(TypedDict, total=False):
    items: int
    ratings: int
    raters: int
    thresholds: dict[str, Estimate]
    curve: list[CurvePoint]
    rising: bool
    bins: list[ScoreBin]
    agreement_bins: list[AgreementBin]


class Findings(Curve):
    """Without a metric to set the answers against, there is only `agreement`."""

    format_version: NotRequired[int]
    agreement: Agreement


class RaterPair(Estimate):
    raters: tuple[str, str]
    items: int
    percent_agreement: float


class RaterProfile(Explained):
    name: str
    answers: int
    counted: int
    checks_passed: int
    checks_seen: int
    agreement: float | None
    lean: float | None
    accuracy: float | None
    median_ms: float | None
    commonest: float
    side_bias: Estimate


class Consensus(TypedDict):
    majority: dict[str, int]
    dawid_skene: dict[str, int]
    ties: int
    differ: int


class Cut(TypedDict):
    threshold: float
    precision: Estimate
    recall: Estimate
    false_alarms: Estimate


class Dispute(TypedDict):
    item: str
    value: float
    score: float
    answers: int
    flagged: bool


class Detection(TypedDict):
    """The oracle against the raters' majority. Each point of `roc` is false alarms and recall."""

    different: int
    same: int
    undecided: int
    weighted: bool
    rising: bool
    auc: Estimate
    roc: list[tuple[float, float]]
    cuts: dict[str, Cut]
    disputed: int
    disputes: list[Dispute]


class Difference(Explained):
    """The second less the first. `adjusted_p` is by Holm's method."""

    first: Estimate
    second: Estimate
    difference: Estimate
    p: float | None
    adjusted_p: float | None


class Comparison(TypedDict):
    conditions: tuple[str, str]
    shared_items: int
    differences: dict[str, Difference]


class Report(Curve):
    """As `report.json` in the archive."""

    format_version: int
    name: str
    simulated: bool
    notice: NotRequired[str]
    metric: NotRequired[str]
    question: str
    explanation: dict[str, str] | None
    finding: str
    agreement: Agreement
    label_counts: dict[str, int]
    category_kappas: dict[str, Estimate]
    pairwise_cohen: list[RaterPair]
    groups: dict[str, dict[str, Findings]]
    sensitivity: dict[str, Findings]
    rater_profiles: list[RaterProfile]
    consensus: NotRequired[Consensus]
    detection: NotRequired[Detection]
    comparison: NotRequired[Comparison]
