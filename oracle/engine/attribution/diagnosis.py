"""This module names the operations in a model that DeepLIFT cannot pass through."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from oracle.engine.attribution.rules import rule_for
from oracle.engine.calls import Call, Interceptor, is_activation, tensors_in


def operations_without_rule(module: nn.Module, example: Tensor) -> list[str]:
    """Return the names of the model's nonlinear operations that have no DeepLIFT rule.

    Linear operations need no rule. Each call is tested for linearity, so no list of them has to be kept.
    """
    inputs = example.detach().requires_grad_()
    with torch.enable_grad(), _Diagnosis(inputs) as diagnosis:
        module(inputs.clone())
    return sorted(diagnosis.found)


class _Diagnosis(Interceptor):
    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.found: set[str] = set()
        self._cleared: set[tuple[object, tuple[bool, ...]]] = set()
        self._generator = torch.Generator().manual_seed(0)
        # Weights can have gradients too, so what comes from the image is followed by hand.
        self._from_image = {id(inputs): inputs}

    def handle(self, call: Call) -> Any:
        varying = tuple(id(tensor) in self._from_image for tensor in call.tensors())
        if not any(varying):
            return call.run()
        has_rule = rule_for(call) is not None
        result = call.run()
        outputs = [tensor for tensor in tensors_in(result) if is_activation(tensor)]
        self._from_image |= {id(tensor): tensor for tensor in outputs}
        if outputs and not has_rule and call.name not in self.found and (call.function, varying) not in self._cleared:
            if self._is_linear(call):
                self._cleared.add((call.function, varying))
            else:
                self.found.add(call.name)
        return result

    @torch.no_grad()
    def _is_linear(self, call: Call) -> bool:
        """Tell whether a call is linear: halfway between two random inputs, it must give the mean of their results."""
        ends = {
            id(tensor): torch.randn((2, *tensor.shape), generator=self._generator).to(tensor)
            for tensor in call.tensors()
            if id(tensor) in self._from_image
        }

        def result_at(position: float) -> Tensor:
            def stand_in(tensor: Tensor) -> Tensor:
                pair = ends.get(id(tensor))
                return tensor.clone() if pair is None else torch.lerp(pair[0], pair[1], position)

            args, kwargs = tree_map_only(Tensor, stand_in, (call.args, call.kwargs))
            return tensors_in(call.function(*args, **kwargs))[0]

        try:
            start, middle, end = map(result_at, (0.0, 0.5, 1.0))
        except RuntimeError:  # a view that depends on the layout; the completeness check still applies
            return True
        # Loose enough for reduced-precision matrix units; a real curve misses by far more.
        rounding = 1e-6 + 2 * torch.finfo(middle.dtype).eps * (start.abs() + end.abs()).max()
        return bool((start + end - 2 * middle).abs().max() <= 1e-2 * (start - end).abs().max() + rounding)
