"""A user's own attribution, or any of Captum's, makes the masks."""

from functools import partial

import pytest
import torch
from captum import attr
from torch import nn

import sightjury
from oracle.engine import decision_masks
from sightjury import InputError
from tests.support.commands import run as command
from tests.support.spots import SpotNet, colourfulness, overlap, spot_images

IMAGES, LABELS, SPOTS = spot_images(3)
CELLS = (torch.arange(48)[:, None] // 6 * 8 + torch.arange(48) // 6)[None, None]


def gradient(model, images, labels):
    return torch.autograd.grad(model(images)[:, labels].sum(), images)[0].abs()


METHODS = {
    **{name: lambda net, name=name: getattr(attr, name) for name in ("Saliency", "InputXGradient", "GuidedBackprop")},
    **{name: lambda net, name=name: getattr(attr, name) for name in ("IntegratedGradients", "GradientShap")},
    **{name: lambda net, name=name: getattr(attr, name) for name in ("DeepLift", "DeepLiftShap")},
    "object": attr.IntegratedGradients,
    "bound": lambda net: attr.DeepLift(net).attribute,
    "layer": lambda net: attr.LayerGradCam(net, net.spread),
    "guided": lambda net: attr.GuidedGradCam(net, net.spread),
    "conductance": lambda net: partial(attr.LayerConductance(net, net.colours).attribute, n_steps=4),
    "tunnel": lambda net: partial(attr.NoiseTunnel(attr.InputXGradient(net)).attribute, stdevs=0.02),
    "ablation": lambda net: partial(attr.FeatureAblation(net).attribute, feature_mask=CELLS),
    "class with options": lambda net: partial(attr.Occlusion, sliding_window_shapes=(3, 6, 6), strides=(3, 6, 6)),
    "delta": lambda net: partial(attr.IntegratedGradients(net).attribute, return_convergence_delta=True),
    "of model, images and labels": lambda net: gradient,
    "of images and labels": lambda net: lambda images, labels: images[:, labels] - images.mean(1, keepdim=True),
    "of images, coarse, as an array": lambda net: lambda images: colourfulness(images)[:, ::2, ::2].detach().numpy(),
}


@pytest.mark.filterwarnings("ignore:Setting (forward, )?backward hooks")
@pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)
def test_each_kind_of_method_finds_the_spot_and_repeats(make):
    method = make(network := SpotNet())
    first, again = (sightjury.decide(network, IMAGES, method=method) for _ in range(2))
    assert overlap(first.masks, SPOTS).min() > 0.3
    assert torch.equal(first.masks, again.masks)
    assert first.method.startswith("own:")
    assert network.training
    assert all(weight.grad is None for weight in network.parameters())


def test_a_captum_object_gives_what_it_gives_when_called_directly_on_normalised_images():
    network = nn.Sequential(SpotNet(), nn.Dropout(0.9))
    found = sightjury.decide(network, IMAGES, method=attr.InputXGradient(network), mean=0.4, std=0.5, recipe="smooth")
    maps = attr.InputXGradient(network.eval()).attribute(((IMAGES - 0.4) / 0.5).requires_grad_(), LABELS)
    assert overlap(found.masks, decision_masks(maps, "smooth")).min() > 0.99


def test_a_layer_class_takes_its_layer_by_name():
    assert (
        overlap(sightjury.decide(SpotNet(), IMAGES, method=attr.LayerGradCam, layers="spread").masks, SPOTS).min() > 0.5
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": attr.LayerGradCam}, "needs one layer"),
        ({"method": attr.LayerGradCam, "layers": "sprad"}, "Did you mean 'spread'"),
        ({"method": attr.Occlusion}, "Occlusion failed: TypeError.*sliding_window_shapes"),
        ({"method": lambda images: images.flatten(2).transpose(1, 2)}, "must return a map over the image"),
        ({"method": lambda images: images / 0}, "NaN or infinity"),
        ({"method": gradient, "reference": "black"}, "for the built-in methods"),
    ],
)
def test_a_faulty_method_is_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        sightjury.decide(SpotNet(), IMAGES, **options)


def test_the_command_takes_a_method_by_its_path_and_records_it(folder, tmp_path):
    model = "--model", "tests.support.spots:SpotNet", "--method", "tests.support.spots:colourfulness"
    assert command("oracle", folder, *model, "--mutations", "blur", "--out", tmp_path / "out").exit_code == 0
    assert "A custom attribution (colourfulness)" in (tmp_path / "out/report.html").read_text()
    assert sightjury.load_run(tmp_path / "out").report.explanation.identity == ("own:colourfulness", "regions", "")


def test_a_captum_object_must_hold_this_model_or_a_wrapper_of_it():
    model = SpotNet()
    for other in (SpotNet(bias=1.0), nn.Sequential(nn.Conv2d(3, 3, 48), nn.Flatten())):
        with pytest.raises(InputError, match="Saliency was built on another model"):
            sightjury.decide(model, IMAGES, method=attr.Saliency(other))
    wrapped = sightjury.decide(model, IMAGES, method=attr.Saliency(nn.Sequential(model, nn.PReLU(init=1))))
    assert wrapped.masks.equal(sightjury.decide(model, IMAGES, method=attr.Saliency(model)).masks)
