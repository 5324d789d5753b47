"""This module copies a model, so that the copy can be hooked, moved and put into evaluation mode."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

Copied = TypeVar("Copied")
Model = TypeVar("Model", bound=nn.Module)


def own_copy(thing: Copied, *modules: nn.Module) -> Copied:
    """Copy an object that is or holds these modules. Every module in the copy is in evaluation mode.

    The copy shares the memory of their weights, and asks for no gradients of them.
    """
    shared: dict[int, object] = {}
    for layer in (layer for module in modules for layer in module.modules()):
        if not isinstance(layer, torch.jit.ScriptModule):
            shared |= _stand_ins(layer)
    with torch.no_grad():  # TorchScript clones its weights, and the clones would keep a graph
        copied = copy.deepcopy(thing, memo := dict(shared))
    for key, each in memo.items():
        for layer in each.modules() if isinstance(each, nn.Module) and key not in shared else ():
            layer.training = False  # a network may override `train` to stay in training
    return copied


def in_double(model: Model) -> Model:
    """Return a copy that computes in 64 bits. It is on the CPU, as some accelerators have no such type."""
    return own_copy(model, model).cpu().double()


def unwrapped(network: nn.Module) -> nn.Module:
    """Remove the wrappers that change nothing but the keys, and that get in the way of reading inner layers."""
    is_parallel = isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel)
    inner = network.module if is_parallel else getattr(network, "_orig_mod", None)
    return unwrapped(inner) if isinstance(inner, nn.Module) else network


def _stand_ins(layer: nn.Module) -> dict[int, object]:
    found: dict[int, object] = {id(buffer): buffer.detach().clone() for buffer in layer.buffers(recurse=False)}
    for weight in layer.parameters(recurse=False):
        if not nn.parameter.is_lazy(weight):
            found[id(weight)] = nn.Parameter((weight.clone() if weight.is_inference() else weight).detach(), False)
    for name, value in vars(layer).items():
        if isinstance(value, Tensor) and value.grad_fn:  # as weight norm keeps one, which deepcopy refuses
            found[id(value)] = value.detach()
        elif name not in _USUAL and not isinstance(value, Tensor) and not _can_be_copied(value, layer):
            found[id(value)] = value
    return found


def _can_be_copied(value: object, owner: nn.Module) -> bool:
    """Tell whether deepcopy takes an attribute. It refuses a lock, an open file, or a list of recorded activations."""
    try:
        copy.deepcopy(value, {id(layer): layer for layer in owner.modules()})
    except Exception:  # each kind of object refuses in its own way
        return False
    return True


_USUAL = frozenset(vars(nn.Module()))
