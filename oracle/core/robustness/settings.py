"""How a model is attacked."""

from dataclasses import dataclass

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.tables import parse_number

ATTACKS = {"pgd": "PGD", "bim": "BIM", "fgsm": "FGSM", "cw": "C&W"}
LIMITS = {"steps": 10_000, "repeats": 100, "inputs": 200_000}
FORMAT_VERSION = 1


@dataclass(frozen=True)
class AttackSettings:
    attack: str = "pgd"
    epsilon: float = 8 / 255  # of each feature's range: the most for one feature, and for C&W the root mean square
    steps: int = 20
    repeats: int = 3
    inputs: int = 2_000  # at most, spread evenly over the groups
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("attack", self.attack, ATTACKS)
        if not 0 < self.epsilon <= 1:
            raise InputError(
                "The budget is a share of each feature's range, above 0 and up to 1, such as 0.03 or 8/255."
            )
        for name, most in LIMITS.items():
            if not 1 <= getattr(self, name) <= most:
                raise InputError(f"The number of {name} must lie between 1 and {most:,}.")

    @property
    def starts(self) -> int:
        """Only PGD starts at random. The others would give the same result each time."""
        return self.repeats if self.attack == "pgd" else 1


def parse_budget(text: str) -> float:
    """`0.03`, `3%` or `8/255`."""
    parts = [parse_number(part.strip()) for part in text.split("/")]
    if len(parts) > 2 or not all(parts):
        raise InputError(f"{text!r} is no budget. Give a share of each feature's range, such as 0.03 or 8/255.")
    return (parts[0] or 0) / (parts[-1] or 1) if len(parts) == 2 else parts[0] or 0
