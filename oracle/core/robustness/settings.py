"""This module defines the attacks of a robustness evaluation, and their settings."""

from dataclasses import dataclass

from oracle.core.errors import InputError, require_choice
from oracle.core.precision import FULL, PRECISIONS
from oracle.core.readers.numbers import parse_number


@dataclass(frozen=True)
class AttackDefinition:
    """A white-box attack changes inputs to fool a model. `function` names its code in `oracle.engine.robustness`.

    The engine calls `function(model, values, labels, epsilon=, steps=, start=, settle=)`. That returns the changed
    values, passed through `settle`, which rounds an image to 8 bits or restores a table's fixed features.
    """

    name: str
    title: str
    function: str
    iterative: bool = True  # whether it takes the number of steps in the settings, and not just one
    random_start: bool = False  # whether it is given a `start`, so that repeats differ
    minimises: bool = False  # whether it seeks the smallest change, which is held to the budget in root mean square


ATTACK_DEFINITIONS = {
    attack.name: attack
    for attack in (
        AttackDefinition("pgd", "PGD", "attacking.signed_gradient", random_start=True),
        AttackDefinition("bim", "BIM", "attacking.signed_gradient"),
        AttackDefinition("fgsm", "FGSM", "attacking.signed_gradient", iterative=False),
        AttackDefinition("cw", "C&W", "attacking.carlini_wagner_l2", minimises=True),
    )
}
ATTACKS = {name: attack.title for name, attack in ATTACK_DEFINITIONS.items()}
LIMITS = {"steps": 10_000, "repeats": 100, "inputs": 200_000}
FORMAT_VERSION = 1


@dataclass(frozen=True)
class AttackSettings:
    attack: str = "pgd"
    # The budget, as a share of each feature's range. It bounds each feature's change, or for C&W the root mean square.
    epsilon: float = 8 / 255
    steps: int = 20
    repeats: int = 3
    inputs: int = 2_000  # the most inputs to attack, spread evenly over the groups
    seed: int = 0
    precision: str = FULL  # in which the model computes

    def __post_init__(self) -> None:
        require_choice("attack", self.attack, ATTACK_DEFINITIONS)
        require_choice("precision", self.precision, PRECISIONS)
        if not 0 < self.epsilon <= 1:
            raise InputError(
                "The budget is a share of each feature's range, above 0 and up to 1, such as 0.03 or 8/255."
            )
        for name, most in LIMITS.items():
            if not 1 <= getattr(self, name) <= most:
                raise InputError(f"The number of {name} must lie between 1 and {most:,}.")

    @property
    def definition(self) -> AttackDefinition:
        return ATTACK_DEFINITIONS[self.attack]

    @property
    def starts(self) -> int:
        """Return how often each input is attacked. Without a random start, every repeat would give the same result."""
        return self.repeats if self.definition.random_start else 1


def parse_budget(text: str) -> float:
    """Parse a budget that is written as `0.03`, `3%` or `8/255`."""
    parts = [parse_number(part.strip()) for part in text.split("/")]
    if len(parts) > 2 or not all(parts):
        raise InputError(f"{text!r} is no budget. Give a share of each feature's range, such as 0.03 or 8/255.")
    return (parts[0] or 0) / (parts[-1] or 1) if len(parts) == 2 else parts[0] or 0
