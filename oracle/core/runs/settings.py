"""Run settings hold everything that decides a run's result, apart from the images and the model."""

from dataclasses import asdict, dataclass, replace
from math import nan
from typing import Any, Self

from oracle.core.errors import InputError, require_choice
from oracle.core.explanation import PAPER_THRESHOLD as PAPER_THRESHOLD
from oracle.core.explanation import Explanation, choose_explanation
from oracle.core.mutations import MUTATIONS, require_own_name
from oracle.core.precision import FULL, PRECISIONS
from oracle.core.readers.limits import MAX_PAIRS
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.quota import Quota

MAX_HUNT_TRIES = 200
MAX_CONTROL_IMAGES = 5_000
# These two stand for a setting that was left out, and are known by their identity.
_ANY_EXPLANATION, _ANY_THRESHOLD = Explanation(), nan + 0


@dataclass(frozen=True)
class RunSettings:
    """Run settings that name no explanation take their calibration's, or else the default one.

    A threshold alone means the paper's masks, for which it was written. Without one, the recipe's own applies.
    """

    mutations: tuple[str, ...]
    pairs: int | None = None  # None makes one pair for each image and mutation; with a quota, the most to make
    seed: int = 0
    explanation: Explanation = _ANY_EXPLANATION
    threshold: float = _ANY_THRESHOLD
    strength: tuple[float, float] = (0.0, 1.0)
    hunt: int = 0  # tries for each pair in the search for a low IoU; 0 draws at random
    quota: Quota | None = None
    controls: int | None = None  # images on which the masks are checked; None fits it to the run's size
    calibration: CalibratedThreshold | None = None  # where the threshold comes from
    own_mutations: tuple[str, ...] = ()  # those of `mutations` that the user brought
    precision: str = FULL  # in which the model computes

    def __post_init__(self) -> None:
        has_threshold, calibration = self.threshold is not _ANY_THRESHOLD, self.calibration
        if self.explanation is _ANY_EXPLANATION:
            calibrated = calibration.explanation if calibration else None
            object.__setattr__(
                self, "explanation", choose_explanation(has_threshold=has_threshold, calibrated=calibrated)[0]
            )
        if not has_threshold:
            usual = self.explanation.recipe_definition.threshold
            object.__setattr__(self, "threshold", calibration.value if calibration else usual)
        if not self.mutations:
            raise InputError("Choose at least one mutation.")
        for name in self.mutations:
            if name in self.own_mutations:
                require_own_name(name)
            else:
                require_choice("mutation", name, MUTATIONS)
        require_choice("precision", self.precision, PRECISIONS)
        _require_range("The number of pairs", self.pairs, 1, MAX_PAIRS)
        _require_range("The seed", self.seed, 0, 2**32 - 1)
        _require_range("The threshold", self.threshold, 0, 1)
        _require_range("The number of tries in a hunt", self.hunt, 0, MAX_HUNT_TRIES)
        _require_range("The number of control images", self.controls, 0, MAX_CONTROL_IMAGES)
        if not 0 <= self.strength[0] <= self.strength[1] <= 1:
            raise InputError("Strength runs from 0 to 1, and the weakest may not lie above the strongest.")
        if self.quota and self.pairs is None:
            raise InputError("A quota may never fill, so it needs a budget: give the most pairs to make.")

    def as_json(self) -> dict[str, Any]:
        calibration = self.calibration and self.calibration.as_json()
        return asdict(self) | {"explanation": self.explanation.as_json(), "calibration": calibration}

    def judged_by(self, calibration: CalibratedThreshold | None, threshold: float | None = None) -> Self:
        """Return the settings with a calibration's threshold, or else with `threshold`, or else with the recipe's."""
        given = _ANY_THRESHOLD if calibration or threshold is None else threshold
        return replace(self, calibration=calibration, threshold=given)

    def used(self, method: str | None) -> Explanation:
        """Return the explanation with the attribution method that was used, which may not be the one asked for."""
        return replace(self.explanation, method=method or self.explanation.method)

    def require_calibration_to_fit(self, method: str | None = None) -> None:
        if self.calibration:
            self.calibration.require_fit(self.used(method))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        quota = stored.get("quota")
        rebuilt: dict[str, Any] = {
            "mutations": tuple(stored["mutations"]),
            "own_mutations": tuple(stored.get("own_mutations", ())),
            "strength": tuple(stored["strength"]),
            "explanation": Explanation(**stored["explanation"]),
            "quota": quota and Quota(quota["each"], tuple(map(tuple, quota["bins"]))),
            "calibration": stored.get("calibration") and CalibratedThreshold.from_json(stored["calibration"]),
        }
        return cls(**(stored | rebuilt))


def _require_range(what: str, value: float | None, low: int, high: int) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{what} must lie between {low:,} and {high:,}, not at {value:,}.")
