"""This module names models without loading them, and defines the networks that can be trained here."""

import re
from dataclasses import dataclass
from pathlib import Path

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing


@dataclass(frozen=True)
class ImageNetworkDefinition:
    """An image network can be trained here. `function(classes)`, in `oracle.engine.models`, builds it."""

    name: str
    title: str
    function: str
    framing: Framing

    def __str__(self) -> str:
        framing = self.framing
        return f"{self.title} ({framing.width} × {framing.height}, {'grey' if framing.channels == 1 else 'colour'})"


@dataclass(frozen=True)
class TableNetworkDefinition:
    """A table network classifies rows. `function(features, classes)`, in `oracle.engine.models`, builds it."""

    name: str
    title: str
    function: str


PRETRAINED = {
    "resnet18.a1_in1k": "ResNet-18",
    "resnet50.a1_in1k": "ResNet-50",
    "vgg16.tv_in1k": "VGG-16",
    "mobilenetv2_100.ra_in1k": "MobileNet-V2",
    "densenet121.tv_in1k": "DenseNet-121",
    "inception_v3.tv_in1k": "Inception-V3",
}
DIGITS, CIFAR = Framing(28, 28, channels=1), Framing(32, 32)
IMAGE_NETWORK_DEFINITIONS = {
    network.name: network
    for network in (
        ImageNetworkDefinition("lenet1", "LeNet-1", "small.lenet1", DIGITS),
        ImageNetworkDefinition("lenet5", "LeNet-5", "small.lenet5", DIGITS),
        ImageNetworkDefinition("photo-cnn", "A small CNN", "small.photo_cnn", Framing(96, 96)),
        ImageNetworkDefinition("cifar-resnet50", "ResNet-50", "small.cifar_resnet50", CIFAR),
        ImageNetworkDefinition("cifar-vgg16", "VGG-16", "small.cifar_vgg16", CIFAR),
        ImageNetworkDefinition("cifar-mobilenetv2", "MobileNet-V2", "small.cifar_mobilenetv2", CIFAR),
    )
}
TABLE_NETWORK_DEFINITIONS = {
    network.name: network
    for network in (
        TableNetworkDefinition("mlp", "Two dense layers", "tables.mlp"),
        TableNetworkDefinition("square-cnn", "A small CNN, on the features laid out as a square", "tables.square_cnn"),
    )
}
TRAINABLE = {name: str(network) for name, network in IMAGE_NETWORK_DEFINITIONS.items()}
TABLE_NETWORKS = {name: network.title for name, network in TABLE_NETWORK_DEFINITIONS.items()}
WEIGHT_ENDINGS = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
WHOLE_MODEL_ENDINGS = (".onnx", ".zip")  # a zip holds a folder that transformers saved
TIMM_HUB = ("hf-hub:", "hf_hub:")
SMALLEST_SIDE, LARGEST_SIDE = 8, 2048


@dataclass(frozen=True)
class ModelSpec:
    """A model spec names an architecture, a Hugging Face model or its folder, or a `package.module:factory`.

    A field that is None takes the model's own value.
    """

    name: str = ""  # the architecture or factory; blank is allowed for weights trained here, which name their own
    weights: Path | None = None
    size: int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    classes: tuple[str, ...] | None = None
    channels: int | None = None
    output: str = ""  # which of the network's outputs holds its scores, by name or by position from 0
    weights_key: str = ""  # which of a checkpoint's sets of weights to use
    width: int | None = None  # of an input that is not square; `size` is then its height
    explain: str = ""  # the one label to test in a multi-label model, by name or by number

    def __post_init__(self) -> None:
        if self.channels not in (None, 1, 3):
            raise InputError("A model takes 1 channel, for grey images, or 3 for colour.")
        if self.width is not None and self.size is None:
            raise InputError("An input's width needs its height too.")
        if not all(side is None or SMALLEST_SIDE <= side <= LARGEST_SIDE for side in (self.size, self.width)):
            raise InputError(f"The input size must lie between {SMALLEST_SIDE} and {LARGEST_SIDE} pixels.")
        if self.mean and not all(0 <= value <= 1 for value in self.mean):
            raise InputError("The mean applies to pixels from 0 to 1; divide a mean in grey levels by 255.")
        if self.std and not all(0 < value < float("inf") for value in self.std):
            raise InputError("Each standard deviation must be above zero.")

    @property
    def is_factory(self) -> bool:
        is_drive = re.match(r"[A-Za-z]:[\\/]", self.name)
        return ":" in self.name and not self.name.startswith(TIMM_HUB) and not is_drive

    @property
    def shape(self) -> tuple[int, int] | None:
        return (self.size, self.width or self.size) if self.size else None

    @property
    def ending(self) -> str:
        return self.weights.suffix.lower() if self.weights else ""

    @property
    def title(self) -> str:
        return ":".join(filter(None, [self.name, self.weights.name if self.weights else ""]))


@dataclass(frozen=True)
class InputHint:
    """A hint is the shape of a set's first image. A model that states no input size may well take that."""

    height: int
    width: int
    channels: int
    is_model_input: bool = False  # whether the images are tensors, which are used as they are


def parse_size(text: str) -> tuple[int | None, int | None]:
    """Parse `224`, or a height and a width as in `192x256`, into a spec's `size` and `width`."""
    if not (found := re.fullmatch(r"\s*(?:(\d{1,9})(?:\s*[xX×*,]\s*(\d{1,9}))?)?\s*", text)):
        raise InputError(f"{text!r} is no input size. Give one side, or the height and the width: 224, or 192x256.")
    height, width = (None if each is None else int(each) for each in found.groups())
    return height, width


def split_model_argument(text: str) -> tuple[str, Path | None]:
    """Split `name`, `name:weights` or just `weights` into the name and the weights file."""
    if text.lower().endswith(WHOLE_MODEL_ENDINGS):
        return "", Path(text)
    if not text.lower().endswith(WEIGHT_ENDINGS):
        return text, None
    name, colon, file = text.rpartition(":")
    return (name, Path(file)) if colon and not Path(text).exists() else ("", Path(text))


def parse_channels(what: str, text: str) -> tuple[float, ...] | None:
    """Parse one number or three, as in `0.485, 0.456, 0.406`. Blank text gives None."""
    try:
        values = tuple(map(float, text.strip("()[] ").replace(",", " ").split()))
    except ValueError:
        values = (0, 0)
    if len(values) not in (0, 1, 3):
        raise InputError(f"The {what} takes one number or three, such as 0.485, 0.456, 0.406; {text!r} is neither.")
    return values or None


def parse_class_names(text: str) -> tuple[str, ...] | None:
    """Parse one class name from each line, in the order of the model's outputs. Blank text gives None."""
    return tuple(line.strip() for line in text.splitlines() if line.strip()) or None
