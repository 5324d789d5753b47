"""This module builds the networks for small images: two LeNets, a plain CNN, and three networks for CIFAR-10."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn
from torchvision import models

from oracle.core.imaging.images import Framing
from oracle.core.model_spec import IMAGE_NETWORK_DEFINITIONS
from oracle.engine.definitions import function_of


@dataclass(frozen=True)
class Architecture:
    build: Callable[[int], nn.Module]  # builds the network with random weights, for a number of classes
    framing: Framing


def lenet1(classes: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 12, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(12 * 4 * 4, classes)),
    )


def lenet5(classes: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * 5 * 5, 120), nn.ReLU()),
        *(nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, classes)),
    )


def photo_cnn(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, stride in ((3, 16, 2), (16, 24, 2), (24, 32, 1), (32, 64, 2), (64, 64, 1)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def cifar_resnet50(classes: int) -> nn.Module:
    network: nn.Module = models.resnet50(num_classes=classes, zero_init_residual=True)
    network.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
    network.maxpool = nn.Identity()
    return network


def cifar_vgg16(classes: int) -> nn.Module:
    features = models.vgg.make_layers(models.vgg.cfgs["D"], batch_norm=True)
    return nn.Sequential(features, nn.Flatten(), nn.Linear(512, classes))


def cifar_mobilenetv2(classes: int) -> nn.Module:
    network = models.mobilenet_v2(num_classes=classes)
    # The two earliest strides would shrink a 32-pixel image to a single one.
    network.features[0][0].stride = network.features[2].conv[1][0].stride = (1, 1)
    built: nn.Module = network
    return built


ARCHITECTURES = {
    name: Architecture(function_of(network, "models"), network.framing)
    for name, network in IMAGE_NETWORK_DEFINITIONS.items()
}
