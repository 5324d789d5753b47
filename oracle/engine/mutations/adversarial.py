from collections.abc import Sequence

from torch import Tensor

from oracle.core.mutations import Parameters
from oracle.engine.attacks import Model, carlini_wagner, signed_gradient_attack
from oracle.engine.tensors import per_image, seeded_noise


def attack(name: str, model: Model, images: Tensor, labels: Tensor, parameters: Sequence[Parameters]) -> Tensor:
    steps = parameters[0]["steps"]
    if name == "cw":
        constant, rate = per_image(parameters, "constant", images).flatten(), parameters[0]["learning_rate"]
        return carlini_wagner(model, images, labels, constant=constant, steps=steps, learning_rate=rate)
    may_move = seeded_noise(parameters, (1, *images.shape[2:]), images) < per_image(parameters, "share", images)
    epsilon = may_move * per_image(parameters, "epsilon", images) / 255
    start = 2 * seeded_noise(parameters, images.shape[1:], images, stream=1) - 1 if name == "pgd" else None
    return signed_gradient_attack(model, images, labels, epsilon=epsilon, steps=steps, start=start)
