"""This package applies the mutations that `oracle.core.mutations` defines to batches of images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from oracle.core.errors import InputError
from oracle.core.mutations import Mutation, Parameters, mutation_named
from oracle.engine.attacks import Model
from oracle.engine.attribution.explainer import Decisions
from oracle.engine.definitions import function_of
from oracle.engine.mutations.affine import Movement
from oracle.engine.mutations.style import Styles
from oracle.engine.tensors import rounded


@dataclass(frozen=True)
class Mutated:
    images: Tensor
    movement: Movement | None  # where a geometric mutation moved the pixels, so that masks can be mapped back


@dataclass(frozen=True)
class Mutator:
    model: Model
    fill: Tensor  # the image that shows where a moved image leaves a gap
    styles: Styles
    decide: Callable[[Tensor], Decisions] | None = None  # for the mutations that look at masks

    def prepare(self, name: str) -> None:
        """Load a mutation's function and what it needs, so that a failed download stops a run at its start."""
        mutation = mutation_named(name)
        function_of(mutation, "mutations")
        self._needs_of(mutation, labels=None)

    def mutate(self, name: str, images: Tensor, labels: Tensor, parameters: Sequence[Parameters]) -> Mutated:
        """Mutate (N, C, H, W) images. `labels` are the model's own predictions, which the attacks push away from."""
        mutation = mutation_named(name)
        if mutation.geometric:
            movement = Movement.of(name, parameters, images)
            return Mutated(rounded(movement.forward(images - self.fill) + self.fill), movement)
        function = function_of(mutation, "mutations")
        return Mutated(rounded(function(images, parameters, **self._needs_of(mutation, labels))), None)

    def _needs_of(self, mutation: Mutation, labels: Tensor | None) -> dict[str, object]:
        suppliers: dict[str, Callable[[], object]] = {
            "model": lambda: self.model,
            "labels": lambda: labels,
            "fill": lambda: self.fill,
            "decide": lambda: self._decide_for(mutation),
            "styles": lambda: self.styles,
            "style_loss": lambda: self.styles.loss(),
        }
        return {need: suppliers[need]() for need in mutation.needs}

    def _decide_for(self, mutation: Mutation) -> Callable[[Tensor], Decisions]:
        if self.decide is None:
            raise InputError(f"{mutation.title} looks at masks, so its Mutator needs an explainer's `decide`.")
        return self.decide
