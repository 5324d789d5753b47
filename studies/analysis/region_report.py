"""This module computes every number in a report on marked regions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.imaging.images import Mask
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Flags, Values
from studies.analysis.crossed import Contrast, each_against_each
from studies.analysis.ratings import Factor
from studies.analysis.regions import NO_PAIRS, Marks, ModelAgreement, across_images, against_people, among_people
from studies.analysis.report import WITH_EXCLUDED


@dataclass(frozen=True)
class RegionAnswers:
    """These hold one entry for each answer, the uncounted ones of excluded raters included."""

    items: Factor
    raters: Factor
    regions: list[str]
    counted: Flags
    conditions: Factor
    response_ms: Values
    groups: Mapping[str, Factor] = field(default_factory=dict)  # of raters, by their column

    def marks(self, keep: Flags) -> Marks:
        rows = np.flatnonzero(keep)
        return Marks.of(self.items.codes[rows], self.raters.codes[rows], [self.regions[row] for row in rows])


@dataclass(frozen=True)
class RegionFindings(JsonResult):
    """`among_people` is the mean IoU of two people's marks on one image, and `chance` that on two different images."""

    name: str
    answers: int
    unmarked: int  # the answers "I cannot tell", which are in no figure
    images: int  # those that two or more people marked
    among_people: Estimate
    chance: Estimate
    area: Estimate  # the share of the picture that one person marks
    models: list[ModelAgreement]
    model_differences: list[Contrast]


@dataclass(frozen=True)
class MarkerProfile(JsonResult):
    name: str
    answers: int
    counted: int
    checks_passed: int
    checks_seen: int
    agreement: float | None  # the mean IoU of their counted marks with those of others
    area: float | None
    median_ms: float | None


@dataclass(frozen=True)
class RegionReport(JsonResult):
    overall: RegionFindings
    conditions: list[RegionFindings]
    differences: list[Contrast]  # between the conditions, in the IoU among people
    sensitivity: list[RegionFindings]
    rater_profiles: list[MarkerProfile]
    groups: dict[str, list[RegionFindings]] = field(default_factory=dict)  # by the column that splits the raters


def make_region_report(
    answers: RegionAnswers, decisions: Mapping[str, Mapping[int, Mask]], checks: Mapping[str, tuple[int, int]]
) -> RegionReport:
    """Analyse marks. `decisions` holds each model's decisions on the grid, by the code of their item."""

    def findings(name: str, keep: Flags, marks: Marks) -> RegionFindings:
        return RegionFindings(
            name,
            int(keep.sum()),
            int(keep.sum()) - len(marks.items),
            len(np.unique(marks.shared.items)),
            among_people(marks).estimate(0, 1, lacking=NO_PAIRS),
            across_images(marks.shared),
            marks.mean(marks.areas).estimate(0, 1, lacking="nothing was marked"),
            *against_people(marks, decisions),
        )

    def in_groups(factor: Factor) -> list[RegionFindings]:
        kept = {name: answers.counted & (factor.codes == at) for at, name in enumerate(factor.names)}
        return [findings(name, kept[name], answers.marks(kept[name])) for name in sorted(kept) if kept[name].any()]

    counted, everyone = answers.marks(answers.counted), np.ones_like(answers.counted)
    arms = {
        name: answers.counted & (answers.conditions.codes == at) for at, name in enumerate(answers.conditions.names)
    }
    marked = {name: answers.marks(arms[name]) for name in sorted(arms) if len(arms) > 1}
    with_excluded = counted if answers.counted.all() else answers.marks(everyone)
    return RegionReport(
        findings("All", answers.counted, counted),
        [findings(name, arms[name], marks) for name, marks in marked.items()],
        each_against_each({name: among_people(marks) for name, marks in marked.items()}),
        [] if with_excluded is counted else [findings(WITH_EXCLUDED, everyone, with_excluded)],
        _profiles(answers, counted, with_excluded, checks),
        {by: found for by, factor in answers.groups.items() if len(found := in_groups(factor)) > 1},
    )


def _profiles(
    answers: RegionAnswers, counted: Marks, everyone: Marks, checks: Mapping[str, tuple[int, int]]
) -> list[MarkerProfile]:
    def centre(values: Values, *, median: bool = False) -> float | None:
        known = values[~np.isnan(values)]
        return float(np.median(known) if median else known.mean()) if len(known) else None

    areas = everyone.areas
    return [
        MarkerProfile(
            name,
            int((own := answers.raters.codes == at).sum()),
            int(answers.counted[own].sum()),
            *checks.get(name, (0, 0)),
            agreement=centre(counted.with_others[counted.raters == at]),
            area=centre(areas[everyone.raters == at]),
            median_ms=centre(answers.response_ms[own], median=True),
        )
        for at, name in enumerate(answers.raters.names)
    ]
