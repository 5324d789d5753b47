"""Repair settings hold everything that decides a repair, apart from the images and the model."""

from dataclasses import dataclass

from oracle.core.errors import InputError, require_choice
from oracle.core.mutations import MUTATIONS, described
from oracle.core.runs.settings import RunSettings

SUSPECTED = ("blur", "brightness", "contrast", "rotation", "scale", "translation", "shear")
UNSEEN = ("defocus_blur", "noise", "jpeg", "pixelate", "motion_blur", "shot_noise", "impulse_noise")
AUDITED, MOST_AUDITED, MOST_EPOCHS, FEWEST_IMAGES = 150, 2_000, 1_000, 40


@dataclass(frozen=True)
class RepairSettings:
    """`run` has the mutations to try, of which the failing ones are trained on, and says how pairs are judged."""

    run: RunSettings
    unseen: tuple[str, ...] = ()  # mutations that are only tested; none chooses three
    epochs: int | None = None  # None, here and below, fits it to the model
    learning_rate: float | None = None
    audited: int = AUDITED  # the most held-out images to make pairs of

    def __post_init__(self) -> None:
        for name in self.unseen:
            require_choice("mutation", name, MUTATIONS)
        if both := [name for name in self.unseen if name in self.run.mutations]:
            raise InputError(f"{both[0]} cannot be both trained on and unseen. Name it just once.")
        if any(described(name).searches for name in (*self.run.mutations, *self.unseen)):
            raise InputError("Steering gives no defect rate, so a repair cannot use it.")
        if self.epochs is not None and not 1 <= self.epochs <= MOST_EPOCHS:
            raise InputError(f"The number of epochs must lie between 1 and {MOST_EPOCHS:,}, not at {self.epochs}.")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError(f"The learning rate must lie above 0 and up to 1, not at {self.learning_rate}.")
        if not 2 <= self.audited <= MOST_AUDITED:
            raise InputError(f"Between 2 and {MOST_AUDITED:,} held-out images can be audited, not {self.audited:,}.")

    def unseen_beside(self, trained: tuple[str, ...]) -> tuple[str, ...]:
        return self.unseen or tuple(name for name in UNSEEN if name not in trained)[:3]
