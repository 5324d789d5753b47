"""An audit is a run as the analyses see it, whether it came from a folder, from the site or from an archive."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from oracle.core.explanation import Explanation
from oracle.core.imaging.images import Mask
from oracle.core.imaging.overlays import PairPictures
from oracle.core.mutations import Parameters
from oracle.core.runs.run_folder import RunDescription, StoredPair
from oracle.core.runs.summary import Outcome

MOSTLY = 0.5


def lies_off(share: float, area: float) -> bool:
    """Tell whether a region lies off an object, given the share of it that is on the object, and the object's area.

    Most of a large mask is off a small object even when it is centred there, so the share must be under chance too.
    """
    return share < min(MOSTLY, area)


class OnObject(NamedTuple):
    """These are the shares of a pair's two decisions that lie on the object, and the object's share of the image."""

    original: float
    mutated: float
    area: float

    @classmethod
    def of(cls, thing: Mask, mask: Mask, mutated_mask: Mask) -> Self | None:
        """Measure three masks in the original's frame. Return None if one is empty."""
        if not (thing.any() and mask.any() and mutated_mask.any()):
            return None
        return cls(*(round(float(each.mean()), 6) for each in (thing[mask], thing[mutated_mask], thing)))

    @property
    def is_off(self) -> tuple[bool, bool]:
        return lies_off(self.original, self.area), lies_off(self.mutated, self.area)


@dataclass(frozen=True)
class PairRow:
    number: int
    source: str  # the image's name
    parameters: Parameters
    outcome: Outcome
    mutated_class: str = ""
    sha256: str = ""  # of the image's file
    true_label: str = ""
    right: bool | None = None  # whether the original's prediction is its true class
    columns: Mapping[str, str] = field(default_factory=dict)
    masks: tuple[str, str] = ("", "")  # where its two decisions are to be found
    on_object: OnObject | None = None
    moved: tuple[str, str] | None = None  # the places that a confirmed defect's reliance moved from and to

    @classmethod
    def of(cls, stored: StoredPair, masks: tuple[str, str] = ("", ""), on_object: OnObject | None = None) -> Self:
        pair, details = stored.pair, stored.details
        right = None if details.true_class is None else details.true_class == pair.original.prediction.label
        about = details.sha256, stored.true_label, right, details.columns, masks, on_object
        return cls(pair.number, stored.source, pair.parameters, Outcome.of(pair), pair.prediction.name, *about)

    def is_confirmed(self, threshold: float) -> bool:
        return self.outcome.is_defect(threshold) and bool(self.outcome.confirmed)

    def fails(self, threshold: float) -> bool:
        return not self.outcome.same_label or self.is_confirmed(threshold)

    def state(self, threshold: float) -> str:
        if not self.outcome.same_label:
            return "label changed"
        if self.outcome.is_defect(threshold):
            return "confirmed defect" if self.outcome.confirmed else "unconfirmed defect"
        return "undecided" if self.outcome.iou is None else "consistent"


@dataclass(frozen=True)
class Audit:
    """An audit may lack its pictures, as one from an archive does. Only sheets of examples need them."""

    name: str
    description: RunDescription
    rows: list[PairRow]
    pictures: Callable[[PairRow], PairPictures] | None = None
    objects: Callable[[PairRow], Mask | None] = lambda row: None
    id: int = 0  # on the site

    @property
    def threshold(self) -> float:
        return self.description.settings.threshold

    @property
    def explanation(self) -> Explanation:
        return self.description.settings.used(self.description.facts.method)
