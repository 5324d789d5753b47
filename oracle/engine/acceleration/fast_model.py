"""This module speeds up an unmodified model: it folds each batch norm into its convolution, and packs weights once."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from oracle.engine.acceleration.convolution import FixedConvolution, Geometry, suits_packing
from oracle.engine.acceleration.packing_check import packing_fault
from oracle.engine.calls import Call, DivergedError, Interceptor, logits_of, tensors_in
from oracle.engine.precision import is_native

logger = logging.getLogger(__name__)

WEIGHTED = (torch.conv2d, F.linear)
LEAST_PACKED_WEIGHTS = 2**15  # a smaller linear map gains less than the detour costs


@dataclass(frozen=True)
class _Shortcut:
    run: Callable[[Tensor], Tensor]
    folded_mean: Tensor | None = None  # identifies the batch norm that `run` already includes


class _PackingError(Exception):
    """A packed convolution cannot be trusted to give what plain torch gives."""


class FastModel:
    """A fast model gives a module's logits, with gradients for the input alone. Several threads may call it at once."""

    def __init__(self, module: nn.Module, example: Tensor) -> None:
        self.module = module
        with torch.no_grad():
            with _Survey(module) as survey:
                module(example.clone())
            self.is_coarse = survey.is_coarse  # whether the model computes in 16 bits
            try:
                self._shortcuts = survey.shortcuts(pack=True)
            except _PackingError as fault:
                logger.warning(
                    "Packed convolutions failed their check under torch %s (%s). Using plain torch, which is slower.",
                    torch.__version__,
                    fault,
                )
                self._shortcuts = survey.shortcuts(pack=False)

    def __call__(self, inputs: Tensor) -> Tensor:
        with _Replay(self._shortcuts) as replay:
            output = self.module(inputs.clone())  # a model may overwrite its input
        replay.require_norm_done()
        return logits_of(output)

    def logits(self, inputs: Tensor) -> Tensor:
        """Return the logits as a call does, but run the plain module if it branches on its input."""
        try:
            return self(inputs)
        except DivergedError:
            return logits_of(self.module(inputs.clone()))


class _Survey(Interceptor):
    """A survey finds each convolution and linear map with stored weights, and which results go only to a batch norm."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._stored = {id(tensor) for tensor in (*module.parameters(), *module.buffers())}
        self._convolutions: list[tuple[Call, Tensor]] = []
        self._linear_maps: list[tuple[Call, Tensor]] = []
        self._norms: dict[int, Call] = {}
        self.is_coarse = False
        self._uses: Counter[int] = Counter()
        self._kept: list[Tensor] = []  # an id is only unique while its tensor lives

    def handle(self, call: Call) -> Any:
        result = call.run()
        if tensors_in(result) or call.name == "setitem":
            self._kept += call.tensors()
            self._uses.update(map(id, call.tensors()))
        self.is_coarse |= isinstance(result, Tensor) and result.dtype in (torch.bfloat16, torch.float16)
        if call.function is torch.conv2d and self._has_stored_weights(call) and result.dim() == 4:
            self._convolutions.append((call, result))
        elif call.function is F.linear and self._has_stored_weights(call) and call.argument(1, "weight").dim() == 2:
            self._linear_maps.append((call, result))
        elif call.function is F.batch_norm and self._has_stored_weights(call) and not call.argument(5, "training"):
            self._norms[id(call.argument(0, "input"))] = call
        return result

    def shortcuts(self, *, pack: bool) -> dict[int, _Shortcut]:
        """Return each operation's replacement by the id of its weight. With `pack`, a failed check raises."""
        found = {
            id(call.argument(1, "weight")): replaced(call, output, pack)
            for replaced, calls in ((self._convolution, self._convolutions), (_linear_map, self._linear_maps))
            for call, output in calls
            if self._uses[id(call.argument(1, "weight"))] == 1 and not isinstance(call.argument(4, "padding"), str)
        }
        return {key: shortcut for key, shortcut in found.items() if shortcut}

    def _has_stored_weights(self, call: Call) -> bool:
        return all(id(tensor) in self._stored for tensor in call.tensors()[1:])

    def _convolution(self, call: Call, output: Tensor, pack: bool) -> _Shortcut | None:
        weight, bias = call.argument(1, "weight"), call.argument(2, "bias")
        norm = self._norms.get(id(output)) if self._uses[id(output)] == 1 else None
        mean = None
        if norm:
            mean, variance = norm.argument(1, "running_mean"), norm.argument(2, "running_var")
            scale, shift, epsilon = norm.argument(3, "weight"), norm.argument(4, "bias"), norm.argument(7, "eps", 1e-5)
            weight, bias = fuse_conv_bn_weights(weight, bias, mean, variance, epsilon, scale, shift)
        geometry = Geometry(
            stride=_both_ways(call.argument(3, "stride", 1)),
            padding=_both_ways(call.argument(4, "padding", 0)),
            dilation=_both_ways(call.argument(5, "dilation", 1)),
            groups=call.argument(6, "groups", 1),
        )
        sizes = call.argument(0, "input").shape, output.shape
        return _Shortcut(_prepared(weight, bias, geometry, sizes, output.dtype, pack), mean)


def _linear_map(call: Call, output: Tensor, pack: bool) -> _Shortcut | None:
    """Run a map over tokens as a packed 1 x 1 convolution, and keep a classifier's head in its weights' precision."""
    weight, bias = call.argument(1, "weight"), call.argument(2, "bias")
    if output.dim() <= 2:  # in bfloat16, close logits would tie
        head = partial(_in_type, partial(F.linear, weight=weight, bias=bias), weight.dtype, weight.dtype)
        return None if output.dtype == weight.dtype else _Shortcut(head)
    if not (pack and suits_packing(weight)) or (weight.numel() < LEAST_PACKED_WEIGHTS and output.dtype == weight.dtype):
        return None
    tokens = output.numel() // len(weight)
    sizes = torch.Size((1, weight.shape[1], 1, tokens)), torch.Size((1, len(weight), 1, tokens))
    convolve = _prepared(weight[..., None, None], bias, Geometry(), sizes, output.dtype, pack)

    def run(inputs: Tensor) -> Tensor:
        row = inputs.reshape(1, 1, -1, inputs.shape[-1]).permute(0, 3, 1, 2)
        return convolve(row).permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)

    return _Shortcut(run)


def _prepared(
    weight: Tensor, bias: Tensor | None, geometry: Geometry, sizes: tuple[Any, Any], dtype: torch.dtype, pack: bool
) -> Callable[[Tensor], Tensor]:
    """Return a convolution whose values are of the type `dtype`.

    A processor that lacks the type computes on the rounded values in 32 bits, as one that has it does inside.
    """
    inner = dtype if is_native(dtype, weight.device) else torch.float32
    is_mixed = dtype != weight.dtype
    weight, bias = weight.detach().to(dtype).to(inner), None if bias is None else bias.detach().to(dtype).to(inner)
    with torch.autocast("cpu", enabled=False):
        if pack and (fault := packing_fault(weight, bias, geometry)):
            raise _PackingError(fault)
        convolution = FixedConvolution(weight, bias, geometry, sizes, pack=pack)
    return partial(_in_type, convolution, dtype, inner) if is_mixed else convolution


def _in_type(operation: Callable[[Tensor], Tensor], outer: torch.dtype, inner: torch.dtype, inputs: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, enabled=False):
        return operation(inputs.to(outer).to(inner)).to(outer)


class _Replay(Interceptor):
    def __init__(self, shortcuts: dict[int, _Shortcut]) -> None:
        super().__init__()
        self._shortcuts = shortcuts
        self._awaiting_norm: dict[int, tuple[Tensor, Tensor]] = {}

    def handle(self, call: Call) -> Any:
        if call.function in WEIGHTED and (shortcut := self._shortcuts.get(id(call.argument(1, "weight")))):
            with torch._C.DisableTorchFunction():  # no other interceptor needs the steps inside
                output = shortcut.run(call.argument(0, "input"))
            if shortcut.folded_mean is not None:
                self._awaiting_norm[id(output)] = output, shortcut.folded_mean
            return output
        if call.function is F.batch_norm and (awaiting := self._awaiting_norm.pop(id(call.argument(0, "input")), None)):
            output, mean = awaiting
            if call.argument(1, "running_mean") is not mean:
                raise DivergedError
            return output
        if call.function is Tensor.view:
            try:
                return call.run()
            except RuntimeError:  # activations are channels-last here, which the model did not expect
                return Tensor.reshape(*call.args, **call.kwargs)
        return call.run()

    def require_norm_done(self) -> None:
        if self._awaiting_norm:
            raise DivergedError


def _both_ways(value: Any) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value[0], value[-1])
