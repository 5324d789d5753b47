from types import SimpleNamespace

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from oracle.engine.acceleration import packing_check, winograd
from oracle.engine.acceleration.convolution import PRIVATE_OPERATIONS, suits_packing
from oracle.engine.acceleration.fast_model import FastModel
from tests.support.networks import classifier, settled, tiny


@pytest.fixture(autouse=True)
def _no_unexpected_fallback(caplog):
    """Fail on a warning that the test did not clear, since plain torch would pass every comparison here."""
    yield
    assert [record.getMessage() for record in caplog.get_records("call")] == []


def assert_same_as_plain(model, inputs, example=None):
    fast = FastModel(model, torch.zeros_like(inputs[:1]) if example is None else example)
    results = []
    for function in (fast.logits, model):
        leaf = inputs.clone().requires_grad_()
        outputs = function(leaf)
        weights = torch.arange(outputs.numel()).view(outputs.shape).sin()
        results.append((outputs, torch.autograd.grad((outputs * weights).sum(), leaf)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def both_ways(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(
    kernel=both_ways(1, 5),
    stride=both_ways(1, 3),
    padding=both_ways(0, 3),
    size=both_ways(9, 14),
    groups=st.sampled_from([1, 2, 4]),
    dilation=st.sampled_from([1, 1, 2]),
    batch=st.sampled_from([1, 1, 2]),
)
@example(kernel=(7, 7), stride=(2, 2), padding=(3, 3), size=(14, 13), groups=1, dilation=1, batch=1)
@example(kernel=(2, 5), stride=(3, 3), padding=(0, 3), size=(13, 9), groups=1, dilation=1, batch=1)
def test_any_convolution_gives_torchs_outputs_and_gradients(kernel, stride, padding, size, groups, dilation, batch):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(4, 8, kernel, stride, padding, dilation, groups)).eval()
    assert_same_as_plain(model, torch.randn(batch, 4, *size))


class Wired(nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.conv, self.norm, self.wiring = nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), wiring

    def forward(self, inputs):
        return self.wiring(self, inputs).view(len(inputs), -1)


def test_batch_norm_is_folded_only_where_that_changes_nothing():
    for wiring in (
        lambda net, x: net.norm(net.conv(x)),
        lambda net, x: net.norm(hidden := net.conv(x)) + hidden,
        lambda net, x: net.norm(net.conv(x).relu_()),
        lambda net, x: net.conv(net.norm(net.conv(x))),
    ):
        assert_same_as_plain(settled(Wired(wiring)), torch.randn(1, 3, 8, 8))


def test_a_branch_that_skips_its_batch_norm_falls_back_to_the_plain_model():
    model = settled(Wired(lambda net, x: net.conv(x) if x.mean() > 1 else net.norm(net.conv(x))))
    assert_same_as_plain(model, torch.randn(1, 3, 8, 8) + 3)


@pytest.fixture
def private(monkeypatch):
    """Give the test a copy of torch's private operations to alter, and no earlier check to rely on."""
    if not suits_packing(torch.zeros(1)):
        pytest.skip("convolutions are not packed on this machine")
    operations = SimpleNamespace(**{name: getattr(torch.ops.mkldnn, name) for name in PRIVATE_OPERATIONS})
    monkeypatch.setattr(torch.ops, "mkldnn", operations)
    packing_check._fault_of.cache_clear()
    yield operations
    packing_check._fault_of.cache_clear()


def alter_results(private, alter):
    real = private._convolution_pointwise.default
    private._convolution_pointwise = SimpleNamespace(default=lambda *arguments: alter(real(*arguments)))


def assert_falls_back(caplog, cause):
    assert_same_as_plain(tiny(), torch.randn(1, 3, 32, 32))
    [warning] = caplog.records
    assert (warning.levelname, cause in warning.message, "Using plain torch" in warning.message) == (
        "WARNING",
        True,
        True,
    )
    caplog.clear()


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda result: result * 1.001, "forward pass differs"),
        (lambda result: result * torch.nan, "forward pass differs"),
        (lambda result: result.double(), "forward pass differs"),
        (lambda result: result[:, :1] if result.shape[1] == 8 else result, "forward pass differs"),
        (lambda result: -result if result.shape[1] == 3 else result, "backward pass differs"),
        (lambda result: 1 / 0, "raised ZeroDivisionError"),
    ],
    ids=["slightly off", "NaN", "type", "shape", "backward only", "raises"],
)
def test_a_faulty_private_convolution_falls_back_to_plain_torch(private, caplog, alter, cause):
    alter_results(private, alter)
    assert_falls_back(caplog, cause)


def test_a_fault_in_one_kind_of_convolution_falls_back_to_plain_torch(private, caplog):
    real = private._reorder_convolution_weight

    def wrong_with_a_stride(weight, padding, stride, *rest):
        return real(weight if stride == (1, 1) else -weight, padding, stride, *rest)

    private._reorder_convolution_weight = wrong_with_a_stride
    assert_falls_back(caplog, "forward pass differs")


def test_wrongly_packed_weights_fall_back_to_plain_torch(private, caplog):
    real = private._reorder_convolution_weight
    private._reorder_convolution_weight = lambda weight, *rest: real(weight.flip(3), *rest)
    assert_falls_back(caplog, "forward pass differs")


def test_a_changed_signature_falls_back_to_plain_torch(private, caplog):
    private._reorder_convolution_weight = lambda weight: weight
    assert_falls_back(caplog, "raised TypeError")


@pytest.mark.parametrize("name", PRIVATE_OPERATIONS)
def test_a_missing_private_operation_falls_back_to_plain_torch(private, caplog, name):
    delattr(private, name)
    assert_falls_back(caplog, f"has no {name}")


def test_sound_operations_are_checked_once_and_then_used(private):
    calls, model, inputs = [], tiny(), torch.randn(1, 3, 32, 32)
    alter_results(private, lambda result: calls.append(1) or result)
    random_state = torch.get_rng_state()
    FastModel(model, inputs)
    checked = len(calls)
    FastModel(model, inputs)(inputs)
    assert (checked > 0, len(calls) - checked) == (True, 2)
    assert torch.equal(torch.get_rng_state(), random_state)


@given(size=st.tuples(st.integers(1, 6), st.integers(7, 42)), has_bias=st.booleans(), batch=st.sampled_from([1, 2]))
@settings(max_examples=15)
@example(size=(14, 14), has_bias=True, batch=1)
def test_winograds_method_gives_torchs_outputs_and_gradients(size, has_bias, batch):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(128, 136, 3, padding=1, bias=has_bias), nn.Softplus()).eval()
    inputs = torch.randn(batch, 128, *size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "SUITS_PROCESSOR", True)
        assert_same_as_plain(model, inputs, inputs)


def test_a_fault_in_winograds_method_falls_back_to_plain_torch(private, caplog, monkeypatch):
    monkeypatch.setattr(winograd, "SUITS_PROCESSOR", True)
    monkeypatch.setattr(winograd, "POINTS", (0, 1, *winograd.POINTS[2:]))  # the bias then goes to the wrong product
    assert_same_as_plain(nn.Sequential(nn.Conv2d(128, 128, 3, padding=1)).eval(), torch.randn(1, 128, 14, 14))
    assert ["forward pass differs" in record.message for record in caplog.records] == [True]
    caplog.clear()


@pytest.mark.parametrize("shape", [(1, 5, 200), (1, 3, 4, 200), (2, 5, 200)])
def test_a_linear_map_over_tokens_gives_torchs_outputs_and_gradients(shape):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(200, 180), nn.ReLU(inplace=True), nn.Linear(180, 200, bias=False)).eval()
    assert_same_as_plain(model, torch.randn(shape).transpose(0, 1).contiguous().transpose(0, 1))


def test_a_processor_with_bfloat16_gets_packed_weights_of_that_type(private, monkeypatch):
    types = set()

    def convolve(inputs, weight, bias, padding, stride, dilation, groups, *_):
        types.update((inputs.dtype, weight.dtype))
        return nn.functional.conv2d(inputs, weight, bias, stride, padding, dilation, groups)

    private._is_mkldnn_bf16_supported = lambda: True
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    private._reorder_convolution_weight = lambda weight, *_: weight
    private._convolution_pointwise = SimpleNamespace(default=convolve)
    model, images = classifier(), torch.rand(1, 3, 32, 32, requires_grad=True)
    [exact] = torch.autograd.grad(model(images)[0, 0], images)
    model.precision = "bfloat16"
    [found] = torch.autograd.grad(FastModel(model, images.detach())(images)[0, 0], images)
    assert types == {torch.bfloat16}
    assert torch.cosine_similarity(found.flatten(), exact.flatten(), 0) > 0.95
