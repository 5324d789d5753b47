"""A pretend accelerator, whose tensors say that they are on it and keep real values on the CPU.

It refuses what a GPU would: an operation that mixes devices, NumPy's view of a device tensor, and, as Apple's GPUs do,
64-bit floats. Torch cannot forget a backend, so it needs a process of its own:

    python -m tests.support.pretend_device MODULE [ARGUMENTS]
"""

import runpy
import sys
from functools import partial

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

NAME = "pretend"
aten = torch.ops.aten
COPIES = {aten._to_copy.default, aten.copy_.default}
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}
_libraries = []


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("The pretend device has no float64.")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=f"{NAME}:0", **layout)
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, *args, **kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.on_cpu})"

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        is_weight = isinstance(self, torch.nn.Parameter)
        return memo.setdefault(id(self), torch.nn.Parameter(copy, self.requires_grad) if is_weight else copy)

    def tolist(self):
        return self.on_cpu.tolist()


def _run(operation, *args, **kwargs):
    checked = (args[0], args[2:]) if operation in INDEXING and isinstance(args[0], OnDevice) else (args, kwargs)
    on_host = [each for each in tree_leaves(checked) if isinstance(each, torch.Tensor) and each.is_cpu and each.dim()]
    if on_host and operation not in COPIES:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}.")
    inner_args, inner_kwargs = tree_map(_on_cpu, (args, kwargs))
    result = operation(*inner_args, **inner_kwargs)
    target = args[0].device if operation is aten.copy_.default else kwargs.get("device")
    if target is not None and target.type == "cpu":
        return result
    return return_and_correct_aliasing(operation, args, kwargs, tree_map_only(torch.Tensor, OnDevice, result))


def _on_cpu(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.on_cpu if isinstance(value, OnDevice) else value


class _Module(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def get_rng_state(self, device):
        return torch.get_rng_state()

    def set_rng_state(self, state, device):
        """Random values come from the CPU's generator, which torch restores by itself."""

    def synchronize(self, device=None):
        """Every operation has ended by the time that it returns."""


def install():
    _setup_privateuseone_for_python_backend(NAME, _Module())
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    _libraries.append(factories := torch.library.Library("aten", "IMPL"))
    for name in ("empty.memory_format", "empty_strided", "arange.start_step", "eye.m"):
        packet, _, overload = name.partition(".")
        operation = getattr(getattr(aten, packet), overload or "default")
        factories.impl(name, partial(_run, operation), "PrivateUse1")
    factories.impl("_copy_from", lambda source, target, waits=False: _copied(source, target), "PrivateUse1")
    _libraries.append(others := torch.library.Library("_", "IMPL"))
    others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for name in ("conv2d", "linear", "matmul", "scaled_dot_product_attention"):
        factories.impl(name, partial(_autocast, getattr(aten, name).default), "AutocastPrivateUse1")


def _autocast(operation, *args, **kwargs):
    with torch.autocast(NAME, enabled=False):
        return operation(*tree_map_only(torch.Tensor, torch.Tensor.bfloat16, args), **kwargs)


def _copied(source, target):
    _on_cpu(target).copy_(_on_cpu(source))
    return target


if __name__ == "__main__":
    install()
    sys.modules["django"] = None  # a machine with a GPU may have no Django
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__")
