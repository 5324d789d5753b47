"""Small real networks with random weights, for tests that need no download."""

from functools import cache

import timm
import torch
from safetensors.torch import save
from torch import nn

from oracle.core.imaging.images import Framing
from oracle.engine.models.classifier import Classifier, Preprocessing

SMALL = "test_resnet"  # one of timm's smallest architectures


def settled(network, side=32):
    """In eval mode with batch norm that fits its inputs. Fresh statistics would let deep activations fade to zero."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.5, 1)
            nn.init.uniform_(layer.bias, -0.2, 0.2)
    with torch.no_grad():
        network.train()(torch.randn(4, 3, side, side))
    return network.eval()


def tiny():
    """Also a factory for the command line."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    layers += [nn.Conv2d(8, 8, 3, 2, 1), nn.SiLU(), nn.Flatten(), nn.Linear(8 * 8 * 8, 4)]
    return settled(nn.Sequential(*layers))


def classifier(network=None):
    preprocessing = Preprocessing(Framing(32, 32), (0.5, 0.5, 0.5), (0.25, 0.25, 0.25))
    return Classifier(network or tiny(), preprocessing, "abcd").eval().requires_grad_(False)


@cache
def small_weights():
    torch.manual_seed(0)
    return save(settled(timm.create_model(SMALL, num_classes=4)).state_dict())
