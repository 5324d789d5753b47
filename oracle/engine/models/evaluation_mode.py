"""This module puts the modules that a user's function calls into evaluation mode, and only for that call."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import ParamSpec, TypeVar

from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

Given = ParamSpec("Given")
Result = TypeVar("Result")


def in_evaluation_mode(function: Callable[Given, Result]) -> Callable[Given, Result]:
    """Wrap a function whose modules are out of sight. In training mode, a call would overwrite their statistics.

    They are found as it runs, up to its first call that succeeds. It must not be called twice at once.
    """
    training: list[nn.Module] = []
    are_known = False

    def call(*arguments: Given.args, **options: Given.kwargs) -> Result:
        nonlocal are_known
        thread = threading.get_ident()

        def note(module: nn.Module, inputs: object) -> None:
            if threading.get_ident() == thread:
                training.extend(found := [layer for layer in module.modules() if layer.training])
                _set_training(found, False)

        _set_training(training, False)
        try:
            with nullcontext() if are_known else register_module_forward_pre_hook(note):
                result = function(*arguments, **options)
        finally:
            _set_training(training, True)
        are_known = True
        return result

    return call


def _set_training(layers: list[nn.Module], is_training: bool) -> None:
    for layer in layers:
        layer.training = is_training
