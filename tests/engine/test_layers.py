"""Evidence at inner layers: finding the layers, the rules, and the check that it adds up."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import timm
import torch
import torchvision
from captum.attr import LayerDeepLift
from torch import nn
from torch.nn import functional as F

from oracle.core.errors import InputError
from oracle.core.explanation import DEFAULT_EXPLANATION, Explanation
from oracle.core.imaging.images import Framing
from oracle.engine.attribution import held_rules
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.attribution.layer_search import readable_layers
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.small import lenet5
from tests.support.networks import SMALL, classifier, settled

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def framed(network, height=32, width=32, channels=3):
    return Classifier(network, Preprocessing(Framing(height, width, channels))).eval()


def named(model, layers):
    return Explainer(model, Explanation("layers", "regions", layers=layers))


def evidence(explainer, images):
    """Each layer's cells, from one pass over the whole batch. It raises unless they add up."""
    return explainer._attribute.read(images)[1]


def expected(multipliers, activations):
    """From (N, cells, channels) values."""
    return (multipliers * (activations - activations.median(1, keepdim=True).values)).sum(2)


class Around(nn.Module):
    """A small network with one operation between its second convolution and its head."""

    def __init__(self, operation):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 8, 4, 2, 1), nn.Conv2d(8, 8, 4, 2, 1)
        self.operation, self.head = operation, nn.Linear(8 * 64, 5)

    def forward(self, pixels):
        return self.head(self.operation(self.second(self.first(pixels))).flatten(1))


def test_a_relu_network_s_evidence_comes_from_captum_s_multipliers():
    layers = [nn.Conv2d(3, 6, 4, 4), nn.ReLU(), nn.Conv2d(6, 6, 3), nn.ReLU(), nn.Flatten(), nn.Linear(216, 4)]
    model, images = framed(nn.Sequential(*layers)), torch.rand(3, 3, 32, 32)
    [found] = evidence(named(model, "1"), images)
    centring = nn.Linear(4, 4, bias=False)
    centring.weight.data = torch.eye(4) - 1 / 4
    with warnings.catch_warnings(action="ignore"):
        multipliers = LayerDeepLift(nn.Sequential(model, centring), layers[2], multiply_by_inputs=False).attribute(
            images.requires_grad_(), model.mean_image(), model(images).argmax(1), attribute_to_layer_input=True
        )
    activations = layers[1](layers[0](images))
    wanted = expected(multipliers.flatten(2).mT, activations.flatten(2).mT)
    torch.testing.assert_close(found.flatten(1), wanted.detach(), atol=1e-6, rtol=1e-4)


def by_hand(query, key, value):
    return (query @ key.mT / 8**0.5).softmax(-1) @ value


class Attending(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.patches, self.tokens, self.attend = nn.Conv2d(3, 8, 4, 4), nn.Identity(), attend
        self.norm, self.qkv, self.head = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 4)
        nn.init.normal_(self.norm.weight)
        nn.init.normal_(self.norm.bias)

    def forward(self, pixels):
        tokens = self.tokens(self.patches(pixels).flatten(2).mT)
        return self.head((tokens + self.attend(*self.qkv(self.norm(tokens)).chunk(3, -1))).mean(1))


@pytest.mark.parametrize("attend", [F.scaled_dot_product_attention, by_hand])
def test_attention_and_layer_norm_are_held_as_in_a_plain_linearised_copy(attend):
    network, images = Attending(attend), torch.rand(3, 3, 32, 32)
    [found] = evidence(named(framed(network), "tokens"), images)
    tokens = network.patches(images).flatten(2).mT
    scale = (tokens.var(2, correction=0, keepdim=True) + 1e-5).rsqrt().detach()
    normed = (tokens - tokens.mean(2, keepdim=True)) * scale * network.norm.weight + network.norm.bias
    query, key, value = network.qkv(normed).chunk(3, -1)
    logits = network.head((tokens + by_hand(query.detach(), key.detach(), value)).mean(1))
    torch.testing.assert_close(logits, network(images))
    [multipliers] = torch.autograd.grad((logits.amax(1) - logits.mean(1)).sum(), tokens)
    torch.testing.assert_close(found.flatten(1), expected(multipliers, tokens).detach(), atol=1e-7, rtol=1e-3)


def with_random_weights(norm):
    for weight in norm.parameters():
        nn.init.normal_(weight)
    return norm


OPERATIONS = {
    "group norm": lambda: with_random_weights(nn.GroupNorm(2, 8)),
    "instance norm": lambda: with_random_weights(nn.InstanceNorm2d(8, affine=True)),
    "instance norm with stored statistics": lambda: nn.InstanceNorm2d(8, track_running_stats=True),
    "layer norm": lambda: with_random_weights(nn.LayerNorm((8, 8, 8))),
    "rms norm": lambda: with_random_weights(nn.RMSNorm(8)),
    "unit length": lambda: F.normalize,
    "a norm by division": lambda: lambda x: (x - x.mean(1, keepdim=True)) / (x.std(1, keepdim=True) + 0.1),
    "a norm by rsqrt": lambda: lambda x: x * (x.pow(2).mean(1, keepdim=True) + 1e-3).rsqrt(),
    "a norm in place": lambda: lambda x: (x + 1).div_(x.norm(dim=1, keepdim=True) + 1),
    "a gate": lambda: lambda x: x * x.mean((2, 3), keepdim=True).sigmoid(),
    "silu in place": lambda: nn.SiLU(inplace=True),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_rule_keeps_the_logits_and_adds_up(name):
    model, images = framed(Around(OPERATIONS[name]())), torch.rand(3, 3, 32, 32)
    explainer = named(model, "first,second")
    assert all(cells.any() for cells in evidence(explainer, images))
    torch.testing.assert_close(explainer.attribute(images).logits, model(images).detach(), atol=1e-5, rtol=1e-4)


def test_the_check_fails_without_a_rule_and_the_fallbacks_say_why(monkeypatch):
    monkeypatch.delitem(held_rules.BY_NAME, "group_norm")
    model = framed(Around(nn.GroupNorm(2, 8)))
    with pytest.raises(InputError, match="no rule for group_norm"):
        named(model, "first")
    explainer = Explainer(framed(Around(lambda x: F.group_norm(x, 2))), DEFAULT_EXPLANATION)
    assert (explainer.method, explainer.layers) == ("integrated-gradients", [])
    assert explainer.note.startswith(
        "Evidence at inner layers cannot explain this model: it has no rule for group_norm."
    )
    assert explainer.note.endswith("Integrated Gradients was used instead.")


def test_one_image_whose_evidence_does_not_add_up_stops_its_batch():
    network = Around(lambda x: torch.maximum(x, 3 * x - 8))  # linear until an activation passes 4
    explainer, images = Explainer(framed(network), DEFAULT_EXPLANATION), torch.rand(3, 3, 32, 32)
    assert (explainer.method, len(explainer.decide(images).masks)) == ("layers", 3)
    images[1] *= 100
    with pytest.raises(InputError, match="Evidence at inner layers cannot explain this model"):
        explainer.decide(images)


def test_a_network_without_a_grid_falls_back_to_the_pixels_and_says_so():
    explainer = Explainer(framed(nn.Sequential(nn.Flatten(), nn.Linear(3072, 4))), DEFAULT_EXPLANATION)
    assert (explainer.method, "none of its layers gives a grid" in explainer.note) == ("deeplift", True)


@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_final_softmax_changes_no_mask(ending):
    network, images = lenet5(10), torch.rand(2, 1, 28, 28)
    plain, ended = (
        Explainer(framed(each, 28, 28, 1), DEFAULT_EXPLANATION) for each in (network, nn.Sequential(*network, ending))
    )
    assert ended.layers == plain.layers == ["2", "5"]
    torch.testing.assert_close(ended.attribute(images).maps, plain.attribute(images).maps, atol=1e-2, rtol=1e-3)


def torchvision_vit():
    network = torchvision.models.VisionTransformer(64, 8, 4, 2, 16, 32, num_classes=5)
    nn.init.normal_(network.heads.head.weight)
    return network


SWIN = {"embed_dim": 8, "depths": (1, 1, 2, 1), "num_heads": (1, 1, 2, 2), "window_size": 2, "img_size": 64}
ARCHITECTURES = {
    "resnet": (lambda: settled(timm.create_model("resnet10t"), 64), ["layer2", "layer3"]),
    "vit": (lambda: timm.create_model("test_vit", img_size=64, patch_size=8), ["blocks.2", "blocks.3", "blocks.4"]),
    "torchvision's vit": (torchvision_vit, ["encoder.layers.encoder_layer_1", "encoder.layers.encoder_layer_2"]),
    "swin": (
        lambda: timm.create_model("swin_tiny_patch4_window7_224", **SWIN),
        ["layers.1", "layers.2.downsample", "layers.2.blocks.0", "layers.2"],
    ),
    "convnext": (
        lambda: timm.create_model("test_convnext", ls_init_value=1.0),
        ["stages.1", "stages.2.blocks.0", "stages.2.blocks.1", "stages.2.blocks.2", "stages.2"],
    ),
}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_layers_are_found_in_unmodified_models_and_a_batch_agrees_with_single_images(name):
    build, layers = ARCHITECTURES[name]
    model, images = framed(build(), 64, 64), torch.rand(2, 3, 64, 64)
    explainer = Explainer(model, DEFAULT_EXPLANATION)
    assert (explainer.note, explainer.layers) == ("", layers)
    together, alone = explainer.attribute(images).maps, [explainer.attribute(each).maps for each in images.split(1)]
    torch.testing.assert_close(together, torch.cat(alone), atol=0.05, rtol=0.01)
    assert not any(layer._forward_hooks for layer in model.modules())
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


class Corner(nn.Module):
    """Its first class is the brightness of a patch at rows 4 to 7 and columns 36 to 39, in any layout."""

    def __init__(self, layout):
        super().__init__()
        self.patches, self.laid_out, self.layout = nn.Conv2d(3, 5, 4, 4), nn.Identity(), layout
        nn.init.constant_(self.patches.weight, 0.1)

    def forward(self, pixels):
        there, back = self.layout
        score = back(self.laid_out(there(self.patches(pixels))))[:, :, 1, 9].sum(1)
        return torch.stack([score, -score], 1)


@pytest.mark.parametrize(
    "layout",
    [
        (lambda x: x, lambda x: x),
        (lambda x: x.permute(0, 2, 3, 1), lambda x: x.permute(0, 3, 1, 2)),
        (lambda x: x.flatten(2).mT, lambda x: x.mT.unflatten(2, (8, 12))),
        (lambda x: F.pad(x.flatten(2), (1, 0)), lambda x: x[..., 1:].unflatten(2, (8, 12))),
    ],
)
def test_evidence_is_drawn_where_it_lies_in_every_layout_of_a_wide_image(layout):
    image = torch.full((1, 3, 32, 48), 0.5)
    image[..., 4:8, 36:40] = 0.8
    [mask] = named(framed(Corner(layout), 32, 48), "laid_out").decide(image).masks
    assert mask.nonzero().float().mean(0).tolist() == pytest.approx([5.5, 37.5], abs=0.3)


def test_cells_are_placed_at_the_centres_of_their_receptive_fields():
    model = framed(lenet5(10), 28, 28, 1)
    axes = {each.name: each.placement.rows for each in readable_layers(model, model.mean_image(), model.network)}
    # The last pool's first cell sees rows -2 to 13.
    assert [(axes[name].first, axes[name].spacing) for name in "0235"] == [(0, 1), (0.5, 2), (4.5, 2), (5.5, 4)]


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ("layer_2", "no layer called 'layer_2'. Did you mean layer2"),
        ("layer2.0.conv1", "have no path around it"),
        ("fc", "give a grid of cells"),
    ],
)
def test_a_named_layer_that_cannot_be_read_is_refused_with_the_cause(layers, cause):
    with pytest.raises(InputError, match=cause):
        named(classifier(settled(timm.create_model(SMALL, num_classes=4))), layers)


def test_a_convolution_whose_batch_norm_is_folded_can_be_named():
    images = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(*(named(classifier(), name).attribute(images).maps for name in "01"))


def test_masks_ignore_a_brightness_that_the_model_cannot_see_and_the_paper_s_do_not():
    class Centred(nn.Module):
        def forward(self, pixels):
            return pixels - pixels.mean((1, 2, 3), keepdim=True)

    model = classifier(nn.Sequential(Centred(), classifier().network))
    images = F.interpolate(torch.rand(4, 3, 8, 8), 32, mode="bilinear") * 0.7
    changed = [
        (explainer.decide(images).masks != explainer.decide(images + 0.27).masks).float().mean()
        for explainer in (Explainer(model, each) for each in (DEFAULT_EXPLANATION, Explanation()))
    ]
    assert changed[0] < 0.002 < 0.05 < changed[1]


def test_threads_can_share_an_explainer():
    explainer, images = Explainer(classifier(), DEFAULT_EXPLANATION), torch.rand(24, 3, 32, 32).split(1)
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(explainer.attribute, images))
    torch.testing.assert_close([each.maps for each in found], [explainer.attribute(each).maps for each in images])
