import copy

import pytest
import timm
import torch
import torchvision
from captum.attr import DeepLift
from torch import nn
from torch.nn import functional as F

from oracle.core.errors import InputError
from oracle.core.readers.samples import sample_crops
from oracle.engine import IncompleteAttributionError, deeplift
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.tensors import to_tensor
from tests.support.networks import settled, tiny

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_complete(model, inputs, reference=None):
    """Assert that the attributions add up to the change in the logit, by the model's own plain forward pass."""
    reference = torch.randn_like(inputs[:1]) * 0.3 if reference is None else reference
    with torch.no_grad():
        changes = model(inputs.clone()) - model(reference.clone())
    targets = changes.abs().argmax(1)
    totals = deeplift(model, inputs, reference, targets).sum((1, 2, 3))
    torch.testing.assert_close(totals, changes.gather(1, targets[:, None])[:, 0], rtol=1e-3, atol=0)


class Around(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.first, self.second = step, nn.Conv2d(3, 6, 3), nn.Conv2d(6, 6, 3)
        self.head = nn.LazyLinear(3)
        self(torch.zeros(1, 3, 16, 16))
        self.eval()

    def forward(self, inputs):
        hidden = self.step(4 * self.second(self.step(4 * self.first(inputs))))
        return self.head(hidden.contiguous().view(len(inputs), -1))


def ignoring_the_result(hidden):
    hidden.relu_()
    return hidden


def gated_in_place(hidden):
    hidden = hidden.clone()
    hidden *= hidden.mean((2, 3), keepdim=True).sigmoid()
    return hidden


STEPS = {
    "reused module": nn.ReLU(),
    "in place": nn.ReLU(inplace=True),
    "result ignored": ignoring_the_result,
    "functional": F.relu,
    "keyword": lambda x: torch.relu(input=x),
    "relu6": nn.ReLU6(inplace=True),
    "gelu": F.gelu,
    "silu": nn.SiLU(inplace=True),
    "hardswish": nn.Hardswish(),
    "prelu": nn.PReLU(),
    "tanh": torch.tanh,
    "clamp": lambda x: x.clamp(min=0, max=1),
    "written-out swish": lambda x: x * torch.sigmoid(x),
    "written-out gelu": lambda x: 0.5 * x * (1 + torch.erf(x / 2**0.5)),
    "squeeze and excite": gated_in_place,
    "overlapping pool": lambda x: F.max_pool2d(x.relu(), 3, 1, 1),
    "ceiling pool": nn.MaxPool2d(3, 2, ceil_mode=True),
    "adaptive pool": nn.AdaptiveMaxPool2d(5),
    "channel maximum": lambda x: x + x.max(1, keepdim=True)[0] - x.amin(1, keepdim=True),
    "batch mixed with channels": lambda x: x.reshape(-1, *x.shape[2:]).relu().reshape(x.shape),
    "batch moved": lambda x: x.transpose(0, 1).relu().transpose(0, 1),
}


@pytest.mark.parametrize("step", STEPS)
def test_complete_through(step):
    assert_complete(Around(STEPS[step]), torch.randn(3, 3, 16, 16))


NETWORKS = {
    **{name: lambda name=name: timm.create_model(name) for name in ("mobilenetv2_100", "efficientnet_b0")},
    **{
        f"torchvision {name}": lambda name=name: torchvision.models.get_model(name)
        for name in ("resnet50", "mobilenet_v2", "densenet121")
    },
    "torchvision vgg16": lambda: nn.Sequential(
        torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"]), nn.Flatten()
    ),
    "inception_v3": lambda: timm.create_model("inception_v3"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_complete_on_unmodified_architectures(name):
    network = NETWORKS[name]()
    if "vgg" in name:  # the features alone: its 120 million classifier weights only add time
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
    side = 96 if name == "inception_v3" else 64  # Inception-V3 needs at least 75 pixels
    assert_complete(settled(network, side), torch.randn(2, 3, side, side))


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_complete_on_the_trainable_networks(name):
    framing, network = ARCHITECTURES[name].framing, ARCHITECTURES[name].build(10)
    network = settled(network) if framing.channels == 3 else network.eval()
    assert_complete(network, torch.randn(2, framing.channels, framing.height, framing.width))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_complete_on_pretrained_resnets_and_real_photographs(pretrained, name):
    model = pretrained(name)
    images = to_tensor([model.framing.frame(data) for data in list(sample_crops().values())[::7]], "cpu")
    assert_complete(model, images, model.mean_image())


def test_equal_to_captum_where_captum_is_right():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AvgPool2d(2), nn.Conv2d(4, 4, 3), nn.Tanh()]
    model = settled(nn.Sequential(*layers, nn.Flatten(), nn.Linear(100, 3)), 16)
    inputs, reference, targets = torch.randn(3, 3, 16, 16), torch.randn(1, 3, 16, 16), torch.tensor([0, 2, 1])
    with pytest.warns(UserWarning, match="hooks"):
        expected = DeepLift(model).attribute(inputs.clone().requires_grad_(), reference, targets)
    torch.testing.assert_close(deeplift(model, inputs, reference, targets), expected, rtol=1e-3, atol=1e-6)


def test_a_pool_credits_the_pixel_that_won():
    model = nn.Sequential(nn.MaxPool2d((1, 2)), nn.Flatten()).eval()
    reference, inputs = torch.tensor([[[[0.0, 2]]]]), torch.tensor([[[[5.0, 1]]], [[[1.0, -3]]]])
    assert deeplift(model, inputs, reference, torch.tensor([0, 0])).flatten(1).tolist() == [[3, 0], [0, -1]]


def test_an_image_equal_to_the_reference_gets_zeros():
    assert not deeplift(tiny(), torch.ones(1, 3, 32, 32), torch.ones(1, 3, 32, 32), torch.tensor([0])).any()


@pytest.mark.parametrize(
    ("step", "name"),
    [(lambda x: x.softmax(1), "softmax"), (nn.GroupNorm(2, 6), "group_norm"), (lambda x: x @ x.mT, "matmul")],
)
def test_an_operation_without_a_rule_is_named(step, name):
    with pytest.raises(IncompleteAttributionError, match=f"no rule for {name}\\."):
        assert_complete(Around(step), torch.randn(2, 3, 16, 16))


def test_a_model_that_branches_on_its_input_is_refused():
    model = Around(lambda x: x.relu() if x.std() > 1 else x.tanh())
    with pytest.raises(IncompleteAttributionError, match="depend on the image"):
        deeplift(model, 5 * torch.randn(1, 3, 16, 16), torch.zeros(1, 3, 16, 16), torch.tensor([0]))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_model_and_the_inputs_are_left_as_they_were(mode):
    model, inputs = nn.Sequential(nn.ReLU(inplace=True), tiny()).eval(), torch.randn(2, 3, 32, 32)
    state, before = copy.deepcopy(model.state_dict()), inputs.clone()
    with mode():
        assert deeplift(model, inputs, torch.zeros(1, 3, 32, 32), torch.tensor([0, 1])).any()
    torch.testing.assert_close((model.state_dict(), inputs), (state, before), rtol=0, atol=0)
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


def test_a_model_in_training_mode_is_refused():
    with pytest.raises(InputError, match="training mode"):
        deeplift(tiny().train(), torch.zeros(1, 3, 32, 32), torch.zeros(1, 3, 32, 32), torch.tensor([0]))
