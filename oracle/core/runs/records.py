"""This module defines the records that the oracle returns. Images and masks are PNG bytes, ready to store."""

from dataclasses import dataclass
from enum import StrEnum

from oracle.core.mutations import Parameters
from oracle.core.runs.reliance import Reliance
from oracle.core.sars import SarsComponents


class Verdict(StrEnum):
    HIDDEN_DEFECT = "hidden_defect"
    CONSISTENT = "consistent"
    LABEL_CHANGED = "label_changed"
    UNDECIDED = "undecided"

    @property
    def label(self) -> str:
        return self.replace("_", " ").capitalize()


def verdict_for(*, same_label: bool, iou: float | None, threshold: float) -> Verdict:
    if not same_label:
        return Verdict.LABEL_CHANGED
    if iou is None:
        return Verdict.UNDECIDED
    return Verdict.HIDDEN_DEFECT if iou < threshold else Verdict.CONSISTENT


@dataclass(frozen=True)
class Prediction:
    label: int
    name: str
    confidence: float


@dataclass(frozen=True)
class OriginalRecord:
    source: int  # position in the image set
    prediction: Prediction
    image: bytes


@dataclass(frozen=True)
class PairRecord:
    number: int
    original: OriginalRecord
    mutation: str
    strength: float
    parameters: Parameters
    hunted: bool
    prediction: Prediction
    image: bytes
    mask: bytes  # in the original's frame, cut to what both images show
    mutated_mask: bytes  # in the same frame as `mask`, with the same cut
    drawn_mask: bytes | None  # the mutated mask in its own image's frame, where that differs
    iou: float | None
    verdict: Verdict
    sars: SarsComponents
    missing_concepts: int
    new_concepts: int
    confirmed: bool | None = None  # whether the model's reliance moved; None where it was not asked
    reliance: Reliance | None = None  # the model's answers; a pair with an empty mask has none, and is not confirmed

    @property
    def same_label(self) -> bool:
        return self.verdict != Verdict.LABEL_CHANGED


@dataclass(frozen=True)
class ControlRecord:
    """A control record holds the checks on one image's mask. The control applies another image's mask instead."""

    area: float
    keep: bool
    remove: bool
    keep_blurred: bool
    remove_blurred: bool
    control_keep: bool | None
    control_remove: bool | None
    noise_iou: float | None
    shift_iou: float | None
    chance_iou: float | None


@dataclass(frozen=True)
class RunFacts:
    """Run facts are what is known only once the model has been loaded."""

    device: str
    method: str  # the attribution method that was used
    note: str  # warnings, such as why that method is not the one asked for
    preprocessing: str
    layers: str = ""  # the inner layers at which evidence was read, with commas between
