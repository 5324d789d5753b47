"""This module holds functions that release 1 offered and that the engine itself does not use.

`oracle.forwarding` puts each one back under its released name while its old module is being imported. Those modules
must therefore be imported inside the functions here, or the imports would form a cycle.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from torch import Tensor

from oracle.core.errors import require_choice
from oracle.core.explanation import METHOD_DEFINITIONS
from oracle.core.mutations import MUTATIONS, Parameters
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attacks import Model
from oracle.engine.definitions import function_of

if TYPE_CHECKING:
    from oracle.engine.attribution.captum_methods import Method
    from oracle.engine.mutations.style import Styles


def _mutate(name: str, images: Tensor, parameters: Sequence[Parameters], **needs: object) -> Tensor:
    mutated: Tensor = function_of(MUTATIONS[name], "mutations")(images, parameters, **needs)
    return mutated


SIMPLE: dict[str, Callable[[Tensor, Sequence[Parameters]], Tensor]] = {
    name: partial(_mutate, name) for name, each in MUTATIONS.items() if not each.needs and not each.geometric
}


def attack(name: str, model: Model, images: Tensor, labels: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    """Apply an adversarial mutation, without rounding the result."""
    attacks = [each.name for each in MUTATIONS.values() if set(each.needs) == {"model", "labels"}]
    return _mutate(require_choice("attack", name, attacks), images, parameters, model=model, labels=labels)


def apply_styles(self: "Styles", images: Tensor, parameters: Sequence[Parameters], *, strokes: bool) -> Tensor:
    """Apply style transfer with `strokes`, and colour transfer without. This is the method `Styles.apply`."""
    from oracle.engine.mutations import style

    if strokes:
        return style.style_transfer(images, parameters, styles=self, style_loss=self.loss())
    return style.colour_transfer(images, parameters, styles=self)


def method_named(name: str, model: FastModel, example: Tensor) -> "Method":
    """Prepare one of the attribution methods that take images, references and targets."""
    names = [each.name for each in METHOD_DEFINITIONS.values() if not each.gives_logits]
    definition = METHOD_DEFINITIONS[require_choice("attribution method", name, names)]
    needs = {"example": example} if "example" in definition.needs else {}
    method: Method = function_of(definition, "attribution")(model, **needs)
    return method
