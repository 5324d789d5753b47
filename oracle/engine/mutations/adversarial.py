"""These mutations attack the model. All images of a batch take the first one's number of steps."""

from collections.abc import Sequence

from torch import Tensor

from oracle.core.mutations import Parameters
from oracle.engine.attacks import Model, carlini_wagner, signed_gradient_attack
from oracle.engine.tensors import per_image, seeded_noise


def signed_gradient(
    images: Tensor, parameters: Sequence[Parameters], *, model: Model, labels: Tensor, start: Tensor | None = None
) -> Tensor:
    """Apply FGSM with one step, or BIM with more. Only a random `share` of each image's pixels may move."""
    may_move = seeded_noise(parameters, (1, *images.shape[2:]), images) < per_image(parameters, "share", images)
    epsilon = may_move * per_image(parameters, "epsilon", images) / 255
    return signed_gradient_attack(model, images, labels, epsilon=epsilon, steps=parameters[0]["steps"], start=start)


def projected_gradient(images: Tensor, parameters: Sequence[Parameters], *, model: Model, labels: Tensor) -> Tensor:
    """Apply PGD, which is BIM from a random start."""
    start = 2 * seeded_noise(parameters, images.shape[1:], images, stream=1) - 1
    return signed_gradient(images, parameters, model=model, labels=labels, start=start)


def carlini_wagner_l2(images: Tensor, parameters: Sequence[Parameters], *, model: Model, labels: Tensor) -> Tensor:
    constant = per_image(parameters, "constant", images).flatten()
    steps, rate = parameters[0]["steps"], parameters[0]["learning_rate"]
    return carlini_wagner(model, images, labels, constant=constant, steps=steps, learning_rate=rate)
