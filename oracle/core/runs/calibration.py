"""A calibration is a threshold that raters have set, together with the way of making masks that it belongs to."""

import json
from dataclasses import dataclass
from typing import Any, Self

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.explanation import Explanation
from oracle.core.json_form import JsonResult

FORMAT_VERSION = 1
MOST_BYTES = 50_000_000  # a whole report.json is a calibration file too


@dataclass(frozen=True)
class _CalibrationFile:
    """A calibration has the same keys here as in a calibration file."""

    format_version: int
    name: str
    metric: str
    explanation: Explanation
    thresholds: dict[str, Estimate]
    simulated: bool
    raters: int
    ratings: int


@dataclass(frozen=True)
class CalibratedThreshold(JsonResult):
    name: str
    explanation: Explanation
    value: float
    ci: tuple[float, float]
    simulated: bool
    raters: int
    ratings: int

    @classmethod
    def from_file(cls, name: str, data: bytes) -> Self:
        try:
            stored = json.loads(data) if len(data) <= MOST_BYTES else None
        except (ValueError, RecursionError):
            stored = None
        try:
            return cls.from_json(stored, name.replace("\\", "/").rpartition("/")[2])
        except InputError as error:
            raise InputError(f"{name}: {error}") from error

    @classmethod
    def from_json(cls, stored: Any, fallback_name: str = "") -> Self:
        """Read the JSON that `sightjury calibrate` or a report writes. An InputError says why a run cannot use it."""
        try:
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError("It was written by a newer Sightjury. Upgrade to use it.")
            if stored.get("metric", "").lower() != "iou" or stored.get("question") not in (None, "", "same_decision"):
                raise InputError("Only a calibration of IoU, from raters who compared decisions, can judge a run.")
            found = stored["thresholds"]["different"]
            if found["value"] is None:
                raise InputError(f"Its threshold is undefined: {found['reason']}.")
            if not stored.get("rising", True):
                raise InputError("Its raters call pairs with a higher IoU more different, so it cannot judge a run.")
            if not stored.get("explanation"):
                raise InputError(
                    "It does not say how its masks were made. Calibrate again with --recipe, and with "
                    "--method and --reference if those were not the defaults."
                )
            value, (low, high) = float(found["value"]), map(float, found["ci"])
            if not 0 <= low <= value <= high <= 1:
                raise InputError(f"Its threshold, {value:g} ({low:g} to {high:g}), is no IoU between 0 and 1.")
            name, explanation = str(stored.get("name") or fallback_name)[:120], Explanation(**stored["explanation"])
            sizes = int(stored["raters"]), int(stored["ratings"])
            return cls(name, explanation, value, (low, high), bool(stored["simulated"]), *sizes)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(
                "This is no calibration file. A report on ratings offers one, as calibration.json."
            ) from error

    def json_form(self) -> _CalibrationFile:
        thresholds = {"different": Estimate(self.value, self.ci)}
        return _CalibrationFile(
            FORMAT_VERSION, self.name, "iou", self.explanation, thresholds, self.simulated, self.raters, self.ratings
        )

    @property
    def standing(self) -> str:
        return "calibrated by simulated raters" if self.simulated else "human-calibrated"

    def require_fit(self, explanation: Explanation) -> None:
        if explanation.identity != self.explanation.identity:
            raise InputError(
                f"The calibration “{self.name}” belongs to {self.explanation}, but these masks come from "
                f"{explanation}. A threshold does not carry over."
            )
