"""Run settings hold everything that decides a run's result, apart from the images and the model."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from oracle.core.errors import InputError, require_choice
from oracle.core.explanation import Explanation
from oracle.core.mutations import MUTATIONS
from oracle.core.readers.limits import MAX_PAIRS
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.quota import Quota

PAPER_THRESHOLD = 0.2
MAX_HUNT_TRIES = 200
MAX_CONTROL_IMAGES = 5_000


@dataclass(frozen=True)
class RunSettings:
    mutations: tuple[str, ...]
    pairs: int | None = None  # None makes one pair for each image and mutation; with a quota, the most to make
    seed: int = 0
    explanation: Explanation = field(default_factory=Explanation)
    threshold: float = PAPER_THRESHOLD
    strength: tuple[float, float] = (0.0, 1.0)
    hunt: int = 0  # tries for each pair in the search for a low IoU; 0 draws at random
    quota: Quota | None = None
    controls: int | None = None  # images on which the masks are checked; None fits it to the run's size
    calibration: CalibratedThreshold | None = None  # where the threshold comes from

    def __post_init__(self) -> None:
        if not self.mutations:
            raise InputError("Choose at least one mutation.")
        for name in self.mutations:
            require_choice("mutation", name, MUTATIONS)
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
        return asdict(self) | {"calibration": self.calibration and self.calibration.as_json()}

    def judged_by(self, calibration: CalibratedThreshold | None, threshold: float = PAPER_THRESHOLD) -> Self:
        return replace(self, calibration=calibration, threshold=calibration.value if calibration else threshold)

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
            "strength": tuple(stored["strength"]),
            "explanation": Explanation(**stored["explanation"]),
            "quota": quota and Quota(quota["each"], tuple(map(tuple, quota["bins"]))),
            "calibration": stored.get("calibration") and CalibratedThreshold.from_json(stored["calibration"]),
        }
        return cls(**(stored | rebuilt))


def _require_range(what: str, value: float | None, low: int, high: int) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{what} must lie between {low:,} and {high:,}, not at {value:,}.")
