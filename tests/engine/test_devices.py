"""Choosing a device, its arithmetic, and batches that fit its memory."""

import copy
import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from oracle.core.errors import InputError, is_device_fault
from oracle.core.robustness.settings import AttackSettings
from oracle.engine import batching, device_check, devices
from oracle.engine.batching import Batcher
from oracle.engine.host import on_host
from oracle.engine.models import training
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.precision import full_precision
from oracle.engine.robustness.evaluation import evaluate
from oracle.engine.robustness.hardening import harden
from oracle.engine.robustness.targets import image_target
from oracle.engine.runs.scheduling import Scheduler
from tests.support.commands import python
from tests.support.files import png
from tests.support.networks import classifier

CPU = torch.device("cpu")
NO_MEMORY = [
    torch.OutOfMemoryError("Tried to allocate 2.00 GiB"),
    RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB, other allocations: 1 MB, max allowed: 9.07 GB)"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    RuntimeError("GET was unable to find an engine to execute this computation"),
    RuntimeError("Invalid buffer size: 14.00 GB"),
]


@given(st.integers(0, 40), st.integers(1, 50), st.integers(1, 50), st.sampled_from(NO_MEMORY))
def test_each_item_is_done_once_and_in_order_whatever_fits(count, size, room, error):
    def work(batch):
        if len(batch) > room:
            raise error
        return list(batch)

    batcher = Batcher(size)
    assert [item for batch in batcher.map(work, range(count)) for item in batch] == list(range(count))
    assert 2 * batcher.size > min(size, room)


@pytest.mark.parametrize(("error", "tries"), [(RuntimeError("shapes differ"), [4]), (NO_MEMORY[1], [4, 2, 1])])
def test_another_error_and_one_item_that_does_not_fit_are_raised(error, tries):
    seen = []

    def work(batch):
        seen.append(len(batch))
        raise error

    with pytest.raises(RuntimeError):
        Batcher(4).map(work, range(4))
    assert seen == tries


@pytest.mark.slow
def test_batches_are_sized_by_what_a_backward_pass_keeps(monkeypatch):
    monkeypatch.setattr(batching, "memory_of", lambda device: 8 * 2**30)
    monkeypatch.setattr(batching, "inputs_in_a_batch", lambda *_, **__: 4096)
    model, kept = classifier(ARCHITECTURES["cifar-resnet50"].build(10)), {}

    def keep(tensor):
        if not isinstance(tensor, nn.Parameter):
            kept[tensor.data_ptr()] = tensor.nbytes
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model(model.mean_image().requires_grad_())
    assert 2**30 < Batcher.fitting(model, model.mean_image()).size * sum(kept.values()) < 2.1 * 2**30
    assert Batcher.fitting(classifier(), model.mean_image()).size == 4096


def cramped(model, room):
    def refuse(layer, inputs):
        if len(inputs[0]) > room:
            raise NO_MEMORY[1]

    model.register_forward_pre_hook(refuse)
    return model


@pytest.mark.slow
def test_evaluating_and_hardening_go_on_in_little_memory():
    def target(room):
        labels = ["abcd"[at % 4] for at in range(40)]
        return image_target(cramped(classifier(), room), CPU, list(map(str, range(40))), labels, png)

    settings = AttackSettings(epsilon=0.3, steps=2, repeats=2)
    roomy, small = (evaluate(target(room), settings).trial.attempts for room in (1000, 3))
    assert roomy.success.any()
    assert sorted(zip(small.input, small.success, strict=True)) == sorted(zip(roomy.input, roomy.success, strict=True))
    assert harden(target(3), list("abcd"), settings, epochs=1, fresh=True).result["added"] > 0


def test_a_training_step_in_parts_is_the_step_of_the_whole_batch():
    torch.manual_seed(0)
    start = classifier(nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 4))).requires_grad_(True)
    images, labels, weights = torch.rand(63, 3, 32, 32), torch.arange(63) % 4, []
    for room in (64, 10):
        torch.manual_seed(0)
        training.fit(model := cramped(copy.deepcopy(start), room), images, labels, 1, lambda *_: None)
        weights.append(model.network[1].weight.grad)
    torch.testing.assert_close(*weights)


def test_training_asks_cudnn_for_repeatable_kernels():
    seen, model = [], classifier().requires_grad_(True)
    training.fit(
        model, torch.rand(4, 3, 32, 32), torch.arange(4), 1, lambda *_: seen.append(torch.backends.cudnn.deterministic)
    )
    assert (seen, torch.backends.cudnn.deterministic) == ([True], False)


def test_another_thread_gets_the_device_while_one_works_on_the_host():
    scheduler, other_ran = Scheduler(CPU, batched=True), threading.Event()
    waiting = threading.Event()

    def draw(item):
        waiting.set()
        return other_ran.wait(10)

    first = scheduler.submit(lambda: scheduler.on_device(lambda batch: on_host(draw, batch), [0, 1]))
    assert waiting.wait(10)
    scheduler.on_device(lambda batch: [other_ran.set()], [0])
    assert first.result() == [True, True]
    scheduler.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'; torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.set_float32_matmul_precision('medium'); torch.backends.cudnn.benchmark = True",
    ],
)
def test_tf32_is_off_inside_and_the_programs_flags_are_back_after(setting):
    done = python(f"""
import torch
from oracle.engine.precision import full_precision
{setting}
b = torch.backends
flags = lambda: [*(each.fp32_precision for each in (b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul)), b.cudnn.benchmark]
before = flags()
with full_precision():
    inside = flags()
print(set(inside) <= {{"ieee", "none", False}}, inside != before, flags() == before)
""")
    assert done.stdout.split() == ["True"] * 3, done.stderr


def test_the_flags_hold_until_the_last_user_leaves():
    first, second = full_precision(), full_precision()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    between = torch.backends.cudnn.conv.fp32_precision
    second.__exit__(None, None, None)
    assert (between, torch.backends.cudnn.conv.fp32_precision) == ("ieee", "tf32")


@pytest.fixture
def machine(monkeypatch):
    """Give the test a machine whose accelerators are named, each with the error that its first kernel raises."""
    ones = torch.ones

    def describe(**errors):
        def made(*size, device):
            if error := errors[str(device).replace(":", "")]:
                raise RuntimeError(error)
            return ones(*size)

        monkeypatch.setattr(torch.cuda, "device_count", lambda: sum("cuda" in name for name in errors))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in errors)
        monkeypatch.setattr(torch, "ones", lambda *size, **how: (made if len(size) == 4 else ones)(*size, **how))

    return describe


TOO_NEW = "CUDA error: no kernel image is available for execution on the device\nMore advice."


@pytest.mark.parametrize(
    ("errors", "chosen", "warnings"),
    [
        ({}, "cpu", 0),
        ({"mps": ""}, "mps", 0),
        ({"cuda0": TOO_NEW}, "cpu", 1),
        ({"cuda0": TOO_NEW, "cuda1": ""}, "cuda:1", 1),
    ],
)
def test_auto_takes_the_first_device_that_computes(machine, errors, chosen, warnings):
    machine(**errors)
    said = []
    assert str(devices.pick_device("auto", said.append)) == chosen
    assert ["has no kernels for this card" in each for each in said] == [True] * warnings


def test_the_check_names_a_card_that_cannot_be_used(machine):
    machine(cuda0=TOO_NEW)
    with pytest.raises(InputError, match=r"'cuda:0' cannot be used: torch .* has no kernels .* In use: CPU"):
        device_check.check_device("auto")
    with pytest.raises(InputError, match="Try cpu, or auto"):
        device_check.check_device("cuda:0")


def test_the_check_refuses_a_device_that_disagrees_with_the_cpu(monkeypatch):
    found, _ = device_check._decision(CPU)
    assert 0 < np.mean(found.masks.numpy()) < 0.5
    wrong = type(found)(found.labels, found.probabilities, ~found.masks)
    monkeypatch.setattr(device_check, "pick_device", lambda *_: torch.device("xpu"))
    monkeypatch.setattr(device_check, "_decision", lambda device: (found if device == CPU else wrong, 0))
    with pytest.raises(InputError, match=r"XPU disagrees with the CPU: the masks' IoU is 0\.00"):
        device_check.check_device("auto")


def test_only_cudas_own_errors_count_as_faults_of_the_device():
    wrapped = InputError("The model does not run.")
    wrapped.__cause__ = RuntimeError("CUDA error: device-side assert triggered")
    others = [torch.OutOfMemoryError("CUDA out of memory."), InputError("There is no file 'CUDA error'."), None]
    assert (is_device_fault(wrapped), any(map(is_device_fault, others))) == (True, False)
