"""Everything that a page of findings shows, on the site and in the HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oracle.core.records import ControlRecord
from oracle.core.settings import METHODS, REFERENCES, RunSettings
from oracle.core.summary import Faithfulness, Outcome, RunSummary, faithfulness, summarise

MOST_EMPTY = 0.02


@dataclass(frozen=True)
class RunReport:
    model: str
    settings: RunSettings
    facts: dict[str, str]  # RunFacts; empty until the model is loaded
    summary: RunSummary
    faithfulness: Faithfulness | None
    quota: dict[str, int] | None

    @property
    def method(self) -> str:
        method = self.facts.get("method", self.settings.explanation.method)
        return METHODS.get(method, method)

    @property
    def uses_reference(self) -> bool:
        return self.settings.explanation.method not in ("grad-cam", "saliency")

    @property
    def reference(self) -> str:
        return REFERENCES[self.settings.explanation.reference]

    @property
    def cautions(self) -> list[str]:
        """What would make the defect rate mislead."""
        found, threshold = [], self.settings.threshold
        empty = self.summary.cases.no_iou
        if empty > MOST_EMPTY * self.summary.overall.pairs:
            found.append(
                f"Both masks are empty in {empty:,} of the pairs. One empty mask gives IoU 0, and so a defect."
                + " The paper recipe erases thin strokes in small images; try the smooth recipe."
                * (self.settings.explanation.recipe == "paper")
            )
        chance = self.faithfulness.chance_iou if self.faithfulness else None
        if chance is not None and chance > threshold:
            found.append(
                f"Even unrelated masks have a median IoU of {chance:.2f} here, "
                f"so a threshold of {threshold:g} will find few defects."
            )
        return found

    @property
    def quota_is_full(self) -> bool:
        return bool(self.quota and self.settings.quota and min(self.quota.values()) >= self.settings.quota.each)

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            **self.facts,
            "recipe": self.settings.explanation.recipe,
            "threshold": self.settings.threshold,
            "threshold_is_calibrated": False,
            "cautions": self.cautions,
            **self.summary.as_json(),
            **({"faithfulness": self.faithfulness.as_json()} if self.faithfulness else {}),
            **({"quota": {"full": self.quota_is_full, "counts": self.quota}} if self.quota else {}),
        }


def report_on(
    model: str,
    settings: RunSettings,
    facts: dict[str, str],
    outcomes: Sequence[Outcome],
    controls: Sequence[ControlRecord],
) -> RunReport:
    quota = settings.quota.counts((pair.same_label, pair.iou) for pair in outcomes) if settings.quota else None
    return RunReport(model, settings, facts, summarise(outcomes, settings.threshold), faithfulness(controls), quota)
