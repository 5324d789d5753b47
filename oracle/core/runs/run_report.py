"""A run report holds everything that a page of findings shows, on the site and in the HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from oracle.core.estimate import Estimate
from oracle.core.explanation import REFERENCES, Explanation
from oracle.core.json_form import Inline, JsonResult, Key, Omittable
from oracle.core.provenance import Provenance
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.progress import Unfinished
from oracle.core.runs.records import ControlRecord, RunFacts
from oracle.core.runs.reliance import Cutoff
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Faithfulness, Outcome, RunSummary, calibrated_rate, faithfulness, summarise

MOST_EMPTY = 0.02
PIXEL_CAUTION = (
    "These masks are made at the pixels, so a change in brightness or contrast alone can lower their IoU, even for a "
    "model that cannot see the change. Go by the confirmed defects."
)


@dataclass(frozen=True)
class _QuotaJson:
    full: bool
    counts: dict[str, int]


@dataclass(frozen=True)
class _RunReportJson:
    """`device`, `method`, `note`, `preprocessing` and `layers` appear once a worker has loaded the model."""

    model: str
    complete: bool
    unfinished: Omittable[Unfinished]
    facts: Annotated[dict[str, str], Key(like=RunFacts, inline=True, omit=({},))]
    recipe: str
    threshold: float
    threshold_is_calibrated: bool
    calibration: Omittable[CalibratedThreshold]
    calibrated_defect_rate: Omittable[Estimate]
    cautions: list[str]
    accuracy: Omittable[Estimate]
    label_check: Omittable[LabelCheck]
    summary: Inline[RunSummary]
    cutoff: Omittable[Cutoff]
    faithfulness: Omittable[Faithfulness]
    quota: Omittable[_QuotaJson]
    provenance: Provenance


@dataclass(frozen=True)
class RunReport(JsonResult):
    model: str
    settings: RunSettings
    facts: dict[str, str]  # RunFacts; empty until the model is loaded
    summary: RunSummary
    faithfulness: Faithfulness | None
    quota: dict[str, int] | None
    calibrated_rate: Estimate | None = None  # the defect rate, with an interval that allows for the threshold's own
    cutoff: Cutoff | None = None
    label_check: LabelCheck | None = None  # None where the images have no labels
    unfinished: Unfinished | None = None
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def explanation(self) -> Explanation:
        return self.settings.used(self.facts.get("method"))

    @property
    def layers(self) -> list[str]:
        return self.facts.get("layers", "").replace(",", " ").split()

    @property
    def method(self) -> str:
        return self.explanation.method_definition.title

    @property
    def uses_reference(self) -> bool:
        return self.settings.explanation.uses_reference

    @property
    def reference(self) -> str:
        return REFERENCES[self.settings.explanation.reference]

    @property
    def defect_rate(self) -> Estimate:
        return self.calibrated_rate or self.summary.overall.defect_rate

    @property
    def cautions(self) -> list[str]:
        """Return a warning for each thing that could make the defect rate mislead."""
        found, threshold = self.label_check.warnings if self.label_check else [], self.settings.threshold
        if self.unfinished:
            found.insert(0, self.unfinished.caution(self.summary.overall.pairs))
        if self.summary.unchanged:
            found.append(
                f"In {self.summary.unchanged:,} of the pairs, your own mutation changed nothing. They count as "
                "consistent, and lower the rates. If it is a random transform, give it a probability of 1."
            )
        if self.settings.calibration and self.settings.calibration.simulated:
            found.append(
                "The threshold comes from simulated raters, so the defect rate says nothing of what people see."
            )
        if self.explanation.method_definition.follows_pixels:
            found.append(PIXEL_CAUTION)
        recipe, empty = self.explanation.recipe_definition, self.summary.cases.no_iou
        if empty > MOST_EMPTY * self.summary.overall.pairs:
            caution = f"A mask is empty in {empty:,} of the pairs, which therefore have no IoU."
            if recipe.scores_one_empty:
                caution = f"Both masks are empty in {empty:,} of the pairs. One empty mask gives IoU 0, and so a defect"
                caution += " that is never confirmed."
            found.append(f"{caution} {recipe.empty_mask_advice}".strip())
        chance = self.faithfulness.chance_iou if self.faithfulness else None
        if chance is not None and chance > threshold:
            found.append(
                f"Even unrelated masks have a median IoU of {chance:.2f} here, over the threshold of {threshold:.3g}. "
                "The masks are large, or the model looks at one place in every image, so a consistent pair says little."
            )
        return found

    @property
    def quota_is_full(self) -> bool:
        return bool(self.quota and self.settings.quota and min(self.quota.values()) >= self.settings.quota.each)

    def json_form(self) -> _RunReportJson:
        return _RunReportJson(
            model=self.model,
            complete=self.unfinished is None,
            unfinished=self.unfinished,
            facts=self.facts,
            recipe=self.settings.explanation.recipe,
            threshold=self.settings.threshold,
            threshold_is_calibrated=self.settings.calibration is not None,
            calibration=self.settings.calibration if self.calibrated_rate else None,
            calibrated_defect_rate=self.calibrated_rate if self.settings.calibration else None,
            cautions=self.cautions,
            accuracy=self.label_check.accuracy if self.label_check else None,
            label_check=self.label_check,
            summary=self.summary,
            cutoff=self.cutoff,
            faithfulness=self.faithfulness,
            quota=_QuotaJson(self.quota_is_full, self.quota) if self.quota else None,
            provenance=self.provenance,
        )


def report_on(
    model: str,
    settings: RunSettings,
    facts: dict[str, str],
    outcomes: Sequence[Outcome],
    controls: Sequence[ControlRecord],
    cutoff: Cutoff | None = None,
    label_check: LabelCheck | None = None,
    unfinished: Unfinished | None = None,
) -> RunReport:
    quota = settings.quota.counts((pair.same_label, pair.iou) for pair in outcomes) if settings.quota else None
    rate = calibrated_rate(outcomes, settings.calibration) if settings.calibration else None
    summary = summarise(outcomes, settings.threshold)
    return RunReport(
        model, settings, facts, summary, faithfulness(controls), quota, rate, cutoff, label_check, unfinished
    )
