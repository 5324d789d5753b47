"""This module holds the rules for attention and for norms, which DeepLIFT has none for.

Each rule holds a factor at its value for this image: the attention weights, or the norm's scale. That makes the
operation an affine map. The reference went through another such map, and what the two maps' difference adds to the
score is counted apart, so that the evidence can still be checked to add up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from oracle.engine.calls import Call, is_activation, tensors_in

# These give attention weights or a norm's scale, where a model spells attention or a norm out in its own code.
FACTORS = frozenset({"softmax", "rsqrt", "sqrt", "var", "std", "norm", "linalg_norm", "linalg_vector_norm"})
PRODUCTS = frozenset({"mul", "multiply", "matmul", "bmm", "einsum"})
QUOTIENTS = frozenset({"div", "divide", "true_divide", "truediv"})

AffineMap = Callable[[Tensor], Any]


@dataclass(frozen=True)
class Held:
    """A held operation passes `carrier` through an affine map, and no evidence through anything else."""

    carrier: Tensor
    through: AffineMap


Holder = Callable[[Call], Held]


def holder_for(call: Call, is_factor: Callable[[Tensor], bool]) -> Holder | None:
    """Return the rule for a call, or None. `is_factor` tells whether a tensor comes from one of FACTORS."""
    if call.name in BY_NAME:
        return BY_NAME[call.name] if any(map(is_activation, call.tensors())) else None
    if call.name not in PRODUCTS | QUOTIENTS:
        return None
    operands = [tensor for tensor in call.tensors() if is_activation(tensor)]
    if len(operands) != 2:
        return None
    if call.name in QUOTIENTS or is_factor(operands[1]):
        return _first_operand
    return _second_operand if is_factor(operands[0]) or call.name not in ("mul", "multiply") else None


def _first_operand(call: Call) -> Held:
    return _operand(call, 0)


def _second_operand(call: Call) -> Held:
    return _operand(call, 1)


def _operand(call: Call, position: int) -> Held:
    operands = [tensor for tensor in call.tensors() if is_activation(tensor)]
    carrier, factor = operands[position], operands[1 - position].detach().clone()
    function = getattr(torch, call.name, call.function)  # the form that is not in place

    def through(value: Tensor) -> Any:
        args, kwargs = tree_map_only(
            Tensor, lambda each: value if each is carrier else factor if each is operands[1 - position] else each,
            (call.args, call.kwargs),
        )  # fmt: skip
        return function(*args, **kwargs)

    return Held(carrier, through)


def _attention(call: Call) -> Held:
    """Hold the attention weights, by passing no gradient to the queries, the keys or the mask."""
    args, kwargs = tree_map_only(Tensor, Tensor.detach, (call.args, call.kwargs))
    if call.name == "scaled_dot_product_attention" and len(args) == 3 and not _has_options(kwargs):
        # The weights are used three times, and the fused operation would compute them each time.
        queries, keys, _ = args
        scale = queries.shape[-1] ** -0.5 if kwargs.get("scale") is None else kwargs["scale"]
        return Held(call.args[2], ((queries * scale) @ keys.mT).softmax(-1).matmul)

    def through(value: Tensor) -> Any:
        if len(args) > 2:
            return call.function(*args[:2], value, *args[3:], **kwargs)
        return call.function(*args, **kwargs | {"value": value})

    return Held(call.argument(2, "value"), through)


def _has_options(kwargs: dict[str, Any]) -> bool:
    return any(isinstance(value, Tensor) or value for name, value in kwargs.items() if name != "scale")


def _layer_norm(call: Call) -> Held:
    axes = range(-len(call.argument(1, "normalized_shape")), 0)
    weight, bias, epsilon = call.argument(2, "weight"), call.argument(3, "bias"), call.argument(4, "eps", 1e-5)
    return _normalising(call, lambda values: values, tuple(axes), weight, bias, epsilon)


def _rms_norm(call: Call) -> Held:
    axes, epsilon = range(-len(call.argument(1, "normalized_shape")), 0), call.argument(3, "eps")
    epsilon = torch.finfo(call.argument(0, "input").dtype).eps if epsilon is None else epsilon
    return _normalising(
        call, lambda values: values, tuple(axes), call.argument(2, "weight"), None, epsilon, centred=False
    )


def _group_norm(call: Call) -> Held:
    weight, bias, epsilon = call.argument(2, "weight"), call.argument(3, "bias"), call.argument(4, "eps", 1e-5)
    return _by_groups(call, call.argument(1, "num_groups"), weight, bias, epsilon)


def _instance_norm(call: Call) -> Held:
    inputs = call.argument(0, "input")
    if not call.argument(5, "use_input_stats", True):  # with stored statistics it is affine already
        return Held(inputs, call.on)
    weight, bias, epsilon = call.argument(3, "weight"), call.argument(4, "bias"), call.argument(7, "eps", 1e-5)
    return _by_groups(call, inputs.shape[1], weight, bias, epsilon)


def _unit_length(call: Call) -> Held:
    inputs = call.argument(0, "input")
    length = inputs.detach().norm(call.argument(1, "p", 2.0), call.argument(2, "dim", 1), keepdim=True)
    return Held(inputs, lambda values: values / length.clamp(min=call.argument(3, "eps", 1e-12)))


def _by_groups(call: Call, groups: int, weight: Tensor | None, bias: Tensor | None, epsilon: float) -> Held:
    by_channel = (-1, *[1] * (call.argument(0, "input").dim() - 2))
    weight, bias = (None if each is None else each.view(by_channel) for each in (weight, bias))
    return _normalising(call, lambda values: values.reshape(len(values), groups, -1), (-1,), weight, bias, epsilon)


def _normalising(
    call: Call,
    grouped: Callable[[Tensor], Tensor],
    axes: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    *,
    centred: bool = True,
) -> Held:
    """Hold the scale of a norm over the `axes` of `grouped(input)`."""

    def deviations(values: Tensor) -> Tensor:
        values = grouped(values)
        return values - values.mean(tuple(axes), keepdim=True) if centred else values

    inputs = call.argument(0, "input")
    own = deviations(inputs)
    scale = (own.detach().square().mean(tuple(axes), keepdim=True) + epsilon).rsqrt()

    def through(values: Tensor) -> Tensor:
        values = ((own if values is inputs else deviations(values)) * scale).reshape(values.shape)
        values = values if weight is None else values * weight
        return values if bias is None else values + bias

    return Held(inputs, through)


def first_tensor(result: object) -> Tensor:
    return tensors_in(result)[0]


BY_NAME: dict[str, Holder] = {
    "scaled_dot_product_attention": _attention,
    "multi_head_attention_forward": _attention,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": _group_norm,
    "instance_norm": _instance_norm,
    "normalize": _unit_length,
}
