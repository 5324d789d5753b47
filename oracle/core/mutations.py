"""What each mutation is, and how a strength becomes its parameters. The engine applies them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from oracle.core.errors import require_choice

Parameters = dict[str, Any]
Option = TypeVar("Option")
BUILT_IN_STYLES = ("brick", "grass", "gravel", "china", "flower", "coffee")
FAMILIES = {
    "pixel": "Pixel",
    "affine": "Affine",
    "weather": "Weather",
    "style": "Style",
    "adversarial": "Adversarial",
}


@dataclass(frozen=True)
class ParameterSampler:
    """What a draw may depend on: the strength, from 0 to 1, and chance for the direction."""

    strength: float
    rng: np.random.Generator
    styles: Sequence[str]

    def between(self, weakest: float, strongest: float) -> float:
        return round(weakest + self.strength * (strongest - weakest), 4)

    def signed(self, weakest: float, strongest: float) -> float:
        return self.between(weakest, strongest) * self.pick((-1, 1))

    def pick(self, options: Sequence[Option]) -> Option:
        return options[int(self.rng.integers(len(options)))]

    def seed(self) -> int:
        return int(self.rng.integers(2**31))


@dataclass(frozen=True)
class Mutation:
    name: str
    family: str
    title: str
    draw: Callable[[ParameterSampler], Parameters]
    slow: bool = False  # takes ten or more passes through a network

    @property
    def needs_colour(self) -> bool:
        return self.family in ("weather", "style")


def _blur(dice: ParameterSampler) -> Parameters:
    return {"kernel": 3 + 2 * min(2, int(3 * dice.strength)), "sigma": dice.between(0.8, 2)}


def _contrast(dice: ParameterSampler) -> Parameters:
    return {"factor": dice.between(0.95, 0.8) if dice.rng.random() < 0.25 else dice.between(1.1, 2)}


def _scale(dice: ParameterSampler) -> Parameters:
    return {"factor": dice.between(0.95, 0.7) if dice.rng.random() < 0.5 else dice.between(1.05, 1.2)}


def _translation(dice: ParameterSampler) -> Parameters:
    distance, angle = dice.between(0.015, 0.07), dice.rng.uniform(0, math.tau)
    return {"right": round(distance * math.cos(angle), 4), "down": round(distance * math.sin(angle), 4)}


def _falling(thinnest: float, thickest: float) -> Callable[[ParameterSampler], Parameters]:
    return lambda dice: {
        "density": dice.between(thinnest, thickest),
        "slant": round(dice.rng.uniform(-25, 25), 1),
        "seed": dice.seed(),
    }


def _haze(thinnest: float, thickest: float) -> Callable[[ParameterSampler], Parameters]:
    return lambda dice: {"opacity": dice.between(thinnest, thickest), "seed": dice.seed()}


def _styled(dice: ParameterSampler) -> Parameters:
    return {"style": dice.pick(dice.styles), "blend": dice.between(0.4, 0.8)}


def _bounded_attack(steps: int) -> Callable[[ParameterSampler], Parameters]:
    """Budgets run from 1/16 to 8 grey levels on a log scale, as most labels fall to a single level.

    A saved pixel cannot move by part of a level, so a smaller budget moves that `share` of the pixels by one.
    """

    def draw(dice: ParameterSampler) -> Parameters:
        budget = 2 ** dice.between(-4, 3)
        return {
            "epsilon": max(1, round(budget)),
            "share": round(min(1, budget), 4),
            "steps": steps,
            "seed": dice.seed(),
        }

    return draw


def _carlini_wagner(dice: ParameterSampler) -> Parameters:
    return {"constant": round(10 ** dice.between(-2, 1), 4), "steps": 20, "learning_rate": 0.01}


MUTATIONS = {
    mutation.name: mutation
    for mutation in (
        Mutation("blur", "pixel", "Blur", _blur),
        Mutation("brightness", "pixel", "Brightness", lambda dice: {"levels": round(dice.between(10, 70))}),
        Mutation("contrast", "pixel", "Contrast", _contrast),
        Mutation("rotation", "affine", "Rotation", lambda dice: {"degrees": dice.signed(3, 30)}),
        Mutation("scale", "affine", "Scale", _scale),
        Mutation("translation", "affine", "Translation", _translation),
        Mutation("shear", "affine", "Shear", lambda dice: {"slope": dice.signed(0.05, 0.3), "axis": dice.pick("xy")}),
        Mutation("rain", "weather", "Rain", _falling(0.002, 0.012)),
        Mutation("snow", "weather", "Snow", _falling(0.002, 0.012)),
        Mutation("fog", "weather", "Fog", _haze(0.2, 0.65)),
        Mutation("cloud", "weather", "Cloud", _haze(0.35, 0.85)),
        Mutation("style", "style", "Style transfer", _styled, slow=True),
        Mutation("colour", "style", "Colour transfer", _styled),
        Mutation("fgsm", "adversarial", "FGSM", _bounded_attack(1)),
        Mutation("bim", "adversarial", "BIM", _bounded_attack(10), slow=True),
        Mutation("pgd", "adversarial", "PGD", _bounded_attack(10), slow=True),
        Mutation("cw", "adversarial", "C&W", _carlini_wagner, slow=True),
    )
}


def draw_parameters(name: str, strength: float, seed: int, styles: Sequence[str] = BUILT_IN_STYLES) -> Parameters:
    """Strength 0 is the mildest form, which is never the identity. One seed gives one direction at every strength."""
    return MUTATIONS[name].draw(ParameterSampler(strength, np.random.default_rng(seed), styles))


def expand_names(names: Iterable[str]) -> tuple[str, ...]:
    """Mutations named alone or by family, in catalogue order. `style` is the mutation, not its family."""
    wanted = {name.strip().lower().replace("color", "colour") for name in names} - {""}
    for name in sorted(wanted):
        require_choice("mutation", name, dict.fromkeys([*MUTATIONS, *FAMILIES]))
    families = wanted - set(MUTATIONS)
    return tuple(name for name, mutation in MUTATIONS.items() if name in wanted or mutation.family in families)
