"""This module intercepts the torch calls that a model makes, through a TorchFunctionMode."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves


class DivergedError(Exception):
    """The model took another path than the one that was recorded."""


@dataclass(frozen=True, slots=True)
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        """Return the operation's name, which is the same for its functional, method and in-place forms."""
        return getattr(self.function, "__name__", "").strip("_")

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def on(self, value: Tensor) -> Any:
        """Run the same call with another first argument."""
        if self.args:
            return self.function(value, *self.args[1:], **self.kwargs)
        return self.function(**self.kwargs | {"input": value})

    def tensors(self) -> list[Tensor]:
        return tensors_in((self.args, self.kwargs))


class Interceptor(TorchFunctionMode):
    """An interceptor passes every torch call on this thread to `handle` while it is entered. The model is untouched."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return self.handle(Call(func, args, kwargs or {}))

    def handle(self, call: Call) -> Any:
        raise NotImplementedError


def tensors_in(nested: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


def is_activation(value: object) -> bool:
    """Tell whether a value was computed in this pass, unlike a weight or a constant."""
    return isinstance(value, Tensor) and value.grad_fn is not None and torch.is_grad_enabled()


def logits_of(output: Any) -> Tensor:
    """Return the class scores from whatever a classifier returns."""
    if not isinstance(output, Tensor):
        output = output["logits"] if isinstance(output, dict) and "logits" in output else tensors_in(output)[0]
    logits: Tensor = output
    return logits
