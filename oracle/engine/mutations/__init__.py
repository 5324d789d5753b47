"""Applying the mutations of `oracle.core.mutations` to batches of images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from oracle.core.mutations import MUTATIONS, Parameters
from oracle.engine.attacks import Model
from oracle.engine.mutations import adversarial, affine, pixel, weather
from oracle.engine.mutations.style import Styles
from oracle.engine.tensors import rounded

SIMPLE: dict[str, Callable[[Tensor, Sequence[Parameters]], Tensor]] = {
    "blur": pixel.blur,
    "brightness": pixel.brightness,
    "contrast": pixel.contrast,
    "rain": weather.rain,
    "snow": weather.snow,
    "fog": weather.fog,
    "cloud": weather.cloud,
}


@dataclass(frozen=True)
class Mutated:
    images: Tensor
    movement: affine.Movement | None  # set where pixels moved, so that masks can be mapped back


@dataclass(frozen=True)
class Mutator:
    model: Model
    fill: Tensor  # for what a moved image no longer covers
    styles: Styles

    def mutate(self, name: str, images: Tensor, labels: Tensor, parameters: Sequence[Parameters]) -> Mutated:
        """`labels` are the model's own predictions, which the attacks push away from."""
        movement = None
        match MUTATIONS[name].family:
            case "affine":
                movement = affine.Movement.of(name, parameters, images)
                mutated = movement.forward(images - self.fill) + self.fill
            case "adversarial":
                mutated = adversarial.attack(name, self.model, images, labels, parameters)
            case "style":
                mutated = self.styles.apply(images, parameters, strokes=name == "style")
            case _:
                mutated = SIMPLE[name](images, parameters)
        return Mutated(rounded(mutated), movement)
