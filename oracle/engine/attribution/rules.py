"""This module holds DeepLIFT's rules.

Each rule replaces an operation's gradient by a multiplier that carries its whole change back. A rule is built from a
call on the reference, and later handles the matching call on real inputs.
"""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

from oracle.engine.calls import Call, DivergedError, is_activation

Operation = Callable[[Tensor], Tensor]

ELEMENTWISE = frozenset(
    """relu6 hardtanh leaky_relu prelu rrelu elu selu celu gelu silu mish hardswish hardsigmoid sigmoid tanh
    log_sigmoid softplus softsign tanhshrink hardshrink softshrink threshold clamp clip clamp_min clamp_max
    abs exp log log1p erf sqrt rsqrt square pow reciprocal rdiv sin cos""".split()  # noqa: SIM905
)
MOST_ROUNDING = 0.02  # as a share of a value; it applies to 16-bit types
MAXIMA = frozenset({"amax", "amin", *(f"{kind}max_pool{n}d" for kind in ("", "adaptive_") for n in (1, 2, 3))})
RULED = frozenset({"mul", "multiply", "relu", "max", *ELEMENTWISE, *MAXIMA})  # every name that `rule_for` knows


class DeepLiftRule(Protocol):
    def __init__(self, call: Call) -> None: ...

    def apply(self, call: Call) -> Any: ...


def rule_for(call: Call) -> type[DeepLiftRule] | None:
    if (name := call.name) not in RULED or not is_activation(call.argument(0, "input")):
        return None
    second = call.argument(1, "other")
    if is_activation(second):
        return Product if name in ("mul", "multiply") else None
    if name == "relu":
        return Relu
    if name in ELEMENTWISE:
        return Rescale
    if name in MAXIMA:
        return Maximum
    if name == "max" and isinstance(call.argument(1, "dim"), int):
        return MaximumWithIndices
    return None


class Rescale:
    """The rescale rule divides the output's change by the input's. Where the input hardly moved, it takes the slope."""

    def __init__(self, call: Call) -> None:
        self.before = call.argument(0, "input").detach().clone().requires_grad_()
        after = call.on(self.before.clone())
        [self.slope] = torch.autograd.grad(after.sum(), self.before)
        self.before, self.after = self.before.detach(), after.detach()
        # Under this, the quotient would be mostly rounding error.
        limits = torch.finfo(after.dtype)
        self.too_close = min(1000 * limits.eps, MOST_ROUNDING) * (self.before.abs() + self.after.abs())
        self.damping = self.too_close.square().clamp(min=limits.tiny**0.75)
        self.damped_slope = self.slope * self.damping

    def apply(self, call: Call) -> Any:
        return _Elementwise.apply(_matched(call.argument(0, "input"), self.before), call.on, self)

    def run(self, inputs: Tensor, operation: Operation) -> tuple[Tensor, Tensor]:
        moved = inputs - self.before  # first, as the operation may be in place
        outputs = operation(inputs)
        # This blends the quotient into the slope, which costs a third of choosing between them.
        above = torch.addcmul(self.damped_slope, outputs - self.after, moved)
        return outputs, above.div_(torch.addcmul(self.damping, moved, moved))


class Relu:
    """This is the rescale rule for ReLU, as (relu(x) + relu(r)) / (|x| + |r|).

    That form subtracts nothing, so it needs no special case for an input close to its reference.
    """

    def __init__(self, call: Call) -> None:
        before = call.argument(0, "input").detach()
        self.size = before.abs().add_(torch.finfo(before.dtype).tiny)
        self.after = before.relu()

    def apply(self, call: Call) -> Any:
        return _Elementwise.apply(_matched(call.argument(0, "input"), self.size), call.on, self)

    def run(self, inputs: Tensor, operation: Operation) -> tuple[Tensor, Tensor]:
        size = inputs.abs().add_(self.size)
        outputs = operation(inputs)
        return outputs, torch.div(outputs + self.after, size, out=size)


class _Elementwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, operation: Operation, rule: Rescale | Relu) -> Tensor:
        outputs, multiplier = rule.run(inputs, operation)
        context.save_for_backward(multiplier)
        if outputs is inputs:
            context.mark_dirty(inputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        [multiplier] = context.saved_tensors
        return multiplier.mul_(gradient), None, None


class Maximum:
    """The maximum rule credits a window's rise to its winner in the input, and a fall to its winner in the reference.

    That winner moved at least as far as the window did, so no multiplier passes 1. Overlapping windows add up.
    """

    def __init__(self, call: Call) -> None:
        self.before = call.argument(0, "input").detach().clone()

    def apply(self, call: Call) -> Any:
        return self.through(call, call.on, lowest=call.name == "amin")

    def through(self, call: Call, operation: Operation, *, lowest: bool = False) -> Any:
        return _Selection.apply(_matched(call.argument(0, "input"), self.before), self.before, operation, lowest)


class MaximumWithIndices(Maximum):
    def apply(self, call: Call) -> Any:
        indices = call.on(call.argument(0, "input").detach()).indices
        return torch.return_types.max((self.through(call, lambda inputs: call.on(inputs).values), indices))


class _Selection(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, before: Tensor, operation: Operation, lowest: bool) -> Tensor:
        with torch.enable_grad():
            context.ends = [end.detach().requires_grad_() for end in (inputs, before.expand_as(inputs))]
            context.results = [operation(end) for end in context.ends]
        context.moved, context.lowest = inputs - before, lowest
        result: Tensor = context.results[0].detach().clone()
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        change = context.results[0] - context.results[1]
        shares = [gradient * change.clamp(min=0), gradient * change.clamp(max=0)]
        by_input, by_reference = torch.autograd.grad(
            context.results, context.ends, shares[:: -1 if context.lowest else 1]
        )
        # Where an input did not move, nothing was routed to it, and 0 / 0 stands for 0.
        return by_input.add_(by_reference).div_(context.moved).nan_to_num_(0, 0, 0), None, None, None


class Product:
    """The product rule covers two activations multiplied together, as in squeeze-and-excitation.

    Each factor's multiplier is the other's midpoint between input and reference, which is exact.
    """

    def __init__(self, call: Call) -> None:
        self.before = [factor.detach().clone() for factor in _factors(call)]

    def apply(self, call: Call) -> Any:
        first, second = (_matched(factor, before) for factor, before in zip(_factors(call), self.before, strict=True))
        product = _Product.apply(first, second, *self.before)
        return first.copy_(product) if call.function.__name__ in ("mul_", "multiply_") else product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, first: Tensor, second: Tensor, first_before: Tensor, second_before: Tensor) -> Tensor:
        context.save_for_backward((first + first_before) / 2, (second + second_before) / 2)
        return first * second

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        first, second = context.saved_tensors
        return (gradient * second).sum_to_size(first.shape), (gradient * first).sum_to_size(second.shape), None, None


def _factors(call: Call) -> tuple[Tensor, Tensor]:
    return call.argument(0, "input"), call.argument(1, "other")


def _matched(value: Tensor, recorded: Tensor) -> Tensor:
    """Return `value`, or raise DivergedError unless each of its images has the shape recorded for the reference."""
    if value.shape != recorded.shape and recorded.shape != (1, *value.shape[1:]):
        raise DivergedError
    return value
