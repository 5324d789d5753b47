import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from oracle.engine.acceleration.fast_model import FastModel
from tests.support.networks import settled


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
