"""This module runs the passes that read evidence at inner layers: one on the reference, and one on each batch.

Nothing before the first chosen layer takes part in the backward pass.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.held_rules import FACTORS, Holder, first_tensor, holder_for
from oracle.engine.attribution.rules import DeepLiftRule, rule_for
from oracle.engine.calls import Call, DivergedError, Interceptor, is_activation, tensors_in

_current: ContextVar["_Pass | None"] = ContextVar("layer_pass", default=None)


def watch(layer: nn.Module, name: str) -> None:
    """Hook a layer for good. The hook does nothing outside this module's passes, so threads can share the model."""

    def hook(module: nn.Module, inputs: object, output: object) -> None:
        if (running := _current.get()) and name in running.names:
            running.reach(first_tensor(output))

    layer.register_forward_hook(hook)


@dataclass(frozen=True)
class _HeldStep:
    hold: Holder
    carrier: Tensor  # on the reference, as is the result
    result: Tensor


@dataclass
class Reading:
    """A reading holds one layer's activations and multipliers, and the part of the score that bypasses them."""

    activations: Tensor
    multipliers: Tensor | None = None
    shares: list[Tensor] = field(default_factory=list)  # (N,) for each held operation before the next layer


class _Pass(Interceptor):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names, self.readings = names, list[Reading]()
        self._anchor = torch.zeros((), requires_grad=True)
        self._softmax: tuple[Tensor, Tensor] | None = None

    def run(self, model: FastModel, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the model's output, and each class's score: its logit less the mean of all logits."""
        token = _current.set(self)
        try:
            with torch.enable_grad(), self:
                output = model(images.detach())
        finally:
            _current.reset(token)
        if len(self.readings) != len(self.names):
            raise DivergedError
        logits = self._softmax[0] if self._softmax and self._softmax[1] is output else output
        with torch.enable_grad():
            return output.detach(), logits - logits.mean(1, keepdim=True)

    def reach(self, output: Tensor) -> None:
        reading = Reading(output.detach().clone())
        if not self.readings:
            output.add_(self._anchor)  # in place, as a folded batch norm knows its convolution's output by identity
        if output.requires_grad:
            output.register_hook(partial(setattr, reading, "multipliers"))
        self.readings.append(reading)

    def handle(self, call: Call) -> Any:
        if not self.readings:
            return call.run()
        result = self.step(call)
        if call.name == "softmax":
            self._softmax = call.argument(0, "input"), result
        return result

    def step(self, call: Call) -> Any:
        raise NotImplementedError


class ReferencePass(_Pass):
    """The reference pass chooses a rule for each operation, and keeps what the rule needs."""

    def __init__(self, model: FastModel, names: Sequence[str], reference: Tensor) -> None:
        super().__init__(names)
        self.steps: list[tuple[Callable[..., Any], DeepLiftRule | _HeldStep | None]] = []
        self._factors: dict[int, Tensor] = {}
        self.scores = self.run(model, reference)[1].detach()
        self._factors, self._softmax = {}, None

    def step(self, call: Call) -> Any:
        if hold := holder_for(call, lambda tensor: id(tensor) in self._factors):
            carrier = hold(call).carrier.detach().clone()
            result = call.run()
            self.steps.append((call.function, _HeldStep(hold, carrier, first_tensor(result).detach().clone())))
            return result
        if _may_have_rule(call):
            rule = rule_for(call)
            self.steps.append((call.function, rule(call) if rule else None))
        sources = [tensor for tensor in call.tensors() if is_activation(tensor)]
        result = call.run()
        if sources and (call.name in FACTORS or all(id(tensor) in self._factors for tensor in sources)):
            self._factors |= {id(tensor): tensor for tensor in tensors_in(result)}
        return result


class ImagePass(_Pass):
    """An image pass applies the reference's rules in their order."""

    def __init__(self, reference: ReferencePass, images: int) -> None:
        super().__init__(reference.names)
        self._steps: Iterator[tuple[Callable[..., Any], Any]] = iter(reference.steps)
        self._images = images

    def back_from(self, scores: Tensor) -> None:
        """Fill in the readings' multipliers and shares, for (N,) scores."""
        if scores.requires_grad:
            torch.autograd.grad(scores, self._anchor, torch.ones_like(scores), allow_unused=True)

    def step(self, call: Call) -> Any:
        if not _may_have_rule(call):
            return call.run()
        function, rule = next(self._steps, (None, None))
        if function != call.function:
            raise DivergedError
        if not isinstance(rule, _HeldStep):
            return rule.apply(call) if rule else call.run()
        held, shares, images = rule.hold(call), self.readings[-1].shares, self._images
        result = held.through(held.carrier)
        if (output := first_tensor(result)).requires_grad:
            with torch.no_grad():
                gap = first_tensor(held.through(_repeated(rule.carrier, held.carrier.shape)))
                gap = gap - _repeated(rule.result, output.shape)
            axis = _batch_axis(rule.result.shape, output.shape)
            output.register_hook(lambda gradient: shares.append(totals((gradient * gap).movedim(axis, 0), images)))
        is_in_place = call.function.__name__.endswith("_") and not call.function.__name__.endswith("__")
        return call.args[0].copy_(result) if is_in_place else result


def totals(values: Tensor, images: int) -> Tensor:
    """Return each image's sum in at least 32 bits, as (N,). The first axis holds the images, or their windows."""
    values = values.unflatten(0, (images, -1))  # flattening would copy values that are stored channels-last
    return values.sum(tuple(range(1, values.dim())), dtype=torch.promote_types(values.dtype, torch.float32))


def _may_have_rule(call: Call) -> bool:
    """Tell whether a call is one that the passes count. Other calls, such as a packed convolution's, may differ."""
    return bool(rule_for(call) or holder_for(call, lambda tensor: True))


def _batch_axis(single: torch.Size, batched: torch.Size) -> int:
    differing = [axis for axis, (one, many) in enumerate(zip(single, batched, strict=False)) if one != many]
    if len(single) != len(batched) or len(differing) > 1 or any(batched[at] % single[at] for at in differing):
        raise DivergedError
    return differing[0] if differing else 0


def _repeated(recorded: Tensor, shape: torch.Size) -> Tensor:
    """Repeat a value of the reference for each image, along whichever axis holds the images or their windows."""
    axis = _batch_axis(recorded.shape, shape)
    return (
        recorded.expand(shape)
        if recorded.shape[axis] in (1, shape[axis])
        else torch.cat([recorded] * (shape[axis] // recorded.shape[axis]), axis)
    )
