"""The replies that are computed and not stored, as the schema describes them. Tests hold real ones against these."""

from typing import NotRequired, TypedDict

Interval = tuple[float, float]


class Explained(TypedDict):
    reason: NotRequired[str]


class Estimate(Explained):
    """`ci` is the 95% interval. `reason` says why something is null, or what limits the interval."""

    value: float | None
    ci: Interval | None


class Verdicts(TypedDict):
    hidden_defect: int
    consistent: int
    label_changed: int
    undecided: int


class PairGroup(Explained):
    """The figures of IoU are of the pairs that kept their label."""

    pairs: int
    verdicts: Verdicts
    hidden_defect_rate: Estimate
    median_iou: float | None
    iou_histogram: list[int]


class Cases(TypedDict):
    same_label_same_decision: int
    same_label_different_decision: int
    changed_label_same_decision: int
    changed_label_different_decision: int
    no_iou: int


class RunSummary(PairGroup):
    cases: Cases
    by_family: dict[str, PairGroup]
    by_mutation: dict[str, PairGroup]
    by_class: dict[str, PairGroup]


class Faithfulness(Explained):
    """The mask checks, and the two ends of the IoU scale. `ci` has the interval of each share."""

    images: int
    area: float
    keep: float | None
    remove: float | None
    control_keep: float | None
    control_remove: float | None
    keep_blurred: float | None
    remove_blurred: float | None
    noise_floor: float | None
    shift_floor: float | None
    chance_iou: float | None
    ci: dict[str, Interval | None]


class Calibration(TypedDict):
    """As in a calibration file."""

    format_version: int
    name: str
    metric: str
    explanation: dict[str, str]
    thresholds: dict[str, Estimate]
    simulated: bool
    raters: int
    ratings: int


class Quota(TypedDict):
    full: bool
    counts: dict[str, int]


class RunReport(RunSummary):
    """`device`, `method`, `note` and `preprocessing` come once a worker has loaded the model."""

    model: str
    device: NotRequired[str]
    method: NotRequired[str]
    note: NotRequired[str]
    preprocessing: NotRequired[str]
    recipe: str
    threshold: float
    threshold_is_calibrated: bool
    calibration: NotRequired[Calibration]
    calibrated_defect_rate: NotRequired[Estimate]
    cautions: list[str]
    faithfulness: NotRequired[Faithfulness]
    quota: NotRequired[Quota]


class ComparedRun(RunSummary):
    id: int
    name: str


class RunComparison(TypedDict):
    shared_pairs: int
    threshold: float
    runs: list[ComparedRun]


class Tree(TypedDict):
    """Indexed by node, but for `titles` and `importances`, which go by feature. A leaf is its own child."""

    titles: list[str]
    children: list[tuple[int, int]]
    feature: list[int]
    threshold: list[float]
    label: list[int]
    importances: list[float]


class Rows(TypedDict):
    """`features` has one list for each of `titles`. A network has no `leaf` and no `tree`."""

    format_version: int
    classes: list[str]
    titles: list[str]
    image: list[int]
    name: list[str]
    truth: list[int]
    predicted: list[int]
    features: list[list[float]]
    leaf: list[int] | None
    tree: Tree | None


class Weakness(TypedDict):
    """`smallest` is x, y and the colour of the smallest change that works, and `after` the label that it gives."""

    safe: bool
    before: int
    after: int | None
    smallest: list[int] | None
    pixels: list[tuple[int, int, int]]


class Rates(Explained):
    robustness: float | None
    breach: float | None
    impact: float | None
    failure: float | None
    intended: float | None
    unintended: float | None
    images: int
    attacks: int


class Scores(Explained):
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None


class EightCases(Explained):
    """Attacks by their truth, label before and label after, each positive or negative."""

    PPP: int | None
    PPN: int | None
    PNP: int | None
    PNN: int | None
    NPP: int | None
    NPN: int | None
    NNP: int | None
    NNN: int | None


class ExactCounts(TypedDict):
    """Images that the exact search proves safe, those that it breaks, and those of them that the evolution missed."""

    safe: int
    weak: int
    missed: int


class Measures(TypedDict):
    images: int
    attacks: int
    successes: int
    corrected: int
    general: Rates
    positive: Rates
    negative: Rates
    before: Scores
    after: Scores
    cases: EightCases
    exact: ExactCounts | None
