"""This module defines each mutation, and how a strength becomes its parameters. The engine applies them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from oracle.core.errors import InputError, require_choice

Parameters = dict[str, Any]
Option = TypeVar("Option")
BUILT_IN_STYLES = ("brick", "grass", "gravel", "china", "flower", "coffee")
FAMILIES = {
    "pixel": "Pixel",
    "affine": "Affine",
    "weather": "Weather",
    "style": "Style",
    "adversarial": "Adversarial",
    "steered": "Steered",
    "corruption": "Corruption",
    "own": "Your own",
}
OWN_FAMILY = "own"  # of the mutations that users bring, which no table holds
OWN_NAME = re.compile(r"\w[\w .+-]{0,58}(?<! )")
SPELLINGS = {"gaussian_noise": "noise", "jpeg_compression": "jpeg", "color": "colour"}
NO_GRADIENTS = "This model gives no gradient for its input, which an attack needs"
COLOUR_FAMILIES = ("weather", "style")  # none of their mutations applies to a grey image


@dataclass(frozen=True)
class ParameterSampler:
    """A sampler draws a mutation's parameters. Strength, from 0 to 1, sets their size, and chance their direction."""

    strength: float
    rng: np.random.Generator
    styles: Sequence[str]

    def between(self, weakest: float, strongest: float) -> float:
        return round(weakest + self.strength * (strongest - weakest), 4)

    def through(self, *values: float) -> float:
        """Interpolate between values that stand at even steps of strength, from 0 to 1."""
        return round(float(np.interp(self.strength, np.linspace(0, 1, len(values)), values)), 4)

    def signed(self, weakest: float, strongest: float) -> float:
        return self.between(weakest, strongest) * self.pick((-1, 1))

    def pick(self, options: Sequence[Option]) -> Option:
        return options[int(self.rng.integers(len(options)))]

    def seed(self) -> int:
        return int(self.rng.integers(2**31))


@dataclass(frozen=True)
class Mutation:
    """A mutation is one way to alter an image. `function` names its code in `oracle.engine.mutations`.

    The engine calls `function(images, parameters, **needs)`, with (N, C, H, W) images from 0 to 1 and one dict of
    parameters for each, and rounds the images that it returns to 8 bits. For a `geometric` mutation it calls
    `function(parameters, width, height)` on each image, which returns a 3 x 3 matrix about the image's centre.
    """

    name: str
    family: str
    title: str
    draw: Callable[[ParameterSampler], Parameters]
    slow: bool = False  # whether it takes ten or more passes through a network
    _: KW_ONLY
    function: str = ""
    needs: tuple[Literal["model", "labels", "styles", "style_loss", "fill", "decide"], ...] = ()
    geometric: bool = False  # whether it moves pixels, so that masks must be mapped back
    colour_only: bool = False  # whether it needs colour although its family does not
    preselected: bool = False  # whether the form for a new run ticks it although it is slow
    searches: bool = False  # whether it searches for a low IoU, so that its pairs enter no defect rate

    @property
    def is_default(self) -> bool:
        """Tell whether a call that names no mutation gets this one. That is fixed, so scripts keep their runs."""
        return self.family in ("pixel", "affine", "weather", "style", "adversarial")

    @property
    def needs_gradients(self) -> bool:
        return "model" in self.needs

    @property
    def needs_colour(self) -> bool:
        return self.colour_only or self.family in COLOUR_FAMILIES


def _blur(sampler: ParameterSampler) -> Parameters:
    return {"kernel": 3 + 2 * min(2, int(3 * sampler.strength)), "sigma": sampler.between(0.8, 2)}


def _brightness(sampler: ParameterSampler) -> Parameters:
    return {"levels": round(sampler.between(10, 70))}


def _contrast(sampler: ParameterSampler) -> Parameters:
    return {"factor": sampler.between(0.95, 0.8) if sampler.rng.random() < 0.25 else sampler.between(1.1, 2)}


def _rotation(sampler: ParameterSampler) -> Parameters:
    return {"degrees": sampler.signed(3, 30)}


def _scale(sampler: ParameterSampler) -> Parameters:
    return {"factor": sampler.between(0.95, 0.7) if sampler.rng.random() < 0.5 else sampler.between(1.05, 1.2)}


def _translation(sampler: ParameterSampler) -> Parameters:
    distance, angle = sampler.between(0.015, 0.07), sampler.rng.uniform(0, math.tau)
    return {"right": round(distance * math.cos(angle), 4), "down": round(distance * math.sin(angle), 4)}


def _shear(sampler: ParameterSampler) -> Parameters:
    return {"slope": sampler.signed(0.05, 0.3), "axis": sampler.pick("xy")}


def _falling(thinnest: float, thickest: float) -> Callable[[ParameterSampler], Parameters]:
    return lambda sampler: {
        "density": sampler.between(thinnest, thickest),
        "slant": round(sampler.rng.uniform(-25, 25), 1),
        "seed": sampler.seed(),
    }


def _haze(thinnest: float, thickest: float) -> Callable[[ParameterSampler], Parameters]:
    return lambda sampler: {"opacity": sampler.between(thinnest, thickest), "seed": sampler.seed()}


def _styled(sampler: ParameterSampler) -> Parameters:
    return {"style": sampler.pick(sampler.styles), "blend": sampler.between(0.4, 0.8)}


def _bounded_attack(steps: int) -> Callable[[ParameterSampler], Parameters]:
    """Return a function that draws an attack's budget, from 1/16 to 8 grey levels.

    The scale is logarithmic, because a single level already changes most labels. A saved pixel cannot move by part of a
    level, so a smaller budget moves that `share` of the pixels by one.
    """

    def draw(sampler: ParameterSampler) -> Parameters:
        budget = 2 ** sampler.between(-4, 3)
        return {
            "epsilon": max(1, round(budget)),
            "share": round(min(1, budget), 4),
            "steps": steps,
            "seed": sampler.seed(),
        }

    return draw


def _carlini_wagner(sampler: ParameterSampler) -> Parameters:
    return {"constant": round(10 ** sampler.between(-2, 1), 4), "steps": 20, "learning_rate": 0.01}


def _steering(sampler: ParameterSampler) -> Parameters:
    return {
        "epsilon": round(sampler.between(3, 8)),
        "aim": max(0.04, sampler.between(0.95, -0.05)),
        "steps": 16,
        "seed": sampler.seed(),
    }


# In the corruptions, the last five values are the five severities of ImageNet-C, and the first is milder than those.
def _gaussian_noise(sampler: ParameterSampler) -> Parameters:
    return {"sigma": sampler.through(0.02, 0.08, 0.12, 0.18, 0.26, 0.38), "seed": sampler.seed()}


def _shot_noise(sampler: ParameterSampler) -> Parameters:
    return {"photons": sampler.through(250, 60, 25, 12, 5, 3), "seed": sampler.seed()}


def _impulse_noise(sampler: ParameterSampler) -> Parameters:
    return {"share": sampler.through(0.01, 0.03, 0.06, 0.09, 0.17, 0.27), "seed": sampler.seed()}


def _jpeg(sampler: ParameterSampler) -> Parameters:
    return {"quality": round(sampler.through(60, 25, 18, 15, 10, 7))}


def _pixelate(sampler: ParameterSampler) -> Parameters:
    return {"scale": sampler.through(0.85, 0.6, 0.5, 0.4, 0.3, 0.25)}


def _defocus_blur(sampler: ParameterSampler) -> Parameters:
    return {"radius": sampler.through(1.75, 3, 4, 6, 8, 10)}


def _motion_blur(sampler: ParameterSampler) -> Parameters:
    """Draw a centred line, with the spread of ImageNet-C's one-sided one."""
    return {"sigma": sampler.through(1.25, 1.9, 3.1, 4.9, 6.9, 8.7), "degrees": round(sampler.rng.uniform(-45, 45), 1)}


MUTATIONS = {
    mutation.name: mutation
    for mutation in (
        Mutation("blur", "pixel", "Blur", _blur, function="pixel.blur"),
        Mutation("brightness", "pixel", "Brightness", _brightness, function="pixel.brightness"),
        Mutation("contrast", "pixel", "Contrast", _contrast, function="pixel.contrast"),
        Mutation("rotation", "affine", "Rotation", _rotation, function="affine.rotation", geometric=True),
        Mutation("scale", "affine", "Scale", _scale, function="affine.scale", geometric=True),
        Mutation("translation", "affine", "Translation", _translation, function="affine.translation", geometric=True),
        Mutation("shear", "affine", "Shear", _shear, function="affine.shear", geometric=True),
        Mutation("rain", "weather", "Rain", _falling(0.002, 0.012), function="weather.rain"),
        Mutation("snow", "weather", "Snow", _falling(0.002, 0.012), function="weather.snow"),
        Mutation("fog", "weather", "Fog", _haze(0.2, 0.65), function="weather.fog"),
        Mutation("cloud", "weather", "Cloud", _haze(0.35, 0.85), function="weather.cloud"),
        Mutation(
            "style",
            "style",
            "Style transfer",
            _styled,
            slow=True,
            function="style.style_transfer",
            needs=("styles", "style_loss"),
        ),
        Mutation("colour", "style", "Colour transfer", _styled, function="style.colour_transfer", needs=("styles",)),
        Mutation(
            "fgsm",
            "adversarial",
            "FGSM",
            _bounded_attack(1),
            function="adversarial.signed_gradient",
            needs=("model", "labels"),
        ),
        Mutation(
            "bim",
            "adversarial",
            "BIM",
            _bounded_attack(10),
            slow=True,
            function="adversarial.signed_gradient",
            needs=("model", "labels"),
        ),
        Mutation(
            "pgd",
            "adversarial",
            "PGD",
            _bounded_attack(10),
            slow=True,
            function="adversarial.projected_gradient",
            needs=("model", "labels"),
            preselected=True,
        ),
        Mutation(
            "cw",
            "adversarial",
            "C&W",
            _carlini_wagner,
            slow=True,
            function="adversarial.carlini_wagner_l2",
            needs=("model", "labels"),
        ),
        Mutation(
            "steer",
            "steered",
            "Steering",
            _steering,
            slow=True,
            function="steering.steer",
            needs=("model", "labels", "fill", "decide"),
            searches=True,
        ),
        Mutation("noise", "corruption", "Gaussian noise", _gaussian_noise, function="corruption.gaussian_noise"),
        Mutation("shot_noise", "corruption", "Shot noise", _shot_noise, function="corruption.shot_noise"),
        Mutation("impulse_noise", "corruption", "Impulse noise", _impulse_noise, function="corruption.impulse_noise"),
        Mutation("jpeg", "corruption", "JPEG", _jpeg, function="corruption.jpeg"),
        Mutation("pixelate", "corruption", "Pixelation", _pixelate, function="corruption.pixelate"),
        Mutation("defocus_blur", "corruption", "Defocus blur", _defocus_blur, function="corruption.defocus_blur"),
        Mutation("motion_blur", "corruption", "Motion blur", _motion_blur, function="corruption.motion_blur"),
    )
}
DEFAULT_MUTATIONS = tuple(name for name, mutation in MUTATIONS.items() if mutation.is_default)
BUILT_IN_FAMILIES = {name: title for name, title in FAMILIES.items() if name != OWN_FAMILY}


def mutation_named(name: str) -> Mutation:
    return MUTATIONS[require_choice("mutation", name, MUTATIONS)]


def described(name: str) -> Mutation:
    """Return the definition of a mutation that a run has used. Of a user's own, only the name is known."""
    return MUTATIONS.get(name) or Mutation(name, OWN_FAMILY, name, lambda sampler: {"seed": sampler.seed()})


def require_own_name(name: str) -> str:
    """Refuse a name that a file cannot hold. A stored run stays valid if a built-in mutation later takes its name."""
    if not isinstance(name, str) or not OWN_NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a mutation. Use up to 59 letters, digits, spaces, dots and dashes.")
    return name


def draw_parameters(name: str, strength: float, seed: int, styles: Sequence[str] = BUILT_IN_STYLES) -> Parameters:
    """Draw a mutation's parameters at a strength from 0 to 1.

    Strength 0 is the mildest form, which is never the identity. One seed gives one direction at every strength.
    """
    return mutation_named(name).draw(ParameterSampler(strength, np.random.default_rng(seed), styles))


def expand_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the mutations named alone or by family, in the table's order. `style` is the mutation, not its family."""
    given = {name.strip().lower().replace("-", "_") for name in names} - {""}
    wanted = {SPELLINGS.get(name, name) for name in given}
    for name in sorted(wanted):
        require_choice("mutation", name, dict.fromkeys([*MUTATIONS, *BUILT_IN_FAMILIES]))
    families = wanted - set(MUTATIONS)
    return tuple(name for name, mutation in MUTATIONS.items() if name in wanted or mutation.family in families)
